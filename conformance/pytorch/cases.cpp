#include "table.hpp"

namespace tg::pytorch {
namespace {

Tensors write_through_views(const Tensors& x) {
  const Tensor y = x[0] * x[0];
  const Tensor row = y[1];
  y.t().slice(0, 1, 3).mul_(x[1]);
  y[2] = x[1];
  return {y + row.sum()};
}

Tensors write_to_transposed(const Tensors& x) {
  const Tensor y = x[0].t() * 2;
  y.select(1, 1).add_(x[1]);
  y[0].zero_();
  return {y.relu_()};
}

Tensors normalize_batch(const Tensors& x, bool training) {
  const Tensor mean = full_like(x[1], 0.5), var = full_like(x[1], 2);
  return {batch_norm(x[0], x[1], x[2], mean, var, training, 0.25), mean, var};
}

Tensors max_and_min(const Tensors& x) {
  const auto [highest, where_highest] = x[0].max(1);
  const auto [lowest, where_lowest] = x[0].min(0, true);
  return {highest, where_highest, lowest, where_lowest};
}

Tensors smoothed(const Tensors& x) {
  Tensors losses;
  for (const Reduction how : {kMean, kSum, kNone}) {
    losses.push_back(cross_entropy_loss(x[0], x[1], x[2].detach(), how, 1, 0.2));
  }
  return losses;
}

template <typename Optimizer, typename Options>
Tensors train(const Tensors& x, const Options& options) {
  const Tensor p = x[0].detach().clone().requires_grad_();
  const Tensor q = x[1].detach().clone().requires_grad_();
  Optimizer optimizer({p, q}, options);
  for (int step = 0; step < 6; ++step) {
    if (step == 4) optimizer.set_lr(0.05);
    optimizer.zero_grad();
    (step % 3 == 0 ? p : p * q).sin().sum().backward();
    optimizer.step();
  }
  return {p.detach(), q.detach()};
}

Tensors convnet(const Tensors& x) {
  nn::Sequential net(nn::Conv2d(1, 3, 3), nn::ReLU(), nn::BatchNorm2d(3), nn::MaxPool2d(2),
                     nn::Flatten(), nn::Linear(12, 4));
  nn::StateDict start;
  std::size_t next = 2;
  for (const auto& [name, parameter] : net->named_parameters()) start[name] = x[next++];
  net->load_state_dict(start, false);
  optim::SGD optimizer(net->parameters(), 0.01);
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    nn::functional::cross_entropy(net(x[0].detach()), x[1]).backward();
    optimizer.step();
  }
  net->eval();
  Tensors results{net(x[0]).detach()};
  for (const auto& [name, tensor] : net->state_dict()) results.push_back(tensor);
  return results;
}

Tensor optional(const Tensors& x, std::size_t i) { return i < x.size() ? x[i] : Tensor(); }

}  // namespace

// The outputs are expressions of the inputs a, b and c, or x[i].
#define CASE(name, ...)                                                              \
  {#name, [](const Tensors& x) -> Tensors {                                          \
     [[maybe_unused]] const Tensor a = x[0], b = optional(x, 1), c = optional(x, 2); \
     return {__VA_ARGS__};                                                           \
   }}
#define UNARY(name) CASE(name, name(a))
#define BINARY(name) CASE(name, name(a, b))

const std::map<std::string, Function>& functions() {
  // clang-format off
  static const std::map<std::string, Function> table{
      UNARY(neg), UNARY(abs), UNARY(sign), UNARY(floor), UNARY(ceil), UNARY(trunc), UNARY(round),
      UNARY(square), UNARY(exp), UNARY(sin), UNARY(cos), UNARY(tanh), UNARY(erf), UNARY(sigmoid),
      UNARY(relu), UNARY(reciprocal), UNARY(sqrt), UNARY(rsqrt), UNARY(log), UNARY(gelu),
      BINARY(add), BINARY(sub), BINARY(mul), BINARY(div), BINARY(maximum), BINARY(minimum),
      BINARY(pow), BINARY(matmul),
      CASE(powers, a.pow(2) + a.pow(3) + a.pow(0.5) + a.pow(-0.5) + a.pow(-1) + a.pow(-2) +
                   a.pow(1.5) + pow(2, a), a.pow(0)),
      CASE(numbers, (2 - a) * 1.5 + 3 / (a + 9), a + 1, a * true, a > 1.5),
      CASE(tiny_factor, a * 60000 * 1e-8),
      CASE(alpha, a.add(b, 3).sub(a, 2)),
      CASE(compare, a == b, a != b, a < b, a <= b, a > b, a >= b, a.isnan(), a.logical_not()),
      CASE(bitwise, a & b, a | b, a ^ b, ~a),
      CASE(where, where(a, b, c)),
      CASE(masked_fill, a.masked_fill(b, -3)),
      CASE(clamp, a.clamp(-0.5, 1) + a.clamp(0) + a.clamp({}, 0.5)),
      CASE(gelu_tanh, gelu(a, "tanh")),

      CASE(permute, a.permute({2, 0, 1})),
      CASE(strides_follow_operands, a.t() * b, b * a.t(), a.t().exp(), a.t() + b[0], a.t().clone(),
                                    a.t().contiguous()),
      CASE(reshape_copies, a.transpose(0, 1).reshape({4, -1})),
      CASE(view_across_dimensions, a.view({4, 6}).slice(0, 1).slice(1, 1, {}, 2).t()),
      CASE(view_of_slice, a.slice(1, 1).view({2, 4, 2}).unsqueeze(1)),
      CASE(expand, a.expand({1, 2, -1, 3}).squeeze()),
      CASE(select, a.select(1, -1).narrow(1, 1, 2).flatten()),
      CASE(split, a.split(2, 1)[2], a.split(2, 1)[1], a.split(2, 1)[0]),
      CASE(cat, cat({a, b, a * 2}, -1)),
      CASE(cat_many, cat({a, b, a[0].expand({2, 3}), b * b, a.slice(1, 1), a}, 1)),
      CASE(slices_overlap, a[0] * a[1] + a.slice(0, 1).sum(0) * a.select(1, 2) + a.sum(0)),
      CASE(stack, stack({a, b}, 1)),
      CASE(pad, constant_pad_nd(a, {-1, 2, 1, 0}, -7)),
      CASE(index, a[b]),
      CASE(index_select, a.index_select(1, b)),
      CASE(gather, a.gather(1, b)),
      CASE(scatter, a.scatter(1, b, c)),
      CASE(scatter_add, a.scatter_add(0, b, c)),
      {"write_through_views", write_through_views},
      {"write_to_transposed", write_to_transposed},
      CASE(arange, arange(5), arange(7, -2, -3), arange(0.5, 2, 0.4), arange(3, 3)),

      CASE(sum, a.sum({0, -1}, true), a.sum()),
      CASE(mean, a.mean(1), a.mean()),
      CASE(var, a.var(1), a.var(false)),
      CASE(amax, a.amax(1) + a.amin(1), a.max(), a.min()),
      {"max", max_and_min},
      CASE(argmax, a.argmax(), a.argmin(1), a.t().argmax({}, true)),
      CASE(any, a.any(1), a.all(0), a.any(), a.all()),
      CASE(softmax, a.softmax(1)),
      CASE(log_softmax, a.log_softmax(1)),

      CASE(linear, linear(a, b, c)),
      CASE(conv1d, conv1d(a, b, c, 3, 4, 2)),
      CASE(conv2d, conv2d(a, b, c, 1, 1)),
      CASE(conv2d_grouped, conv2d(a, b, {}, {2, 1}, {1, 0}, {1, 2}, 2)),
      CASE(conv2d_channels_last, max_pool2d(conv2d(a.permute({0, 3, 1, 2}), b), 2, 1)),
      CASE(conv3d, conv3d(a, b, {}, 2, 1)),
      CASE(max_pool2d, max_pool2d(a, 2)),
      CASE(max_pool2d_overlapping, max_pool2d(a, 3, 2, 1, 1, true)),
      CASE(max_pool2d_sparse, max_pool2d(a, 2, {3, 4}, 0, {1, 2})),
      CASE(max_pool3d, max_pool3d(a, {2, 1, 2}, 1)),
      CASE(batch_norm, normalize_batch(x, true)),
      CASE(batch_norm_eval, normalize_batch(x, false)),
      CASE(layer_norm, layer_norm(a, {2, 3}, b, c)),
      CASE(attention, scaled_dot_product_attention(a, b, c, optional(x, 3))),
      CASE(causal, scaled_dot_product_attention(a, b, c, {}, 0, true, 0.3)),
      CASE(cross_entropy, nn::functional::cross_entropy(a, b)),
      {"cross_entropy_smoothed", smoothed},
      CASE(sgd, train<optim::SGD>(
                    x, optim::SGDOptions(0.1).momentum(0.9).dampening(0.3).weight_decay(0.01))),
      CASE(nesterov, train<optim::SGD>(x, optim::SGDOptions(0.1).momentum(0.9).nesterov(true))),
      CASE(adam, train<optim::Adam>(x, optim::AdamOptions(0.1).weight_decay(0.01))),
      {"convnet", convnet},
  };
  // clang-format on
  return table;
}

}  // namespace tg::pytorch

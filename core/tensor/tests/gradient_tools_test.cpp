// Functions with their own gradient, checkpoints and autocast.

#include <cmath>

#include "support.hpp"

namespace tg::test {
namespace {

using autograd::AutogradContext;

/// (exp(x), factor * x * y, x > 0)
struct ThreeResults : autograd::Function<ThreeResults> {
  static Tensors forward(AutogradContext* context, const Tensor& x, double factor,
                         const Tensor& y) {
    const Tensor power = x.exp();
    context->save_for_backward({power, x, y});
    context->saved_data["factor"] = factor;
    return {power, x * y * factor, x > 0};
  }
  static Tensors backward(AutogradContext* context, const Tensors& grads) {
    const Tensors& saved = context->get_saved_variables();
    const Tensor scaled = grads[1] * context->saved_data["factor"];
    return {grads[0] * saved[0] + scaled * saved[2], Tensor(),
            context->needs_input_grad(1) ? scaled * saved[1] : Tensor()};
  }
};

struct StraightRound : autograd::Function<StraightRound> {
  static Tensor forward(AutogradContext* /*context*/, const Tensor& x, int /*extra*/ = 0) {
    return x.round();
  }
  static Tensors backward(AutogradContext* /*context*/, Tensors grads) { return grads; }
};

TEST_CASE("A Function has its own gradient, to any order") {
  const OnDevice device("REF");
  const Tensor x = tensor({0.0, 1.0}, requires_grad()), y = tensor(3.0, requires_grad());
  const Tensors results = ThreeResults::apply(x, 2.0, y);
  CHECK(!results[2].requires_grad());
  const Tensors slopes = grad({(results[0] + results[1]).sum()}, {x, y}, {}, {}, true);
  check_values(slopes[0], {1 + 6, M_E + 6}, 1e-6);
  check_values(slopes[1], {2});
  const Tensors curvatures = grad({slopes[0].sum()}, {x, y});
  check_values(curvatures[0], {1, M_E}, 1e-6);
  check_values(curvatures[1], {4});

  ThreeResults::apply(x, 2.0, y.detach())[1].sum().backward();
  check_values(x.grad(), {6, 6});
  check_values(grad({(StraightRound::apply(x * 0.7) * 5).sum()}, {x})[0], {3.5, 3.5});
  CHECK_THROWS_WITH(StraightRound::apply(x, 1).sum().backward(),
                    "backward: a Function of 2 arguments returned 1 gradients");
}

/// The gradients of a residual net with dropout, and the most memory that they took.
std::pair<Tensors, std::int64_t> gradients_of_blocks(bool checkpoints) {
  static constexpr int width = 32;
  manual_seed(0);
  Tensors weights;
  for (int i = 0; i < 32; ++i) {
    weights.push_back((randn({width, 4 * width}) * 0.1).requires_grad_());
    weights.push_back((randn({4 * width, width}) * 0.1).requires_grad_());
  }
  Tensor x = randn({1024, width});
  realize(weights);
  trim();
  for (std::size_t i = 0; i < weights.size(); i += 2) {
    const auto block = [&weights, i](const Tensor& in) {
      return in + dropout(gelu(layer_norm(in, width).matmul(weights[i])), 0.1, true)
                      .matmul(weights[i + 1]);
    };
    x = checkpoints ? checkpoint(block, x) : block(x);
  }
  const Tensors grads = grad({x.square().mean()}, weights);
  realize(grads);
  return {grads, statistics(default_device()).peak_bytes};
}

TEST_CASE("Checkpoints halve the peak memory of 32 blocks, and change no gradient") {
  const OnDevice device("CPU");
  const auto [plain, plain_peak] = gradients_of_blocks(false);
  const auto [saving, saving_peak] = gradients_of_blocks(true);
  CHECK(saving_peak * 2 < plain_peak);
  for (std::size_t i = 0; i < plain.size(); ++i) CHECK(saving[i].allclose(plain[i], 1e-4, 1e-5));
}

TEST_CASE("A checkpoint may nest, capture values with a history, and be differentiated twice") {
  const OnDevice device("REF");
  const Tensor x = tensor(2.0, requires_grad());
  const auto fifth_power = [](const Tensor& base) {
    const Tensor square = base * base;
    const auto outer = [square](const Tensors& in) {
      return Tensors{checkpoint([square](const Tensor& v) { return v * square; }, in[0]) * square,
                     in[0] > 0};
    };
    return checkpoint(outer, Tensors{base})[0];
  };
  const Tensor slope = grad({fifth_power(x)}, {x}, {}, {}, true)[0];
  check_values(slope, {5 * 16});
  check_values(grad({slope}, {x})[0], {20 * 8});
  auto step = jit([&](const Tensor& at) {
    const Tensor leaf = at.detach().requires_grad_();
    return grad({fifth_power(leaf)}, {leaf})[0];
  });
  for (const double at : {1, 2, 3}) check_values(step(tensor(at)), {5 * std::pow(at, 4)});
}

TEST_CASE("Autocast lowers products, raises losses and leaves the rest") {
  const OnDevice device("REF");
  const Tensor w = full({2, 2}, 1 + 0x1p-9, requires_grad()), x = ones({1, 2});
  auto project = jit([](const Tensor& a) { return a.matmul(a.t()); });
  CHECK(project(x).dtype() == kFloat32);
  Tensor loss;
  {
    const AutocastGuard guard(kBFloat16);
    const Tensor y = linear(x, w, zeros({2}));
    CHECK(y.dtype() == kBFloat16);
    check_values(y, {2, 2});
    CHECK(project(x).dtype() == kBFloat16);
    CHECK(conv1d(x.unsqueeze(0), x.unsqueeze(0)).dtype() == kBFloat16);
    CHECK(scaled_dot_product_attention(w, w, w, w).dtype() == kBFloat16);
    CHECK(einsum("ij,jk", {x, w}).dtype() == kBFloat16);
    CHECK((y + x).dtype() == kFloat32);
    CHECK(w.to(kFloat64).mm(w.to(kFloat64)).dtype() == kFloat64);
    loss = cross_entropy_loss(y, tensor({0}));
    const AutocastGuard off(kBFloat16, false);
    CHECK(x.mm(w).dtype() == kFloat32);
  }
  CHECK(loss.dtype() == kFloat32);
  loss.backward();
  CHECK(w.grad().dtype() == kFloat32);
  check_values(w.grad(), {-0.5, -0.5, 0.5, 0.5});
  CHECK_THROWS_WITH(AutocastGuard(kInt8), "autocast: expected float16 or bfloat16, but got int8");
}

}  // namespace
}  // namespace tg::test

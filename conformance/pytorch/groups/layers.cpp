#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

Tensors normalize_batch(const Tensors& x, bool training) {
  const Tensor mean = full_like(x[1], 0.5), var = full_like(x[1], 2);
  return {batch_norm(x[0], x[1], x[2], mean, var, training, 0.25), mean, var};
}

Tensors smoothed(const Tensors& x) {
  Tensors losses;
  for (const Reduction how : {kMean, kSum, kNone}) {
    losses.push_back(cross_entropy_loss(x[0], x[1], x[2].detach(), how, 1, 0.2));
  }
  return losses;
}

}  // namespace

Functions layers_cases() {
  // clang-format off
  return {
      BINARY(matmul),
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
  };
  // clang-format on
}

}  // namespace tg::pytorch

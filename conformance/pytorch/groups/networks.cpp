#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

namespace functional = nn::functional;

/// Puts the last of `x` in the place of the module's parameters, through which gradients then flow.
template <typename Handle>
Handle with_weights(const Handle& module, const Tensors& x) {
  const Tensors parameters = module->parameters();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Tensor& given = x[x.size() - parameters.size() + i];
    parameters[i].requires_grad_(false).set_data(zeros_like(parameters[i], given.options()));
    parameters[i].copy_(given);
  }
  return module;
}

Tensors flat(const std::tuple<Tensor, Tensor>& pair) {
  return {std::get<0>(pair).contiguous(), std::get<1>(pair).contiguous()};
}

Tensors flat(const std::tuple<Tensor, nn::LSTMState>& result) {
  const auto& [output, state] = result;
  return {output.contiguous(), std::get<0>(state), std::get<1>(state)};
}

Tensors deep_lstm(const Tensors& x) {
  const nn::LSTM lstm(
      nn::LSTMOptions(2, 2).num_layers(2).bias(false).batch_first(true).bidirectional(true));
  return flat(with_weights(lstm, x)(x[0], nn::LSTMState(x[1], x[2])));
}

Tensors masked_heads(const Tensors& x) {
  const nn::MultiheadAttention heads(
      nn::MultiheadAttentionOptions(4, 2).kdim(3).vdim(1).batch_first(true));
  const Tensor hidden = tensor({{false, false, true}, {false, false, false}});
  return flat(with_weights(heads, x)(x[0], x[1], x[2], hidden, true, hidden.flip({0, 1}), false));
}

Tensor class_weights(const Tensor& like) { return tensor({1.0, 2.0, 0.5}, like.dtype()); }

nn::UpsampleOptions sized(const char* mode, const IntArrayRef& size) {
  return nn::UpsampleOptions().mode(mode).size(size);
}

Tensors resized(const Tensor& x, const char* mode) {
  return {functional::interpolate(x, sized(mode, {7, 3})),
          nn::Upsample(sized(mode, {}).scale_factor({2, 1.7}))(x)};
}

}  // namespace

Functions networks_cases() {
  using namespace nn;
  // clang-format off
  return {
      UNARY(leaky_relu), UNARY(elu), UNARY(selu), UNARY(silu), UNARY(mish), UNARY(softplus),
      UNARY(softsign), UNARY(hardtanh), UNARY(relu6), UNARY(hardsigmoid), UNARY(hardswish),
      UNARY(glu), CASE(logsigmoid, functional::logsigmoid(a)),
      CASE(activations, LeakyReLU()(a), ELU()(a), SELU()(a), SiLU()(a), Mish()(a), Softplus()(a),
                        Softsign()(a), LogSigmoid()(a), Hardtanh()(a), ReLU6()(a),
                        Hardsigmoid()(a), Hardswish()(a)),
      CASE(directions, cosine_similarity(a, b), functional::normalize(a)),
      CASE(one_hot, one_hot(a), one_hot(a, 5)),
      CASE(grouped_heads, scaled_dot_product_attention(a, b, c, x[3], 0, false, {}, true)),

      CASE(lstm, flat(with_weights(LSTM(2, 3), x)(a))),
      {"lstm_deep", deep_lstm},
      CASE(lstm_cell, flat(with_weights(LSTMCell(2, 3), x)(a))),
      CASE(heads, flat(with_weights(MultiheadAttention(4, 2), x)(a, b, c))),
      {"heads_masked", masked_heads},
      CASE(conv_reflect, with_weights(
          Conv2d(Conv2dOptions(2, 2, 3).padding({1, 2}).padding_mode("reflect")), x)(a)),
      CASE(conv_transpose_layer, with_weights(ConvTranspose1d(
          ConvTranspose1dOptions(2, 4, 3).stride(2).padding(1).output_padding(1).groups(2)), x)(a)),
      CASE(group_norm, with_weights(GroupNorm(2, 4), x)(a)),
      CASE(rms_norm, with_weights(RMSNorm(RMSNormOptions({2, 3})), x)(a)),
      CASE(prelu, with_weights(PReLU(3), x)(a)),
      CASE(embedding, with_weights(Embedding(EmbeddingOptions(4, 2).padding_idx(-1)), x)(a)),

      CASE(distances, MSELoss()(a, b) + L1Loss(kSum)(a, b) + huber_loss(a, b, kMean, 0.75),
                      functional::smooth_l1_loss(a, b, SmoothL1LossOptions(kNone).beta(2))),
      CASE(kl_div, KLDivLoss(kBatchMean)(a, b), kl_div(a, b, kNone, true)),
      CASE(binary, BCELoss(BCELossOptions(kNone).weight(class_weights(a)))(a, b)),
      CASE(binary_logits,
           BCEWithLogitsLoss(BCEWithLogitsLossOptions().pos_weight(class_weights(a)))(a, b)),
      CASE(nll, NLLLoss(NLLLossOptions().weight(class_weights(a)))(a, b), nll_loss(a, b, {}, kNone)),
      CASE(sparse_categorical, sparse_categorical_crossentropy(a, b)),

      CASE(conv_transpose1d, conv_transpose1d(a, b, {}, 1, 1, 1, 1, 2)),
      CASE(conv_transpose2d, conv_transpose2d(a, b, c, {2, 3}, {1, 0}, {1, 2}, 2, {1, 2})),
      CASE(conv_transpose3d, conv_transpose3d(a, b, {}, 2)),
      CASE(avg_pool2d, avg_pool2d(a, 3, 2, 1, true), avg_pool2d(a, {3, 2}, {2, 1}, 1, true, false),
                       AvgPool2d(AvgPool2dOptions(2).divisor_override(3))(a)),
      CASE(avg_pool1d, avg_pool1d(a, 2), AvgPool3d(2, 1)(a.view({1, 2, 2, 3}))),
      CASE(adaptive_avg, adaptive_avg_pool2d(a, {3, 7}), AdaptiveAvgPool2d(1)(a),
                         adaptive_avg_pool1d(a[0], 3)),
      CASE(adaptive_max, AdaptiveMaxPool2d(3)(a), adaptive_max_pool2d(a, {1, 2})),
      CASE(resize_nearest, resized(a, "nearest")),
      CASE(resize_nearest_exact, resized(a, "nearest-exact")),
      CASE(resize_bilinear, resized(a, "bilinear")),
      CASE(resize_bicubic, resized(a, "bicubic")),
      CASE(resize_area, resized(a, "area")),
      CASE(resize_aligned,
           functional::interpolate(a, sized("trilinear", {2, 1, 5}).align_corners(true)),
           functional::interpolate(a[0], sized("bicubic", 4).align_corners(true)),
           functional::interpolate(a[0][0], sized("linear", 5))),
      CASE(resize_smoothed, functional::interpolate(a, sized("bilinear", {3, 5}).antialias(true)),
                            functional::interpolate(a, sized("bicubic", {3, 5}).antialias(true))),
  };
  // clang-format on
}

}  // namespace tg::pytorch

#pragma once

// nn::functional, with options in the manner of PyTorch's C++ API. Its losses are in losses.hpp,
// and `interpolate` is in windows.hpp.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "tg/nn/activations.hpp"
#include "tg/nn/windows.hpp"
#include "tg/ops.hpp"

namespace tg::nn::functional {

using tg::cosine_similarity;
using tg::hardsigmoid;
using tg::hardswish;
using tg::linear;
using tg::mish;
using tg::one_hot;
using tg::prelu;
using tg::relu;
using tg::relu6;
using tg::scaled_dot_product_attention;
using tg::selu;
using tg::silu;
using tg::softsign;

inline Tensor logsigmoid(const Tensor& input) { return log_sigmoid(input); }

using LeakyReLUFuncOptions = LeakyReLUOptions;
inline Tensor leaky_relu(const Tensor& input, const LeakyReLUOptions& options = {}) {
  return tg::leaky_relu(input, options.negative_slope());
}

using ELUFuncOptions = ELUOptions;
inline Tensor elu(const Tensor& input, const ELUOptions& options = {}) {
  return tg::elu(input, options.alpha());
}

using GELUFuncOptions = GELUOptions;
inline Tensor gelu(const Tensor& input, const GELUOptions& options = {}) {
  return tg::gelu(input, options.approximate());
}

using SoftplusFuncOptions = SoftplusOptions;
inline Tensor softplus(const Tensor& input, const SoftplusOptions& options = {}) {
  return tg::softplus(input, options.beta(), options.threshold());
}

using HardtanhFuncOptions = HardtanhOptions;
inline Tensor hardtanh(const Tensor& input, const HardtanhOptions& options = {}) {
  return tg::hardtanh(input, options.min_val(), options.max_val());
}

using GLUFuncOptions = GLUOptions;
inline Tensor glu(const Tensor& input, const GLUOptions& options = {}) {
  return tg::glu(input, options.dim());
}

using SoftmaxFuncOptions = SoftmaxOptions;
inline Tensor softmax(const Tensor& input, const SoftmaxOptions& options) {
  return input.softmax(options.dim());
}

using LogSoftmaxFuncOptions = LogSoftmaxOptions;
inline Tensor log_softmax(const Tensor& input, const LogSoftmaxOptions& options) {
  return input.log_softmax(options.dim());
}

struct DropoutFuncOptions {
  DropoutFuncOptions(double p = 0.5) : p_(p) {}
  TG_OPTION(double, p);
  TG_OPTION(bool, training, true);
};
using Dropout2dFuncOptions = DropoutFuncOptions;
inline Tensor dropout(const Tensor& input, const DropoutFuncOptions& options = {}) {
  return tg::dropout(input, options.p(), options.training());
}
inline Tensor dropout2d(const Tensor& input, const DropoutFuncOptions& options = {}) {
  return feature_dropout(input, options.p(), options.training());
}

struct PadFuncOptions {
  explicit PadFuncOptions(IntArrayRef pad) : pad_(std::move(pad)) {}
  TG_FROM_LIST(PadFuncOptions);
  TG_OPTION(IntArrayRef, pad);
  TG_OPTION(std::string, mode, "constant");
  TG_OPTION(double, value, 0);
};
inline Tensor pad(const Tensor& input, const PadFuncOptions& options) {
  return tg::pad(input, options.pad(), options.mode(), options.value());
}

struct NormalizeFuncOptions {
  TG_OPTION(double, p, 2);
  TG_OPTION(std::int64_t, dim, 1);
  TG_OPTION(double, eps, 1e-12);
};
inline Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options = {}) {
  return input / input.norm(options.p(), options.dim(), true).clamp_min(options.eps());
}

struct EmbeddingFuncOptions {
  TG_OPTION(std::optional<std::int64_t>, padding_idx, std::nullopt);
};
TG_API Tensor embedding(const Tensor& input, const Tensor& weight,
                        const EmbeddingFuncOptions& options = {});

struct LayerNormFuncOptions {
  explicit LayerNormFuncOptions(IntArrayRef normalized_shape)
      : normalized_shape_(std::move(normalized_shape)) {}
  TG_FROM_LIST(LayerNormFuncOptions);
  TG_OPTION(IntArrayRef, normalized_shape);
  TG_OPTION(Tensor, weight);
  TG_OPTION(Tensor, bias);
  TG_OPTION(double, eps, 1e-5);
};
inline Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options) {
  return tg::layer_norm(input, options.normalized_shape(), options.weight(), options.bias(),
                        options.eps());
}

struct GroupNormFuncOptions {
  GroupNormFuncOptions(std::int64_t num_groups) : num_groups_(num_groups) {}
  TG_OPTION(std::int64_t, num_groups);
  TG_OPTION(Tensor, weight);
  TG_OPTION(Tensor, bias);
  TG_OPTION(double, eps, 1e-5);
};
inline Tensor group_norm(const Tensor& input, const GroupNormFuncOptions& options) {
  return tg::group_norm(input, options.num_groups(), options.weight(), options.bias(),
                        options.eps());
}

struct ConvFuncOptions {
  TG_OPTION(Tensor, bias);
  TG_OPTION(IntArrayRef, stride, 1);
  TG_OPTION(IntArrayRef, padding, 0);
  TG_OPTION(IntArrayRef, output_padding, 0);
  TG_OPTION(IntArrayRef, dilation, 1);
  TG_OPTION(std::int64_t, groups, 1);
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TG_POOL_FUNCTION(Name, name, count)                                         \
  using Name##count##dFuncOptions = Name##Options;                                  \
  inline Tensor name##count##d(const Tensor& input, const Name##Options& options) { \
    return pool(input, options, count);                                             \
  }
#define TG_WINDOW_FUNCTIONS(count)                                                            \
  using Conv##count##dFuncOptions = ConvFuncOptions;                                          \
  using ConvTranspose##count##dFuncOptions = ConvFuncOptions;                                 \
  inline Tensor conv##count##d(const Tensor& input, const Tensor& weight,                     \
                               const ConvFuncOptions& o = {}) {                               \
    return tg::conv##count##d(input, weight, o.bias(), o.stride(), o.padding(), o.dilation(), \
                              o.groups());                                                    \
  }                                                                                           \
  inline Tensor conv_transpose##count##d(const Tensor& input, const Tensor& weight,           \
                                         const ConvFuncOptions& o = {}) {                     \
    return tg::conv_transpose##count##d(input, weight, o.bias(), o.stride(), o.padding(),     \
                                        o.output_padding(), o.groups(), o.dilation());        \
  }                                                                                           \
  TG_POOL_FUNCTION(MaxPool, max_pool, count)                                                  \
  TG_POOL_FUNCTION(AvgPool, avg_pool, count)                                                  \
  TG_POOL_FUNCTION(AdaptiveAvgPool, adaptive_avg_pool, count)                                 \
  TG_POOL_FUNCTION(AdaptiveMaxPool, adaptive_max_pool, count)
// NOLINTEND(bugprone-macro-parentheses)
TG_WINDOW_FUNCTIONS(1)
TG_WINDOW_FUNCTIONS(2)
TG_WINDOW_FUNCTIONS(3)
#undef TG_WINDOW_FUNCTIONS
#undef TG_POOL_FUNCTION

}  // namespace tg::nn::functional

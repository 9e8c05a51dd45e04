#pragma once

// The functions of neural networks, which the layers of nn.hpp call.

#include <cstdint>
#include <optional>
#include <string_view>

#include "tg/tensor.hpp"

namespace tg {

TG_API Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
TG_API Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                     const IntArrayRef& stride = 1, const IntArrayRef& padding = 0,
                     const IntArrayRef& dilation = 1, std::int64_t groups = 1);
TG_API Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                     const IntArrayRef& stride = 1, const IntArrayRef& padding = 0,
                     const IntArrayRef& dilation = 1, std::int64_t groups = 1);
TG_API Tensor conv3d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                     const IntArrayRef& stride = 1, const IntArrayRef& padding = 0,
                     const IntArrayRef& dilation = 1, std::int64_t groups = 1);

// An empty stride is the kernel's size.
TG_API Tensor max_pool1d(const Tensor& self, const IntArrayRef& kernel_size,
                         const IntArrayRef& stride = {}, const IntArrayRef& padding = 0,
                         const IntArrayRef& dilation = 1, bool ceil_mode = false);
TG_API Tensor max_pool2d(const Tensor& self, const IntArrayRef& kernel_size,
                         const IntArrayRef& stride = {}, const IntArrayRef& padding = 0,
                         const IntArrayRef& dilation = 1, bool ceil_mode = false);
TG_API Tensor max_pool3d(const Tensor& self, const IntArrayRef& kernel_size,
                         const IntArrayRef& stride = {}, const IntArrayRef& padding = 0,
                         const IntArrayRef& dilation = 1, bool ceil_mode = false);

/// In training it updates the running statistics, if they are defined, in place.
TG_API Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                         const Tensor& running_mean, const Tensor& running_var, bool training,
                         double momentum = 0.1, double eps = 1e-5);
TG_API Tensor layer_norm(const Tensor& input, const IntArrayRef& normalized_shape,
                         const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

/// `approximate` is "none" or "tanh".
TG_API Tensor gelu(const Tensor& self, std::string_view approximate = "none");
TG_API Tensor dropout(const Tensor& input, double p, bool train);
/// A row that the mask hides wholly yields zeros.
TG_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value, const Tensor& attn_mask = {},
                                           double dropout_p = 0, bool is_causal = false,
                                           std::optional<double> scale = {});

enum class Reduction : std::uint8_t { None, Mean, Sum };
// NOLINTNEXTLINE(readability-identifier-naming)
inline constexpr Reduction kNone = Reduction::None, kMean = Reduction::Mean, kSum = Reduction::Sum;

/// `target` holds class indices, or else probabilities in the shape of `self`.
TG_API Tensor cross_entropy_loss(const Tensor& self, const Tensor& target,
                                 const Tensor& weight = {}, Reduction reduction = kMean,
                                 std::int64_t ignore_index = -100, double label_smoothing = 0);

}  // namespace tg

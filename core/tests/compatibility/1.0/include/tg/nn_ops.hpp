#pragma once

// The functions of neural networks, which the layers of nn.hpp call.

#include <cstdint>
#include <optional>
#include <string_view>

#include "tg/tensor.hpp"

namespace tg {

TG_API Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
/// A row at `padding_idx` gets no gradient.
TG_API Tensor embedding(const Tensor& weight, const Tensor& indices, std::int64_t padding_idx = -1);
/// With -1 classes, it waits for the largest.
TG_API Tensor one_hot(const Tensor& self, std::int64_t num_classes = -1);

// These come for 1, 2 and 3 spatial dimensions. A pool's empty stride is its kernel's size.
#define TG_WINDOW_OPS(count)                                                                       \
  TG_API Tensor conv##count##d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, \
                               const IntArrayRef& stride = 1, const IntArrayRef& padding = 0,      \
                               const IntArrayRef& dilation = 1, std::int64_t groups = 1);          \
  TG_API Tensor conv_transpose##count##d(                                                          \
      const Tensor& input, const Tensor& weight, const Tensor& bias = {},                          \
      const IntArrayRef& stride = 1, const IntArrayRef& padding = 0,                               \
      const IntArrayRef& output_padding = 0, std::int64_t groups = 1,                              \
      const IntArrayRef& dilation = 1);                                                            \
  TG_API Tensor max_pool##count##d(const Tensor& self, const IntArrayRef& kernel_size,             \
                                   const IntArrayRef& stride = {}, const IntArrayRef& padding = 0, \
                                   const IntArrayRef& dilation = 1, bool ceil_mode = false);       \
  TG_API Tensor avg_pool##count##d(const Tensor& self, const IntArrayRef& kernel_size,             \
                                   const IntArrayRef& stride = {}, const IntArrayRef& padding = 0, \
                                   bool ceil_mode = false, bool count_include_pad = true,          \
                                   std::optional<std::int64_t> divisor_override = {});             \
  TG_API Tensor adaptive_avg_pool##count##d(const Tensor& self, const IntArrayRef& output_size);   \
  TG_API Tensor adaptive_max_pool##count##d(const Tensor& self, const IntArrayRef& output_size)
TG_WINDOW_OPS(1);
TG_WINDOW_OPS(2);
TG_WINDOW_OPS(3);
#undef TG_WINDOW_OPS

/// In training it updates the running statistics, if they are defined, in place.
TG_API Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                         const Tensor& running_mean, const Tensor& running_var, bool training,
                         double momentum = 0.1, double eps = 1e-5);
TG_API Tensor layer_norm(const Tensor& input, const IntArrayRef& normalized_shape,
                         const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);
TG_API Tensor group_norm(const Tensor& input, std::int64_t num_groups, const Tensor& weight = {},
                         const Tensor& bias = {}, double eps = 1e-5);
/// `eps` defaults to the machine epsilon of float32, or of float64.
TG_API Tensor rms_norm(const Tensor& input, const IntArrayRef& normalized_shape,
                       const Tensor& weight = {}, std::optional<double> eps = {});
TG_API Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, std::int64_t dim = 1,
                                double eps = 1e-8);

TG_API Tensor leaky_relu(const Tensor& self, double negative_slope = 0.01);
TG_API Tensor prelu(const Tensor& self, const Tensor& weight);
TG_API Tensor elu(const Tensor& self, double alpha = 1);
TG_API Tensor selu(const Tensor& self);
TG_API Tensor silu(const Tensor& self);
TG_API Tensor mish(const Tensor& self);
TG_API Tensor softplus(const Tensor& self, double beta = 1, double threshold = 20);
TG_API Tensor softsign(const Tensor& self);
TG_API Tensor log_sigmoid(const Tensor& self);
TG_API Tensor hardtanh(const Tensor& self, double min_val = -1, double max_val = 1);
inline Tensor relu6(const Tensor& self) { return hardtanh(self, 0, 6); }
TG_API Tensor hardsigmoid(const Tensor& self);
TG_API Tensor hardswish(const Tensor& self);
TG_API Tensor glu(const Tensor& self, std::int64_t dim = -1);
/// `approximate` is "none" or "tanh".
TG_API Tensor gelu(const Tensor& self, std::string_view approximate = "none");
TG_API Tensor dropout(const Tensor& input, double p, bool train);
/// Drops whole channels.
TG_API Tensor feature_dropout(const Tensor& input, double p, bool train);

/// A row that the mask hides wholly yields zeros. With `enable_gqa`, each head of the keys and
/// values serves a group of the query's.
TG_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value, const Tensor& attn_mask = {},
                                           double dropout_p = 0, bool is_causal = false,
                                           std::optional<double> scale = {},
                                           bool enable_gqa = false);

/// BatchMean is the sum over the size of the first dimension.
enum class Reduction : std::uint8_t { None, Mean, Sum, BatchMean };
// NOLINTBEGIN(readability-identifier-naming)
inline constexpr Reduction kNone = Reduction::None, kMean = Reduction::Mean, kSum = Reduction::Sum;
inline constexpr Reduction kBatchMean = Reduction::BatchMean;
// NOLINTEND(readability-identifier-naming)

/// `target` holds class indices, or else probabilities in the shape of `self`.
TG_API Tensor cross_entropy_loss(const Tensor& self, const Tensor& target,
                                 const Tensor& weight = {}, Reduction reduction = kMean,
                                 std::int64_t ignore_index = -100, double label_smoothing = 0);

/// tinygrad's form, in which the classes are the last dimension.
TG_API Tensor sparse_categorical_crossentropy(const Tensor& logits, const Tensor& labels,
                                              std::int64_t ignore_index = -1,
                                              double label_smoothing = 0,
                                              Reduction reduction = kMean);
TG_API Tensor nll_loss(const Tensor& self, const Tensor& target, const Tensor& weight = {},
                       Reduction reduction = kMean, std::int64_t ignore_index = -100);
TG_API Tensor mse_loss(const Tensor& self, const Tensor& target, Reduction reduction = kMean);
TG_API Tensor l1_loss(const Tensor& self, const Tensor& target, Reduction reduction = kMean);
TG_API Tensor smooth_l1_loss(const Tensor& self, const Tensor& target, Reduction reduction = kMean,
                             double beta = 1);
TG_API Tensor huber_loss(const Tensor& self, const Tensor& target, Reduction reduction = kMean,
                         double delta = 1);
TG_API Tensor kl_div(const Tensor& self, const Tensor& target, Reduction reduction = kMean,
                     bool log_target = false);
TG_API Tensor binary_cross_entropy(const Tensor& self, const Tensor& target,
                                   const Tensor& weight = {}, Reduction reduction = kMean);
TG_API Tensor binary_cross_entropy_with_logits(const Tensor& self, const Tensor& target,
                                               const Tensor& weight = {},
                                               const Tensor& pos_weight = {},
                                               Reduction reduction = kMean);

}  // namespace tg

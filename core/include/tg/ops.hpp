#pragma once

// Operations as free functions. Those that are members too are listed in tensor.hpp.

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {

/// The dtype of an operation on two tensors of these dtypes.
TG_API DType promote_types(DType a, DType b);

// At least one operand of each is a tensor.
TG_API Tensor add(const Operand& self, const Operand& other);
TG_API Tensor sub(const Operand& self, const Operand& other);
TG_API Tensor mul(const Operand& self, const Operand& other);
TG_API Tensor div(const Operand& self, const Operand& other);
TG_API Tensor pow(const Operand& self, const Operand& exponent);
TG_API Tensor maximum(const Operand& self, const Operand& other);
TG_API Tensor minimum(const Operand& self, const Operand& other);
TG_API Tensor bitwise_and(const Operand& self, const Operand& other);
TG_API Tensor bitwise_or(const Operand& self, const Operand& other);
TG_API Tensor bitwise_xor(const Operand& self, const Operand& other);
TG_API Tensor eq(const Operand& self, const Operand& other);
TG_API Tensor ne(const Operand& self, const Operand& other);
TG_API Tensor lt(const Operand& self, const Operand& other);
TG_API Tensor le(const Operand& self, const Operand& other);
TG_API Tensor gt(const Operand& self, const Operand& other);
TG_API Tensor ge(const Operand& self, const Operand& other);
TG_API Tensor where(const Tensor& condition, const Operand& self, const Operand& other);

TG_API Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
TG_API Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
/// `pad` holds (before, after) for each dimension from the last one back. Negative amounts crop.
TG_API Tensor constant_pad_nd(const Tensor& self, const IntArrayRef& pad, const Scalar& value = 0);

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

#define TG_OPERATOR(symbol, name)                                                        \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return name(a, b); } \
  inline Tensor operator symbol(const Tensor& a, const Scalar& b) { return name(a, b); } \
  inline Tensor operator symbol(const Scalar& a, const Tensor& b) { return name(a, b); }
TG_OPERATOR(+, add)
TG_OPERATOR(-, sub)
TG_OPERATOR(*, mul)
TG_OPERATOR(/, div)
TG_OPERATOR(&, bitwise_and)
TG_OPERATOR(|, bitwise_or)
TG_OPERATOR(^, bitwise_xor)
TG_OPERATOR(==, eq)
TG_OPERATOR(!=, ne)
TG_OPERATOR(<, lt)
TG_OPERATOR(<=, le)
TG_OPERATOR(>, gt)
TG_OPERATOR(>=, ge)
#undef TG_OPERATOR

// tg::name(x, ...) is x.name(...). The second form lets the next argument be a list in braces.
#define TG_FORWARD(name)                                                                       \
  template <typename... Args>                                                                  \
  auto name(const Tensor& self, const Args&... args) -> decltype(self.name(args...)) {         \
    return self.name(args...);                                                                 \
  }                                                                                            \
  template <typename... Args>                                                                  \
  auto name(const Tensor& self, std::initializer_list<std::int64_t> list, const Args&... args) \
      -> decltype(self.name(std::vector(list), args...)) {                                     \
    return self.name(std::vector(list), args...);                                              \
  }
// clang-format off
TG_FORWARD(neg) TG_FORWARD(abs) TG_FORWARD(sign) TG_FORWARD(floor) TG_FORWARD(ceil)
TG_FORWARD(trunc) TG_FORWARD(round) TG_FORWARD(reciprocal) TG_FORWARD(square) TG_FORWARD(sqrt)
TG_FORWARD(rsqrt) TG_FORWARD(exp) TG_FORWARD(log) TG_FORWARD(sin) TG_FORWARD(cos) TG_FORWARD(tanh)
TG_FORWARD(erf) TG_FORWARD(sigmoid) TG_FORWARD(relu) TG_FORWARD(isnan) TG_FORWARD(logical_not)
TG_FORWARD(bitwise_not) TG_FORWARD(clamp) TG_FORWARD(masked_fill)
TG_FORWARD(sum) TG_FORWARD(mean) TG_FORWARD(var) TG_FORWARD(amax) TG_FORWARD(amin) TG_FORWARD(max)
TG_FORWARD(min) TG_FORWARD(argmax) TG_FORWARD(argmin) TG_FORWARD(any) TG_FORWARD(all)
TG_FORWARD(softmax) TG_FORWARD(log_softmax) TG_FORWARD(matmul)
TG_FORWARD(reshape) TG_FORWARD(flatten) TG_FORWARD(squeeze) TG_FORWARD(unsqueeze)
TG_FORWARD(permute) TG_FORWARD(transpose) TG_FORWARD(narrow) TG_FORWARD(split) TG_FORWARD(clone)
TG_FORWARD(index_select) TG_FORWARD(gather) TG_FORWARD(scatter) TG_FORWARD(scatter_add)
TG_FORWARD(equal) TG_FORWARD(allclose)
// clang-format on
#undef TG_FORWARD

}  // namespace tg

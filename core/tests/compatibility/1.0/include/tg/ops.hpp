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
TG_API Tensor div(const Operand& self, const Operand& other, std::string_view rounding_mode);
TG_API Tensor floor_divide(const Operand& self, const Operand& other);
TG_API Tensor remainder(const Operand& self, const Operand& other);
TG_API Tensor fmod(const Operand& self, const Operand& other);
TG_API Tensor atan2(const Operand& self, const Operand& other);
TG_API Tensor hypot(const Operand& self, const Operand& other);
TG_API Tensor copysign(const Operand& self, const Operand& other);
TG_API Tensor logaddexp(const Operand& self, const Operand& other);
TG_API Tensor pow(const Operand& self, const Operand& exponent);
TG_API Tensor maximum(const Operand& self, const Operand& other);
TG_API Tensor minimum(const Operand& self, const Operand& other);
TG_API Tensor bitwise_and(const Operand& self, const Operand& other);
TG_API Tensor bitwise_or(const Operand& self, const Operand& other);
TG_API Tensor bitwise_xor(const Operand& self, const Operand& other);
TG_API Tensor bitwise_left_shift(const Operand& self, const Operand& other);
TG_API Tensor bitwise_right_shift(const Operand& self, const Operand& other);
TG_API Tensor logical_and(const Operand& self, const Operand& other);
TG_API Tensor logical_or(const Operand& self, const Operand& other);
TG_API Tensor logical_xor(const Operand& self, const Operand& other);
TG_API Tensor eq(const Operand& self, const Operand& other);
TG_API Tensor ne(const Operand& self, const Operand& other);
TG_API Tensor lt(const Operand& self, const Operand& other);
TG_API Tensor le(const Operand& self, const Operand& other);
TG_API Tensor gt(const Operand& self, const Operand& other);
TG_API Tensor ge(const Operand& self, const Operand& other);
TG_API Tensor where(const Tensor& condition, const Operand& self, const Operand& other);

/// A copy of the elements' bits as another dtype of the same size, neither of them bool or complex.
/// It has no gradient.
TG_API Tensor bitcast(const Tensor& self, DType dtype);

// Complex numbers. All but the first two are views.
TG_API Tensor complex(const Tensor& real, const Tensor& imag);
TG_API Tensor polar(const Tensor& abs, const Tensor& angle);
TG_API Tensor real(const Tensor& self);
TG_API Tensor imag(const Tensor& self);
TG_API Tensor view_as_real(const Tensor& self);
TG_API Tensor view_as_complex(const Tensor& self);

/// Operands are multiplied from left to right.
TG_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);
/// Where `values` would go in the rising last dimension of `sorted_sequence`.
TG_API Tensor searchsorted(const Tensor& sorted_sequence, const Tensor& values,
                           bool out_int32 = false, bool right = false);
/// `indexing` is "ij" or "xy".
TG_API std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors,
                                    std::string_view indexing = "ij");

TG_API Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
TG_API Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
/// `pad` holds (before, after) for each dimension from the last one back. Negative amounts crop.
TG_API Tensor constant_pad_nd(const Tensor& self, const IntArrayRef& pad, const Scalar& value = 0);
/// `mode` is "constant", "reflect", "replicate" or "circular".
TG_API Tensor pad(const Tensor& self, const IntArrayRef& pad, std::string_view mode = "constant",
                  std::optional<double> value = {});

#define TG_OPERATOR(symbol, name)                                                        \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return name(a, b); } \
  inline Tensor operator symbol(const Tensor& a, const Scalar& b) { return name(a, b); } \
  inline Tensor operator symbol(const Scalar& a, const Tensor& b) { return name(a, b); }
TG_OPERATOR(+, add)
TG_OPERATOR(-, sub)
TG_OPERATOR(*, mul)
TG_OPERATOR(/, div)
TG_OPERATOR(%, remainder)
TG_OPERATOR(<<, bitwise_left_shift)
TG_OPERATOR(>>, bitwise_right_shift)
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

inline Tensor roll(const Tensor& self, const IntArrayRef& shifts, const IntArrayRef& dims) {
  return self.roll(shifts, dims);
}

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
TG_FORWARD(trunc) TG_FORWARD(round) TG_FORWARD(frac) TG_FORWARD(reciprocal) TG_FORWARD(square)
TG_FORWARD(sqrt) TG_FORWARD(rsqrt) TG_FORWARD(exp) TG_FORWARD(exp2) TG_FORWARD(expm1)
TG_FORWARD(log) TG_FORWARD(log2) TG_FORWARD(log10) TG_FORWARD(log1p) TG_FORWARD(sin) TG_FORWARD(cos)
TG_FORWARD(tan) TG_FORWARD(asin) TG_FORWARD(acos) TG_FORWARD(atan) TG_FORWARD(sinh) TG_FORWARD(cosh)
TG_FORWARD(tanh) TG_FORWARD(asinh) TG_FORWARD(acosh) TG_FORWARD(atanh) TG_FORWARD(erf)
TG_FORWARD(sigmoid) TG_FORWARD(relu) TG_FORWARD(isnan) TG_FORWARD(isinf) TG_FORWARD(isfinite)
TG_FORWARD(signbit) TG_FORWARD(angle) TG_FORWARD(conj) TG_FORWARD(nan_to_num)
TG_FORWARD(logical_not) TG_FORWARD(bitwise_not) TG_FORWARD(clamp) TG_FORWARD(clamp_min)
TG_FORWARD(clamp_max) TG_FORWARD(lerp) TG_FORWARD(addcmul) TG_FORWARD(addcdiv)
TG_FORWARD(masked_fill)
TG_FORWARD(sum) TG_FORWARD(mean) TG_FORWARD(var) TG_FORWARD(prod) TG_FORWARD(logsumexp)
TG_FORWARD(norm) TG_FORWARD(count_nonzero) TG_FORWARD(trace) TG_FORWARD(amax) TG_FORWARD(amin)
TG_FORWARD(max) TG_FORWARD(min) TG_FORWARD(argmax) TG_FORWARD(argmin) TG_FORWARD(any)
TG_FORWARD(all) TG_FORWARD(softmax) TG_FORWARD(log_softmax) TG_FORWARD(cumsum) TG_FORWARD(cumprod)
TG_FORWARD(sort) TG_FORWARD(argsort) TG_FORWARD(topk)
TG_FORWARD(matmul) TG_FORWARD(mm) TG_FORWARD(bmm) TG_FORWARD(mv) TG_FORWARD(dot) TG_FORWARD(outer)
TG_FORWARD(addmm) TG_FORWARD(bernoulli) TG_FORWARD(multinomial)
TG_FORWARD(reshape) TG_FORWARD(flatten) TG_FORWARD(unflatten) TG_FORWARD(squeeze)
TG_FORWARD(unsqueeze) TG_FORWARD(permute) TG_FORWARD(transpose) TG_FORWARD(movedim)
TG_FORWARD(narrow) TG_FORWARD(split) TG_FORWARD(chunk) TG_FORWARD(unbind) TG_FORWARD(diagonal)
TG_FORWARD(flip) TG_FORWARD(roll) TG_FORWARD(tile) TG_FORWARD(repeat_interleave) TG_FORWARD(tril)
TG_FORWARD(triu) TG_FORWARD(diag) TG_FORWARD(clone)
TG_FORWARD(index_select) TG_FORWARD(gather) TG_FORWARD(scatter) TG_FORWARD(scatter_add)
TG_FORWARD(index_add) TG_FORWARD(index_copy) TG_FORWARD(index_fill) TG_FORWARD(nonzero)
TG_FORWARD(masked_select) TG_FORWARD(equal) TG_FORWARD(allclose) TG_FORWARD(isclose)
// clang-format on
#undef TG_FORWARD

}  // namespace tg

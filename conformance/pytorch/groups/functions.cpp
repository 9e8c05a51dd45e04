#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

Tensors write_in_place(const Tensors& x) {
  const Tensor y = x[0] * 2;
  y[0].sin_().abs_().add_(1).log_();
  y.select(1, 1).pow_(2).clamp_max_(3);
  y.lerp_(x[0], 0.25).addcmul_(x[0], x[1], 2).tril_(1);
  y %= 3;
  return {y.neg_()};
}

}  // namespace

Functions functions_cases() {
  // clang-format off
  return {
      UNARY(tan), UNARY(atan), UNARY(sinh), UNARY(cosh), UNARY(asinh), UNARY(exp2), UNARY(expm1),
      UNARY(frac), UNARY(angle), UNARY(asin), UNARY(acos), UNARY(atanh), UNARY(acosh), UNARY(log2),
      UNARY(log10), UNARY(log1p), BINARY(atan2), BINARY(hypot), BINARY(copysign), BINARY(logaddexp),
      BINARY(remainder), BINARY(fmod),
      CASE(unary_family, a.tan(), a.atan(), a.sinh(), a.cosh(), a.asinh(), a.exp2(), a.expm1(),
                         a.asin(), a.acos(), a.atanh(), a.acosh(), a.log2(), a.log10(), a.log1p()),
      CASE(binary_family, atan2(a, b), copysign(a, b)),
      CASE(rounded_quotients, a.div(b, "floor") + a.div(b, "trunc")),
      CASE(divisions, a % b, a.fmod(b), a.floor_divide(b), a.div(b, "trunc")),
      CASE(shifts, a << (a.dtype() == kInt64 ? b % 9 : b), a >> b),
      CASE(logic, a.logical_and(b), a.logical_or(b), a.logical_xor(b), a.isclose(b, 0.5, 0.25)),
      CASE(classes, a.nan_to_num(), a.nan_to_num(1, 2, -3), a.isinf(), a.isfinite(), a.signbit()),
      CASE(lerp, lerp(a, b, c)),
      CASE(addcmul, a.addcmul(b, c, 3) + a.addcdiv(b, c, -0.5)),
      CASE(clamp_tensors, clamp(a, b, c)),
      {"in_place", write_in_place},
  };
  // clang-format on
}

}  // namespace tg::pytorch

#include "pytorch/case.hpp"

namespace tg::pytorch {

Functions elementwise_cases() {
  // clang-format off
  return {
      UNARY(neg), UNARY(abs), UNARY(sign), UNARY(floor), UNARY(ceil), UNARY(trunc), UNARY(round),
      UNARY(square), UNARY(exp), UNARY(sin), UNARY(cos), UNARY(tanh), UNARY(erf), UNARY(sigmoid),
      UNARY(relu), UNARY(reciprocal), UNARY(sqrt), UNARY(rsqrt), UNARY(log), UNARY(gelu),
      BINARY(add), BINARY(sub), BINARY(mul), BINARY(div), BINARY(maximum), BINARY(minimum),
      BINARY(pow),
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
  };
  // clang-format on
}

}  // namespace tg::pytorch

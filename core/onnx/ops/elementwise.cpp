#include <cmath>

#include "ops/operator.hpp"
#include "tg/ops.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

template <Tensor (Tensor::*Method)() const>
Tensor unary_rule(const Call& c) {
  return (c[0].*Method)();
}

/// Before opset 7, the second operand lines up with the first from an axis.
Tensor second_operand(const Call& c) {
  Tensor b = c[1];
  if (!c.flag("broadcast") || !c.has("axis")) return b;
  const std::int64_t rank = c[0].dim(), axis = c.axis(0, rank);
  while (b.dim() < rank - axis) b = b.unsqueeze(-1);
  return b;
}

template <Tensor (*Function)(const Operand&, const Operand&)>
Tensor binary_rule(const Call& c) {
  return Function(c[0], second_operand(c));
}

template <Tensor (*Function)(const Operand&, const Operand&)>
Tensor variadic_rule(const Call& c) {
  Tensor result = c[0];
  for (std::size_t i = 1; i < c.size(); ++i) result = Function(result, c[i]);
  return result;
}

Tensor divide(const Call& c) {
  const Tensor a = c[0], b = second_operand(c);
  return a.is_floating_point() ? a / b : a.div(b, "trunc");
}

Tensor raise(const Call& c) {
  const Tensor base = c[0], exponent = second_operand(c);
  if (!base.is_floating_point() && exponent.is_floating_point()) {
    return base.to(widened(exponent).dtype()).pow(exponent).to(base.dtype());
  }
  // A known exponent may become a product or a root.
  if (base.is_floating_point() && c.value(1).known && exponent.sym_numel() == 1 &&
      exponent.dim() <= base.dim()) {
    return base.pow(c.number(1));
  }
  return base.pow(exponent.to(base.dtype()));
}

Tensor clip(const Call& c) {
  Tensor x = c[0];
  if (c.has("min")) x = x.clamp_min(c.real("min"));
  if (c.has("max")) x = x.clamp_max(c.real("max"));
  if (c.has(1)) x = x.maximum(c[1]);
  return c.has(2) ? x.minimum(c[2]) : x;
}

Tensor leak(const Call& c) {
  const Tensor x = c[0];
  const bool is_per_channel = c.node.opset < 7 && c[1].dim() == 1 && x.dim() > 1;
  return where(x < 0, x * (is_per_channel ? along(c[1], 1, x.dim()) : c[1]), x);
}

Tensor is_infinite(const Call& c) {
  const Tensor x = c[0];
  Tensor found = zeros_like(x, kBool);
  if (c.flag("detect_positive", true)) found = found | (x == HUGE_VAL);
  return c.flag("detect_negative", true) ? found | (x == -HUGE_VAL) : found;
}

Tensor shrink(const Call& c) {
  const Tensor x = c[0];
  const double bias = c.real("bias", 0), limit = c.real("lambd", 0.5);
  return where(x < -limit, x + bias, where(x > limit, x - bias, 0)).to(x.dtype());
}

Tensor reinterpret(const Call& c) {
  const Tensor x = c[0];
  const DType dtype = dtype_numbered(c.integer("to"));
  const Tensor bits = x.dtype() == kBool ? x.to(kUInt8) : x;
  return bitcast(bits, dtype == kBool ? kUInt8 : dtype).to(dtype);
}

Tensor swish(const Call& c) { return c[0] * (c[0] * c.real("alpha", 1)).sigmoid(); }
Tensor gaussian_unit(const Call& c) {
  return gelu(c[0], c.choice("approximate", {"none", "tanh"}));
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", unary_rule<&Tensor::abs>},
      {"Acos", unary_rule<&Tensor::acos>},
      {"Acosh", unary_rule<&Tensor::acosh>},
      {"Asin", unary_rule<&Tensor::asin>},
      {"Asinh", unary_rule<&Tensor::asinh>},
      {"Atan", unary_rule<&Tensor::atan>},
      {"Atanh", unary_rule<&Tensor::atanh>},
      {"BitwiseNot", unary_rule<&Tensor::bitwise_not>},
      {"Ceil", unary_rule<&Tensor::ceil>},
      {"Cos", unary_rule<&Tensor::cos>},
      {"Cosh", unary_rule<&Tensor::cosh>},
      {"Erf", unary_rule<&Tensor::erf>},
      {"Exp", unary_rule<&Tensor::exp>},
      {"Expm1", unary_rule<&Tensor::expm1>},
      {"Floor", unary_rule<&Tensor::floor>},
      {"IsNaN", unary_rule<&Tensor::isnan>},
      {"Log", unary_rule<&Tensor::log>},
      {"Log1p", unary_rule<&Tensor::log1p>},
      {"Neg", unary_rule<&Tensor::neg>},
      {"Not", unary_rule<&Tensor::logical_not>},
      {"Reciprocal", unary_rule<&Tensor::reciprocal>},
      {"Relu", unary_rule<&Tensor::relu>},
      {"Round", unary_rule<&Tensor::round>},
      {"Sigmoid", unary_rule<&Tensor::sigmoid>},
      {"Sign", unary_rule<&Tensor::sign>},
      {"Sin", unary_rule<&Tensor::sin>},
      {"Sinh", unary_rule<&Tensor::sinh>},
      {"Sqrt", unary_rule<&Tensor::sqrt>},
      {"Tan", unary_rule<&Tensor::tan>},
      {"Tanh", unary_rule<&Tensor::tanh>},
      {"IsInf", is_infinite},

      {"Add", binary_rule<add>},
      {"And", binary_rule<logical_and>},
      {"BitwiseAnd", binary_rule<bitwise_and>},
      {"BitwiseOr", binary_rule<bitwise_or>},
      {"BitwiseXor", binary_rule<bitwise_xor>},
      {"Equal", binary_rule<eq>},
      {"Greater", binary_rule<gt>},
      {"GreaterOrEqual", binary_rule<ge>},
      {"Less", binary_rule<lt>},
      {"LessOrEqual", binary_rule<le>},
      {"Mul", binary_rule<mul>},
      {"Or", binary_rule<logical_or>},
      {"Sub", binary_rule<sub>},
      {"Xor", binary_rule<logical_xor>},
      {"Div", divide},
      {"Pow", raise},
      {"Mod", [](const Call& c) { return c.flag("fmod") ? fmod(c[0], c[1]) : c[0] % c[1]; }},
      {"BitShift",
       [](const Call& c) {
         return c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? c[0] << c[1] : c[0] >> c[1];
       }},
      {"Max", variadic_rule<maximum>},
      {"Min", variadic_rule<minimum>},
      {"Sum", variadic_rule<add>},
      {"Mean", [](const Call& c) { return variadic_rule<add>(c) / std::ssize(c); }},
      {"Where", [](const Call& c) { return where(c[0], c[1], c[2]); }},
      {"Clip", clip},

      {"BitCast", reinterpret},
      {"Cast", [](const Call& c) { return c[0].to(dtype_numbered(c.integer("to"))); }},
      {"CastLike", [](const Call& c) { return c[0].to(c.value(1).dtype()); }},

      {"Celu", [](const Call& c) { return elu(c[0] / c.real("alpha", 1)) * c.real("alpha", 1); }},
      {"Elu", [](const Call& c) { return elu(c[0], c.real("alpha", 1)); }},
      {"GeGLU", [](const Call& c) { return gaussian_unit(c) * c[1]; }},
      {"Gelu", gaussian_unit},
      {"HardSigmoid",
       [](const Call& c) {
         return (c[0] * c.real("alpha", 0.2) + c.real("beta", 0.5)).clamp(0, 1);
       }},
      {"HardSwish", [](const Call& c) { return hardswish(c[0]); }},
      {"LeakyRelu", [](const Call& c) { return leaky_relu(c[0], c.real("alpha", 0.01)); }},
      {"Mish", [](const Call& c) { return mish(c[0]); }},
      {"PRelu", leak},
      {"Selu",
       [](const Call& c) {
         return elu(c[0], c.real("alpha", 1.6732632423543772)) *
                c.real("gamma", 1.0507009873554805);
       }},
      {"Shrink", shrink},
      {"Softplus", [](const Call& c) { return softplus(c[0]); }},
      {"Softsign", [](const Call& c) { return softsign(c[0]); }},
      {"SwiGLU", [](const Call& c) { return swish(c) * c[1]; }},
      {"Swish", swish},
      {"ThresholdedRelu", [](const Call& c) { return where(c[0] > c.real("alpha", 1), c[0], 0); }},
  };
}

}  // namespace tg::onnx

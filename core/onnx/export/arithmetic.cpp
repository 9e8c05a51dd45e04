// Elementwise opcodes, some of which ONNX has no operator for.

#include <cctype>
#include <cmath>
#include <numbers>

#include "errors.hpp"
#include "export/translation.hpp"

namespace tg::onnx {
namespace {

/// Writes operations whose second operand is a number.
struct Formula {
  Term operator()(const char* type, const Term& x, const Scalar& number) const {
    return w.apply(type, {x, w.number(number, x.dtype)});
  }
  Term operator()(const char* type, const Term& x, const Term& y) const {
    return w.apply(type, {x, y});
  }
  Term where(const Term& condition, const Scalar& number, const Term& otherwise) const {
    return w.apply("Where", {condition, w.number(number, otherwise.dtype), otherwise});
  }
  Term two_to(const Term& power) const { return w.apply("Pow", {w.number(2, power.dtype), power}); }

  Writer& w;
};

// A float32's bits, by arithmetic in float64, where all of it is exact.
constexpr double fraction_unit = 0x1p23, infinity_bits = 255 * fraction_unit;

Term bits_of_float(Writer& w, const Term& given) {
  const Formula f{w};
  const Term x = w.cast(given, kFloat64), size = w.apply("Abs", {x});
  // The nudge makes up for the logarithm's rounding, and is far less than a step of a float32.
  const Term log2 = f("Add", f("Mul", w.apply("Log", {size}), std::numbers::log2e), 1e-9);
  const Term power = f("Max", w.apply("Floor", {log2}), -126);
  const Term finite =
      f("Mul", f("Add", f("Add", power, 126), f("Div", size, f.two_to(power))), fraction_unit);
  const Term bits =
      f.where(w.node("IsNaN", {given}, kBool, x.shape), infinity_bits + fraction_unit / 2,
              f.where(f("Equal", size, HUGE_VAL), infinity_bits, finite));
  const Term is_negative = f("Or", f("Less", x, 0), f("Less", w.apply("Reciprocal", {x}), 0));
  return w.cast(f("Sub", bits, f("Mul", w.cast(is_negative, kFloat64), 0x1p31)), kInt32);
}

Term float_of_bits(Writer& w, const Term& given) {
  const Formula f{w};
  const Term bits = w.cast(f("BitwiseAnd", w.cast(given, kInt64), INT32_MAX), kFloat64);
  const Term scaled = f("Div", bits, fraction_unit);
  const Term exponent = f("Sub", f("Max", w.apply("Floor", {scaled}), 1), 1);
  const Term size = f("Mul", f("Sub", scaled, exponent), f.two_to(f("Sub", exponent, 126)));
  const Term sign = f.where(f("Less", w.cast(given, kInt32), 0), -1, w.number(1, kFloat64));
  const Term is_nan = f("Less", w.number(infinity_bits, kFloat64), bits);
  return f("Mul", sign, f.where(is_nan, NAN, size));
}

Term write_bitcast(Writer& w, const Term& x, DType dtype) {
  if (!is_floating_point(x.dtype) && !is_floating_point(dtype)) return w.cast(x, dtype);
  if (x.dtype == kFloat32) return w.cast(bits_of_float(w, x), dtype);
  if (dtype == kFloat32) return w.cast(float_of_bits(w, x), dtype);
  refuse("it needs the bits of {} as {}, which opset 18 cannot give", to_string(x.dtype),
         to_string(dtype));
}

/// ONNX shifts only unsigned numbers.
Term write_shift(Writer& w, const Term& x, const Term& amount, bool is_left) {
  const Formula f{w};
  const Term count = w.cast(f("BitwiseAnd", amount, 8 * element_size(x.dtype) - 1), kUInt64);
  const auto shifted = [&](const Term& bits) {
    const Writer::Settings settings{{"direction", is_left ? "LEFT" : "RIGHT"}};
    return w.cast(w.apply("BitShift", {w.cast(bits, kUInt64), count}, settings), x.dtype);
  };
  if (is_left || !is_signed_integer(x.dtype)) return shifted(x);
  const Term signs = w.apply("Neg", {w.cast(f("Less", x, 0), x.dtype)});
  return f("BitwiseXor", shifted(f("BitwiseXor", x, signs)), signs);
}

Term write_selection(Writer& w, const Term& condition, const Term& a, const Term& b) {
  if (is_floating_point(a.dtype) || a.dtype == kInt32) return w.apply("Where", {condition, a, b});
  // Runtimes select among few integers, and any other passes through int64 unchanged.
  return w.cast(w.apply("Where", {condition, w.cast(a, kInt64), w.cast(b, kInt64)}), a.dtype);
}

}  // namespace

Term write_elementwise(Writer& w, const tracing::Node& node, const std::vector<Term>& operands) {
  static const auto& renamed = *new std::map<std::string, std::string>{
      {"rint", "Round"}, {"eq", "Equal"}, {"lt", "Less"}, {"le", "LessOrEqual"}};
  const std::string& op = node.op;
  const Term& x = operands[0];
  if (op == "cast") return w.cast(x, node.dtype);
  if (op == "bitcast") return write_bitcast(w, x, node.dtype);
  if (op == "select") return write_selection(w, x, operands[1], operands[2]);
  if (op == "shl" || op == "shr") return write_shift(w, x, operands[1], op == "shl");
  if (op == "ne") return w.apply("Not", {w.apply("Equal", operands)});
  if (op == "rem") return w.apply("Mod", operands, {{"fmod", 1}});
  if (op == "trunc") {
    return write_selection(w, Formula{w}("Less", x, 0), w.apply("Ceil", {x}),
                           w.apply("Floor", {x}));
  }
  if (op == "neg" && !is_floating_point(x.dtype)) return w.apply("Sub", {w.number(0, x.dtype), x});
  if (renamed.contains(op)) return w.apply(renamed.at(op), operands);
  const std::string type = static_cast<char>(std::toupper(op[0])) + op.substr(1);
  const bool is_logic = op == "not" || op == "and" || op == "or" || op == "xor";
  return w.apply(is_logic && x.dtype != kBool ? "Bitwise" + type : type, operands);
}

}  // namespace tg::onnx

#include "schedule/simplify.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tg/sdk/dtype.hpp"

namespace tg::schedule {
namespace {

bool is_real_constant(const ExprRef& expr) {
  return expr->kind == Expr::Kind::Constant && is_floating_point(expr->dtype);
}

double real_value(const ExprRef& constant) {
  return sdk::float_from_bits(static_cast<int>(constant->dtype), constant->bits);
}

/// Only what IEEE 754 fixes, so that a device would give the same. A double has the bits to spare
/// for rounding twice. Integers are folded as a kernel is built.
ExprRef fold_reals(const Expr& expr) {
  if (!is_floating_point(expr.dtype) || !std::ranges::all_of(expr.args, is_real_constant))
    return nullptr;
  const double a = real_value(expr.args.front());
  const double b = real_value(expr.args.back());
  double value = a;
  switch (expr.id) {
    case TG_OP_CAST: break;
    case TG_OP_NEG: value = -a; break;
    case TG_OP_ABS: value = std::abs(a); break;
    case TG_OP_SQRT: value = std::sqrt(a); break;
    case TG_OP_ADD: value = a + b; break;
    case TG_OP_SUB: value = a - b; break;
    case TG_OP_MUL: value = a * b; break;
    case TG_OP_DIV: value = a / b; break;
    default: return nullptr;
  }
  return constant(expr.dtype, sdk::float_to_bits(static_cast<int>(expr.dtype), value));
}

/// 1 / exp(x) is exp(-x). A half type would overflow, or not, far inside its range.
ExprRef negate_exponent(const Expr& expr) {
  if (expr.id != TG_OP_DIV || expr.dtype < DType::Float32) return nullptr;
  const ExprRef& divisor = expr.args[1];
  if (!is_real_constant(expr.args[0]) || real_value(expr.args[0]) != 1 ||
      !divisor->applies(TG_OP_EXP))
    return nullptr;
  return apply(TG_OP_EXP, expr.dtype, {apply(TG_OP_NEG, expr.dtype, divisor->args)});
}

constexpr std::array expression_rules{fold_reals, negate_exponent};

}  // namespace

ExprRef simplified(ExprRef applied) {
  for (const auto rule : expression_rules) {
    if (ExprRef simpler = rule(*applied)) return simpler;
  }
  return applied;
}

}  // namespace tg::schedule

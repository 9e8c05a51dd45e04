// Arithmetic on a builder's values, written with operators.
#pragma once

#include <concepts>

#include "lower/ir/builder.hpp"

namespace tg::ir {

/// A value that knows its builder. A plain number beside it takes its dtype.
struct Expr {
  Builder* builder;
  Value value;

  DType dtype() const { return value.dtype; }
  Expr with(Value other) const { return {builder, other}; }

  Expr like(Expr other) const { return other; }
  Expr like(double number) const { return with(builder->real(dtype(), number)); }
  template <std::integral Integer>
  Expr like(Integer number) const {
    return with(builder->integer(dtype(), static_cast<std::int64_t>(number)));
  }

  template <typename... Operands>
  Expr apply(int opcode, Operands... operands) const {
    return with(builder->apply(opcode, value, like(operands).value...));
  }
  Expr cast(DType to) const { return with(builder->cast(value, to)); }
  Expr bitcast(DType to) const { return with(builder->bitcast(value, to)); }
};

inline Expr operator-(Expr a) { return a.apply(TG_OP_NEG); }
inline Expr abs(Expr a) { return a.apply(TG_OP_ABS); }
Expr muladd(Expr a, auto b, auto c) { return a.apply(TG_OP_MULADD, b, c); }
Expr select(Expr condition, auto yes, Expr no) {
  return condition.apply(TG_OP_SELECT, no.like(yes), no);
}

Expr operator+(Expr a, auto b) { return a.apply(TG_OP_ADD, b); }
Expr operator-(Expr a, auto b) { return a.apply(TG_OP_SUB, b); }
Expr operator*(Expr a, auto b) { return a.apply(TG_OP_MUL, b); }
Expr operator/(Expr a, auto b) { return a.apply(TG_OP_DIV, b); }
Expr operator&(Expr a, auto b) { return a.apply(TG_OP_AND, b); }
Expr operator|(Expr a, auto b) { return a.apply(TG_OP_OR, b); }
Expr operator^(Expr a, auto b) { return a.apply(TG_OP_XOR, b); }
Expr operator<<(Expr a, auto b) { return a.apply(TG_OP_SHL, b); }
Expr operator>>(Expr a, auto b) { return a.apply(TG_OP_SHR, b); }
Expr operator<(Expr a, auto b) { return a.apply(TG_OP_LT, b); }
Expr operator>(Expr a, auto b) { return a.like(b).apply(TG_OP_LT, a); }
Expr equals(Expr a, auto b) { return a.apply(TG_OP_EQ, b); }
Expr differs(Expr a, auto b) { return a.apply(TG_OP_NE, b); }

}  // namespace tg::ir

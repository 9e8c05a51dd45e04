#pragma once

// Functions of float32 or float64 that no plugin has an opcode for. They follow C for NaN,
// infinities and signed zeros.

#include "tensor/value.hpp"

namespace tg::build {

Value is_infinite(const Value& x);
Value sign_bit(const Value& x);
Value copy_sign(const Value& size, const Value& sign);
Value hypot(const Value& x, const Value& y);
/// Exact, with the sign of x.
Value fmod(const Value& x, const Value& y);

Value log1p(const Value& x);
Value expm1(const Value& x);
Value log2(const Value& x);

Value atan2(const Value& y, const Value& x);
Value asin(const Value& x);
Value acos(const Value& x);

Value sinh(const Value& x);
Value cosh(const Value& x);
Value asinh(const Value& x);
Value acosh(const Value& x);
Value atanh(const Value& x);

}  // namespace tg::build

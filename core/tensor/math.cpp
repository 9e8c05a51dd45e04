// Elementwise operations that are composed of several primitives.

#include <cmath>
#include <limits>
#include <numbers>

#include "autograd/tape.hpp"
#include "tensor/checks.hpp"
#include "tensor/operands.hpp"
#include "tensor/pairs.hpp"
#include "tensor/real_functions.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using build::binary;
using build::cast;
using build::select;
using build::unary;
using graph::Alu;

using UnaryFunction = Value (*)(const Value&);
using BinaryFunction = Value (*)(const Value&, const Value&);

Tensor of_reals(const char* op, const Tensor& self, UnaryFunction function) {
  refuse_complex(op, self.dtype());
  return map_floats(self, function);
}

/// Computes with half types widened, and returns the operands' dtype.
Tensor combine(const Common& common, DType dtype, const Operand& a, const Operand& b,
               BinaryFunction function) {
  const Value x = common.load(a, build::widened(dtype));
  const Value result = function(x, common.load(b, x.dtype()));
  return wrap_like(cast(result, dtype), {a.tensor(), b.tensor()});
}

Tensor combine_reals(const char* op, const Operand& a, const Operand& b, BinaryFunction function) {
  const Common common(op, {&a, &b});
  refuse_complex(op, common.dtype());
  return combine(common, floating(common.dtype()), a, b, function);
}

Tensor divide(const char* op, const Operand& a, const Operand& b, BinaryFunction function) {
  const Common common(op, {&a, &b});
  refuse_complex(op, common.dtype());
  refuse_bool(op, common.dtype());
  if (!is_floating_point(common.dtype()) && !b.tensor() && b.scalar().integer() == 0) {
    fail("{}: an integer is divided by zero", op);
  }
  return combine(common, common.dtype(), a, b, function);
}

Value truncated_rest(const Value& a, const Value& b) {
  return is_floating_point(a.dtype()) ? build::fmod(a, b) : a % b;
}

/// Whether a quotient that was truncated lies above the true one.
Value was_rounded_up(const Value& rest, const Value& b) {
  return (rest != 0) & ((rest < 0) != (b < 0));
}

Value floored_rest(const Value& a, const Value& b) {
  const Value rest = truncated_rest(a, b);
  return select(was_rounded_up(rest, b), rest + b, rest);
}

Value truncated_quotient(const Value& a, const Value& b) {
  return is_floating_point(a.dtype()) ? unary(Alu::Trunc, a / b) : a / b;
}

Value floored_quotient(const Value& a, const Value& b) {
  const Value x = a.detached(), y = b.detached();
  const Value rest = truncated_rest(x, y);
  const Value correction = cast(was_rounded_up(rest, y), a.dtype());
  if (!is_floating_point(a.dtype())) return x / y - correction;
  // floor(x / y) is one too high where the division rounds up to a whole number.
  const Value whole = unary(Alu::Rint, (x - rest) / y - correction);
  const Value result =
      select(y == 0, x / y, select(whole == 0, build::copy_sign(whole, x / y), whole));
  const auto rule = [](autograd::Backward& g) {
    g.grads.assign(2, build::constant_like(g.grad, 0));
  };
  return autograd::record(result.node, {&a, &b}, {rule});
}

/// A count outside the type's width shifts every bit out.
Tensor shift(const char* op, Alu alu, const Operand& a, const Operand& b) {
  const Common common(op, {&a, &b});
  refuse_floating(op, common.dtype());
  refuse_bool(op, common.dtype());
  const Value x = common.load(a), count = common.load(b);
  const auto width = static_cast<double>(8 * element_size(x.dtype()));
  const Value emptied = alu == Alu::Shr ? x >> (width - 1) >> 1 : build::constant_like(x, 0);
  return wrap_like(select((0 <= count) & (count < width), binary(alu, x, count), emptied),
                   {a.tensor(), b.tensor()});
}

Tensor logical(const char* op, Alu alu, const Operand& a, const Operand& b) {
  const Common common(op, {&a, &b});
  const Value x = common.load(a, kBool);
  return wrap_like(binary(alu, x, common.load(b, kBool)), {a.tensor(), b.tensor()});
}

Value log_of_sum(const Value& a, const Value& b) {
  const Value x = a.detached(), y = b.detached();
  const Value gap = select(x == y, 0, build::abs(x - y));  // Equal infinities have no difference.
  const Value result = binary(Alu::Max, x, y) + build::log1p(build::exp(-gap));
  const auto rule = [](autograd::Backward& g) {
    const Value lead = g.saved[0] - g.saved[1];
    g.grads = {g.grad * build::sigmoid(lead), g.grad * build::sigmoid(-lead)};
  };
  return autograd::record(result.node, {&a, &b}, {rule, {a, b}});
}

Value times_i(const Value& z) { return build::complex(-build::imag(z), build::real(z)); }

double largest_finite(DType dtype) {
  if (dtype == kFloat16) return 65504;
  if (dtype == kBFloat16) return 0x1.fep127;
  return dtype == kFloat32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

/// self + value * function(a, b)
Tensor add_scaled(const char* op, const Tensor& self, const Tensor& a, const Tensor& b,
                  const Scalar& value, Alu alu) {
  const Operand base(self), first(a), second(b);
  const Common common(op, {&base, &first, &second});
  refuse_bool(op, common.dtype());
  if (alu == Alu::Div && floating(common.dtype()) != common.dtype())
    check_floating(op, common.dtype());
  const DType wide = build::widened(common.dtype());
  const Value x = common.load(base, wide), y = common.load(first, wide);
  const Value term = binary(alu, build::parameter_like(y, value) * y, common.load(second, wide));
  return wrap_like(cast(x + term, common.dtype()), {&self, &a, &b});
}

}  // namespace

Tensor Tensor::asin() const { return of_reals("asin", *this, build::asin); }
Tensor Tensor::acos() const { return of_reals("acos", *this, build::acos); }
Tensor Tensor::asinh() const { return of_reals("asinh", *this, build::asinh); }
Tensor Tensor::acosh() const { return of_reals("acosh", *this, build::acosh); }
Tensor Tensor::atanh() const { return of_reals("atanh", *this, build::atanh); }
Tensor Tensor::expm1() const { return of_reals("expm1", *this, build::expm1); }
Tensor Tensor::log1p() const { return of_reals("log1p", *this, build::log1p); }
Tensor Tensor::log2() const { return of_reals("log2", *this, build::log2); }

Tensor Tensor::atan() const {
  return of_reals("atan", *this,
                  [](const Value& x) { return build::atan2(x, build::constant_like(x, 1)); });
}

Tensor Tensor::log10() const {
  return map_floats(*this, [](const Value& x) { return build::log(x) * std::numbers::log10e; });
}

Tensor Tensor::exp2() const {
  return map_floats(*this,
                    [](const Value& x) { return binary(Alu::Pow, build::constant_like(x, 2), x); });
}

Tensor Tensor::tan() const {
  return map_floats(*this, [](const Value& x) {
    if (build::is_complex(x)) return -times_i(unary(Alu::Tanh, times_i(x)));
    return unary(Alu::Sin, x) / unary(Alu::Cos, x);
  });
}

Tensor Tensor::sinh() const {
  return map_floats(*this, [](const Value& x) {
    return build::is_complex(x) ? -times_i(unary(Alu::Sin, times_i(x))) : build::sinh(x);
  });
}

Tensor Tensor::cosh() const {
  return map_floats(*this, [](const Value& x) {
    return build::is_complex(x) ? unary(Alu::Cos, times_i(x)) : build::cosh(x);
  });
}

Tensor Tensor::frac() const {
  check_floating("frac", dtype());
  return map_floats(*this, [](const Value& x) { return x - unary(Alu::Trunc, x.detached()); });
}

Tensor Tensor::isinf() const {
  if (is_complex()) return real(*this).isinf() | imag(*this).isinf();
  if (!is_floating_point()) return ne(*this);
  return wrap_like(build::is_infinite(load(*this)), {this});
}

Tensor Tensor::isfinite() const { return eq(*this) & ~isinf(); }

Tensor Tensor::signbit() const {
  refuse_complex("signbit", dtype());
  if (!is_floating_point()) return lt(0);
  return wrap_like(build::sign_bit(build::widen(load(*this))), {this});
}

Tensor Tensor::nan_to_num(std::optional<double> nan, std::optional<double> posinf,
                          std::optional<double> neginf) const {
  if (is_complex()) return view_as_complex(view_as_real(*this).nan_to_num(nan, posinf, neginf));
  if (!is_floating_point()) return clone();
  const Value x = load(*this);
  const auto number = [&](double value) { return build::parameter_like(x, value); };
  const double largest = largest_finite(dtype());
  const Value bound =
      build::select(x < 0, number(neginf.value_or(-largest)), number(posinf.value_or(largest)));
  return wrap_like(build::select(build::is_nan(x), number(nan.value_or(0)),
                                 build::select(build::is_infinite(x), bound, x)),
                   {this});
}

TG_BINARY(atan2, combine_reals("atan2", self, other, build::atan2))
TG_BINARY(hypot, combine_reals("hypot", self, other, build::hypot))
TG_BINARY(copysign, combine_reals("copysign", self, other, build::copy_sign))
TG_BINARY(logaddexp, combine_reals("logaddexp", self, other, log_of_sum))
TG_BINARY(fmod, divide("fmod", self, other, truncated_rest))
TG_BINARY(remainder, divide("remainder", self, other, floored_rest))
TG_BINARY(floor_divide, divide("floor_divide", self, other, floored_quotient))
TG_BINARY(bitwise_left_shift, shift("bitwise_left_shift", Alu::Shl, self, other))
TG_BINARY(bitwise_right_shift, shift("bitwise_right_shift", Alu::Shr, self, other))
TG_BINARY(logical_and, logical("logical_and", Alu::And, self, other))
TG_BINARY(logical_or, logical("logical_or", Alu::Or, self, other))
TG_BINARY(logical_xor, logical("logical_xor", Alu::Xor, self, other))

Tensor div(const Operand& self, const Operand& other, std::string_view rounding_mode) {
  if (rounding_mode == "floor") return divide("div", self, other, floored_quotient);
  if (rounding_mode == "trunc") return divide("div", self, other, truncated_quotient);
  fail(R"(div: rounding_mode is "{}", but must be "trunc" or "floor")", rounding_mode);
}

Tensor Tensor::div(const Operand& other, std::string_view rounding_mode) const {
  return tg::div(*this, other, rounding_mode);
}

Tensor Tensor::max(const Tensor& other) const { return maximum(other); }
Tensor Tensor::min(const Tensor& other) const { return minimum(other); }

Tensor Tensor::clamp(const Tensor& min, const Tensor& max) const {
  if (!min.defined() && !max.defined()) fail("clamp: at least one of min and max must be given");
  refuse_complex("clamp", dtype());
  const Tensor raised = min.defined() ? where(lt(min) | min.isnan(), min, *this) : *this;
  return max.defined() ? where(raised.gt(max) | max.isnan(), max, raised) : raised;
}

Tensor Tensor::lerp(const Tensor& end, const Operand& weight) const {
  check_floating("lerp", dtype());
  check_alike("lerp", *this, {end});
  const Operand start(*this), stop(end);
  const Common common("lerp", {&start, &stop, &weight});
  const DType wide = build::widened(dtype());
  const Value a = common.load(start, wide), b = common.load(stop, wide);
  const Value w = common.load(weight, wide);
  // From the nearer end, so that both ends are exact.
  const Value is_near = build::abs(w) < 0.5;
  const Value result = build::select(is_near, a, b) + build::select(is_near, w, w - 1) * (b - a);
  return wrap_like(cast(result, dtype()), {this, &end});
}

Tensor Tensor::addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  return add_scaled("addcmul", *this, tensor1, tensor2, value, Alu::Mul);
}

Tensor Tensor::addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  return add_scaled("addcdiv", *this, tensor1, tensor2, value, Alu::Div);
}

Tensor Tensor::isclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  check_alike("isclose", *this, {other});
  broadcast_shapes("isclose", sym_sizes(), other.sym_sizes());
  const DType wide = build::widened(floating(dtype()));
  const Tensor expected = other.detach().to(wide);
  const Tensor error = (detach().to(wide) - expected).abs();
  const Tensor is_finite = error < std::numeric_limits<double>::infinity();
  const Tensor close = eq(other) | (is_finite & (error <= expected.abs() * rtol + atol));
  return equal_nan ? close | (isnan() & other.isnan()) : close;
}

Tensor Tensor::conj() const {
  return is_complex() ? wrap_like(build::conj(load(*this)), {this}) : *this;
}

Tensor Tensor::angle() const {
  if (is_complex()) return imag(*this).atan2(real(*this));
  return map_floats(*this, [](const Value& x) {
    // The sign has a gradient of zero, and so passes one on.
    const Value turns = -binary(Alu::Min, build::sign(x), build::constant_like(x, 0));
    return build::select(build::is_nan(x), x.detached(), build::abs(turns) * std::numbers::pi);
  });
}

Tensor complex(const Tensor& real, const Tensor& imag) {
  check_alike("complex", real, {imag});
  if (real.dtype() != kFloat32 && real.dtype() != kFloat64) {
    fail("complex: expected float32 or float64, but got {}", to_string(real.dtype()));
  }
  const Operand re(real), im(imag);
  const Common common("complex", {&re, &im});
  const Value first = common.load(re);
  return wrap_like(build::complex(first, common.load(im)), {&real, &imag});
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  check_alike("polar", abs, {angle});
  return complex(abs * angle.cos(), abs * angle.sin());
}

}  // namespace tg

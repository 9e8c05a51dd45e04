#include "tensor/real_functions.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "autograd/tape.hpp"

namespace tg::build {
namespace {

using autograd::Backward;
using autograd::record;
using std::numbers::ln2;
using std::numbers::pi;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
/// From here on, 1 is lost beside a number's square.
constexpr double dwarfs_one = 0x1p28;
/// From here on, exp(-x) is lost beside exp(x).
constexpr double one_sided = 20;

bool is_double(const Value& x) { return x.dtype() == kFloat64; }
int fraction_bits(const Value& x) { return is_double(x) ? 52 : 23; }
Value float_bits(const Value& x) { return bitcast(x, is_double(x) ? kInt64 : kInt32); }
Value fraction_field(const Value& x) {
  return float_bits(x) & (std::ldexp(1.0, fraction_bits(x)) - 1);
}

/// `function` of x, whose gradient is multiplied by `slope` of x.
Value with_slope(const Value& x, Value (*function)(const Value&), Value (*slope)(const Value&)) {
  const auto rule = [slope](Backward& b) { b.grads[0] = b.grad * slope(b.saved[0]); };
  return record(function(x.detached()).node, {&x}, {rule, {x}});
}

/// For t in [0, 1]. Above tan(pi / 8) it turns by pi / 4, and below, the Taylor series is short.
Value atan_of_fraction(const Value& t) {
  const Value is_turned = std::numbers::sqrt2 - 1 < t;
  const Value r = select(is_turned, (t - 1) / (t + 1), t);
  const Value square = r * r;
  Value series = constant_like(r, 0);
  for (int k = is_double(t) ? 20 : 9; k > 0; --k) {
    series = (series + (k % 2 == 0 ? 1.0 : -1.0) / (2 * k + 1)) * square;
  }
  const Value angle = r + r * series;
  return select(is_turned, angle + pi / 4, angle);
}

Value cosine_of_arc(const Value& x) { return sqrt((1 - x) * (1 + x)); }

/// exp(|x|), or its square root where that might overflow though its half would not.
Value exp_or_root(const Value& size) { return exp(select(one_sided < size, 0.5 * size, size)); }

/// A finite |x| as mantissa * 2^exponent, with the exponent as the format stores it.
struct Unpacked {
  explicit Unpacked(const Value& x) {
    const Value field = cast(float_bits(abs(x)) >> fraction_bits(x), kInt64);
    const Value fraction = cast(fraction_field(x), kInt64);
    mantissa = select(field == 0, fraction, fraction + std::ldexp(1.0, fraction_bits(x)));
    exponent = select(field == 0, 1, field);
  }
  Value mantissa, exponent;
};

/// a * b modulo m. Where the product overflows, an estimate of the quotient leaves a rest that
/// fits.
Value product_modulo(const Value& a, const Value& b, const Value& m, bool overflows) {
  if (!overflows) return a * b % m;
  const Value quotient = cast(cast(a, kFloat64) * cast(b, kFloat64) / cast(m, kFloat64), kInt64);
  const Value rest = (a * b - quotient * m) % m;
  return select(rest < 0, rest + m, rest);
}

/// |x| modulo |y|, for finite |x| >= |y| > 0: the mantissa of x times a power of 2, modulo that of
/// y.
Value exact_remainder(const Value& x, const Value& y) {
  const Unpacked dividend(x), divisor(y);
  const Value& m = divisor.mantissa;
  const Value distance = dividend.exponent - divisor.exponent;
  const int squarings = is_double(x) ? 6 : 3;
  Value power = binary(Alu::Shl, constant_like(m, 1), distance >> squarings) % m;
  for (int bit = squarings; bit-- > 0;) {
    power = product_modulo(power, binary(Alu::Shl, power, (distance >> bit) & 1), m, is_double(x));
  }
  const Value rest = cast(product_modulo(dividend.mantissa % m, power, m, is_double(x)), x.dtype());
  const Value scale =
      cast(divisor.exponent, float_bits(x).dtype()) * std::ldexp(1.0, fraction_bits(x));
  return rest * std::ldexp(1.0, -fraction_bits(x)) * bitcast(scale, x.dtype());
}

}  // namespace

Value is_infinite(const Value& x) { return abs(x) == std::numeric_limits<double>::infinity(); }
Value sign_bit(const Value& x) { return float_bits(x) < 0; }

Value copy_sign(const Value& size, const Value& sign) {
  const Value positive = abs(size);
  const Value result = select(sign_bit(sign), -positive, positive);
  const auto rule = [](Backward& b) { b.grads = {b.grad, constant_like(b.grad, 0)}; };
  return record(result.node, {&result, &sign}, {rule});
}

Value hypot(const Value& x, const Value& y) {
  const Value a = x.detached(), b = y.detached();
  // A power of 2 keeps the squares in range, and rounds nothing.
  const double large = is_double(x) ? 0x1p500 : 0x1p60;
  const double shrink = is_double(x) ? 0x1p-600 : 0x1p-90;
  const Value largest = binary(Alu::Max, abs(a), abs(b));
  const Value scale =
      select(large < largest, shrink, select(largest < 1 / large, constant_like(a, 1 / shrink), 1));
  const Value p = a * scale, q = b * scale;
  const Value length = select(is_infinite(a) | is_infinite(b),
                              std::numeric_limits<double>::infinity(), sqrt(p * p + q * q) / scale);
  const auto rule = [](Backward& g) {
    g.grads = {g.grad * (g.saved[0] / g.output), g.grad * (g.saved[1] / g.output)};
  };
  return record(length.node, {&x, &y}, {rule, {x, y}, true});
}

Value fmod(const Value& x, const Value& y) {
  const Value a = x.detached(), b = y.detached();
  const Value rest = select(abs(a) < abs(b), a, copy_sign(exact_remainder(a, b), a));
  const Value result =
      select(is_infinite(a) | is_nan(a) | is_nan(b) | (b == 0), not_a_number, rest);
  const auto rule = [](Backward& g) {
    g.grads = {g.grad, -g.grad * unary(Alu::Trunc, g.saved[0] / g.saved[1])};
  };
  return record(result.node, {&x, &y}, {rule, {a, b}});
}

// log1p and expm1 divide the rounding error of a number near 1 out again.
Value log1p(const Value& x) {
  const auto function = [](const Value& v) {
    const Value u = 1 + v;
    return select((u == 1) | (u == std::numeric_limits<double>::infinity()), v,
                  log(u) * (v / (u - 1)));
  };
  return with_slope(x, function, [](const Value& v) { return 1 / (1 + v); });
}

Value expm1(const Value& x) {
  const auto function = [](const Value& v) {
    const Value u = exp(v), rounded = u - 1;
    return select(abs(v) < 1, select(u == 1, v, rounded * (v / log(u))), rounded);
  };
  return with_slope(x, function, exp);
}

Value log2(const Value& x) {
  const auto function = [](const Value& v) {
    const Value y = log(v) * std::numbers::log2e;
    return select(fraction_field(v) == 0, unary(Alu::Rint, y), y);  // Exact for a power of 2.
  };
  return with_slope(x, function, [](const Value& v) { return 1 / (v * ln2); });
}

Value atan2(const Value& y, const Value& x) {
  const Value rise = abs(y.detached()), run = abs(x.detached());
  const Value low = binary(Alu::Min, rise, run), high = binary(Alu::Max, rise, run);
  Value angle = atan_of_fraction(select(low == high, cast(high != 0, x.dtype()), low / high));
  angle = select(run < rise, pi / 2 - angle, angle);
  angle = copy_sign(select(sign_bit(x), pi - angle, angle), y.detached());
  const auto rule = [](Backward& b) {
    const Value squares = b.saved[0] * b.saved[0] + b.saved[1] * b.saved[1];
    const Value share = b.grad / select(squares == 0, 1, squares);
    b.grads = {share * b.saved[1], -share * b.saved[0]};
  };
  return record(angle.node, {&y, &x}, {rule, {y, x}});
}

Value asin(const Value& x) {
  return with_slope(
      x, [](const Value& v) { return atan2(v, cosine_of_arc(v)); },
      [](const Value& v) { return 1 / cosine_of_arc(v); });
}

Value acos(const Value& x) {
  return with_slope(
      x, [](const Value& v) { return atan2(cosine_of_arc(v), v); },
      [](const Value& v) { return -1 / cosine_of_arc(v); });
}

Value sinh(const Value& x) {
  const auto function = [](const Value& v) {
    const Value size = abs(v);
    const Value t = expm1(select(one_sided < size, 0.5 * size, size)), e = t + 1;
    return copy_sign(select(one_sided < size, 0.5 * e * e, 0.5 * (t + t / e)), v);
  };
  return with_slope(x, function, cosh);
}

Value cosh(const Value& x) {
  const auto function = [](const Value& v) {
    const Value e = exp_or_root(abs(v));
    return select(one_sided < abs(v), 0.5 * e * e, 0.5 * (e + 1 / e));
  };
  return with_slope(x, function, sinh);
}

Value asinh(const Value& x) {
  const auto function = [](const Value& v) {
    const Value size = abs(v), square = v * v, is_large = dwarfs_one < size;
    const Value y = log1p(select(is_large, size - 1, size + square / (1 + sqrt(1 + square))));
    return copy_sign(select(is_large, y + ln2, y), v);
  };
  return with_slope(x, function, [](const Value& v) { return 1 / sqrt(v * v + 1); });
}

Value acosh(const Value& x) {
  const auto function = [](const Value& v) {
    const Value t = v - 1, is_large = dwarfs_one < v;
    const Value y = log1p(select(is_large, t, t + sqrt(t * (t + 2))));
    return select(v < 1, not_a_number, select(is_large, y + ln2, y));
  };
  return with_slope(x, function, [](const Value& v) { return 1 / sqrt((v - 1) * (v + 1)); });
}

Value atanh(const Value& x) {
  const auto function = [](const Value& v) {
    const Value size = abs(v);
    return select(1 < size, not_a_number, copy_sign(0.5 * log1p(2 * size / (1 - size)), v));
  };
  return with_slope(x, function, [](const Value& v) { return 1 / ((1 - v) * (1 + v)); });
}

}  // namespace tg::build

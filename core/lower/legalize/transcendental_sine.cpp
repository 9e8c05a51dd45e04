#include <numbers>
#include <numeric>
#include <vector>

#include "lower/legalize/transcendental_format.hpp"
#include "lower/legalize/transcendental_tables.hpp"

namespace tg::ir {
namespace {

using namespace tables;

/// An angle as quarter turns, of which only the low two bits count, and a rest within pi / 4.
struct Angle {
  Expr quarters, rest;
};

Angle reduce_small(Expr x, const FloatFormat& format) {
  const Expr rounded = muladd(x, 2 / std::numbers::pi, format.rounder);
  const Expr quarters = rounded - format.rounder;
  for (const double piece : format.pick(half_pi_f32, half_pi_f64)) x = muladd(quarters, -piece, x);
  return {bits_of(rounded), x};
}

Expr high_product(Expr a, Expr b, int bits) {
  const int half = bits / 2;
  const std::uint64_t low = (std::uint64_t{1} << half) - 1;
  const Expr first = (a >> half) * (b & low) + (((a & low) * (b & low)) >> half);
  const Expr second = (a & low) * (b >> half) + (first & low);
  return (a >> half) * (b >> half) + (first >> half) + (second >> half);
}

/// Three words of the table of 2 / pi, from bit `start` on.
std::array<Expr, 3> window(Expr start, const FloatFormat& format) {
  const auto table_word = [&](int index) {
    if (!format.single) return two_over_pi.at(index);
    return two_over_pi.at(index / 2) >> (index % 2 == 0 ? 32 : 0);
  };
  const int last_start = format.bias - format.fraction_bits + 62;
  const auto word = [&](int offset) {
    Expr found = start.like(table_word(offset));
    for (int index = 1; index <= last_start / format.bits; ++index) {
      found = select(start > index * format.bits - 1, table_word(index + offset), found);
    }
    return found;
  };
  // Shifts are taken modulo the word's bits.
  const auto joined = [&](int offset) {
    return (word(offset) << start) | (word(offset + 1) >> 1 >> start.apply(TG_OP_NOT));
  };
  return {joined(0), joined(1), joined(2)};
}

/// Payne and Hanek's method: multiplies by just those bits of 2 / pi that matter at x's exponent.
Angle reduce_large(Expr x, const FloatFormat& format) {
  const int bits = format.bits;
  const Expr mantissa = (bits_of(x) & format.fraction_mask) | (format.fraction_mask + 1);
  const Expr start =
      (bits_of(x) >> format.fraction_bits) - (format.bias + format.fraction_bits - 62);
  const auto [first, second, third] = window(start, format);
  // The fraction of a whole turn, in two words.
  const Expr carried = high_product(mantissa, third, bits);
  const Expr low = mantissa * second + carried;
  const Expr high =
      mantissa * first + high_product(mantissa, second, bits) + (low < carried).cast(format.word);
  const Expr quarters = (high + (format.sign_bit >> 2)) >> (bits - 2);
  // With both words signed, a tiny rest is never the difference of two large numbers.
  const auto to_float = [&](Expr word) { return word.bitcast(format.signed_word).cast(x.dtype()); };
  const Expr units = muladd(to_float(low), std::ldexp(1.0, -bits),
                            to_float(high - (quarters << (bits - 2)) + (low >> (bits - 1))));
  const Expr rest = units * std::ldexp(std::numbers::pi, 1 - bits);
  return {quarters, select(x < infinity, rest, x.like(not_a_number))};
}

Expr any_lane(Expr condition) {
  for (int lanes = condition.value.lanes / 2; lanes > 0; lanes /= 2) {
    const auto half = [&](std::uint32_t first) {
      std::vector<std::uint32_t> picks(lanes);
      std::iota(picks.begin(), picks.end(), first);
      return condition.with(condition.builder->shuffle(condition.value, {}, picks));
    };
    const Expr lower = half(0);
    condition = lower | half(lanes);
  }
  return condition;
}

/// Of an x that is not negative. Large angles are rare and costly, so they get a branch.
Angle reduce(Expr x, const FloatFormat& format) {
  Builder& builder = *x.builder;
  const Angle small = reduce_small(x, format);
  const Value quarters = builder.variable(small.quarters.value);
  const Value rest = builder.variable(small.rest.value);
  const Expr is_large = x > (format.single ? 0x1p11 : 0x1p20);
  builder.begin_if(any_lane(is_large).value);
  const Angle large = reduce_large(x, format);
  builder.set(quarters, select(is_large, large.quarters, small.quarters).value);
  builder.set(rest, select(is_large, large.rest, small.rest).value);
  builder.end();
  return {x.with(builder.get(quarters)), x.with(builder.get(rest))};
}

}  // namespace

Expr sine(Expr x, int quarter_turns) {
  const FloatFormat format(x);
  const auto [reduced_quarters, r] = reduce(abs(x), format);
  const Expr quarters = reduced_quarters + quarter_turns;
  const Expr z = r * r;
  const Expr sin = muladd(polynomial(z, format.pick(sin_f32, sin_f64)), z * r, r);
  const Expr cos = muladd(polynomial(z, format.pick(cos_f32, cos_f64)), z, 1);
  const Expr sign = quarters << (format.bits - 2);
  const bool is_odd = quarter_turns % 2 == 0;
  return flip_sign(select(equals(quarters & 1, 0), sin, cos), is_odd ? sign ^ bits_of(x) : sign);
}

}  // namespace tg::ir

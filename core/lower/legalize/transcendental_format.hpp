// What the expansions of functions share.
#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "lower/ir/expression.hpp"

namespace tg::ir {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

using Coefficients = std::span<const double>;

/// The layout of a Float32 or Float64.
struct FloatFormat {
  explicit FloatFormat(Expr x) : single(x.dtype() == DType::Float32) {}

  bool single;
  DType word = single ? DType::UInt32 : DType::UInt64;
  DType signed_word = single ? DType::Int32 : DType::Int64;
  int bits = single ? 32 : 64;
  int fraction_bits = single ? 23 : 52;
  int bias = single ? 127 : 1023;
  std::uint64_t sign_bit = std::uint64_t{1} << (bits - 1);
  std::uint64_t fraction_mask = (std::uint64_t{1} << fraction_bits) - 1;
  /// Adding this rounds a small number to a whole one, which shows in the sum's low bits.
  double rounder = std::ldexp(1.5, fraction_bits);

  Coefficients pick(Coefficients f32, Coefficients f64) const { return single ? f32 : f64; }
};

inline Expr bits_of(Expr x) { return x.bitcast(FloatFormat(x).word); }

/// `x`, negated where the top bit of `word` is set.
inline Expr flip_sign(Expr x, Expr word) {
  return (bits_of(x) ^ (word & FloatFormat(x).sign_bit)).bitcast(x.dtype());
}

/// It keeps NaN, and each half is one instruction on most machines.
inline Expr clamp(Expr x, double low, double high) {
  x = select(x < low, low, x);
  return select(x > high, high, x);
}

inline Expr polynomial(Expr x, Coefficients coefficients) {
  Expr sum = x.like(coefficients.back());
  for (std::size_t power = coefficients.size() - 1; power-- > 0;) {
    sum = muladd(sum, x, coefficients[power]);
  }
  return sum;
}

/// sin(x + quarter_turns * pi / 2).
Expr sine(Expr x, int quarter_turns);

}  // namespace tg::ir

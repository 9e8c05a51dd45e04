#include "lower/legalize/word_pair.hpp"

#include "tg/sdk/dtype.hpp"

namespace tg::ir {
namespace {

Expr as_word(Expr x) { return x.cast(DType::UInt32); }

/// Of a word that is not 0.
Expr leading_zeros(Expr x) {
  Expr count = x.like(0);
  for (int step = 16; step > 0; step /= 2) {
    const Expr shift = select(x < (1U << (32 - step)), step, x.like(0));
    count = count + shift;
    x = x << shift;
  }
  return count;
}

Expr upper_product(Expr a, Expr b) {
  const Expr first = (a >> 16) * (b & 0xFFFF) + (((a & 0xFFFF) * (b & 0xFFFF)) >> 16);
  const Expr second = (a & 0xFFFF) * (b >> 16) + (first & 0xFFFF);
  return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
}

/// Long division in base 2^16 (Knuth's algorithm D). The divisor has its top bit set, and exceeds
/// the upper word.
Expr divide_by_word(WordPair dividend, Expr divisor) {
  Expr rest = dividend.high;
  Expr quotient = rest.like(0);
  for (const Expr next : {dividend.low >> 16, dividend.low & 0xFFFF}) {
    // It is at most 2 too large.
    const Expr guess = rest / (divisor >> 16);
    const Expr needed = guess * (divisor & 0xFFFF);
    const Expr left = ((rest - guess * (divisor >> 16)) << 16) | next;
    const Expr excess = as_word(needed - left > divisor) + 1;
    const Expr digit = select(needed > left, guess - excess, guess);
    rest = ((rest << 16) | next) - digit * divisor;
    quotient = (quotient << 16) | digit;
  }
  return quotient;
}

WordPair divide_unsigned(WordPair a, WordPair b) {
  const Expr zero = a.low.like(0);
  const Expr is_short = equals(b.high, 0);
  const Expr shift = leading_zeros(select(is_short, b.low, b.high));
  const WordPair scaled = b.shift_left(shift);
  // A divisor of one word goes into the upper word first, and what is left is then small enough.
  const Expr upper = a.high / b.low;
  const WordPair left = WordPair{a.low, a.high - upper * b.low}.shift_left(shift);
  // For a longer one, halving the dividend does that.
  const Expr word = divide_by_word(WordPair::choose(is_short, left, a.shift_right(zero + 1, false)),
                                   select(is_short, scaled.low, scaled.high));
  // Without the divisor's lower bits, the quotient is right or 1 too large.
  const WordPair least{(word >> (zero + 31 - shift)).apply(TG_OP_MAX, 1) - 1, zero};
  const Expr fits_again = (a - least * b).is_less(b, false).apply(TG_OP_NOT);
  const WordPair result =
      WordPair::choose(is_short, {word, upper}, {least.low + as_word(fits_again), zero});
  return WordPair::choose(b.is_zero(), b, result);
}

}  // namespace

WordPair WordPair::extend(Expr x) {
  const Expr low = as_word(x);
  const bool is_signed = sdk::is_signed(static_cast<int>(x.dtype()));
  return {low, is_signed ? as_word(x.cast(DType::Int32) >> 31) : low.like(0)};
}

WordPair WordPair::truncate_float(Expr x) {
  x = x.cast(DType::Float32);
  const Expr upper = (abs(x) * 0x1p-32).apply(TG_OP_FLOOR);
  return WordPair{as_word(abs(x) - upper * 0x1p32), as_word(upper)}.negated_if(x < 0);
}

WordPair WordPair::choose(Expr condition, WordPair yes, WordPair no) {
  return {select(condition, yes.low, no.low), select(condition, yes.high, no.high)};
}

Expr WordPair::is_less(WordPair other, bool is_signed) const {
  const DType dtype = is_signed ? DType::Int32 : DType::UInt32;
  return (high.cast(dtype) < other.high.cast(dtype)) |
         (equals(high, other.high) & (low < other.low));
}

Expr WordPair::to_float(bool is_signed) const {
  if (is_signed) {
    const Expr magnitude = negated_if(is_negative()).to_float(false);
    return select(is_negative(), -magnitude, magnitude);
  }
  // The top 32 bits round as all 64 would, if the last of them says whether any more are set.
  const Expr dropped = select(equals(high, 0), 0, high.like(32) - leading_zeros(high));
  const Expr sticky = as_word(differs(shift_left(high.like(32) - dropped).low, 0));
  const Expr top = shift_right(dropped, false).low | sticky;
  return top.cast(DType::Float32) * ((dropped + 127) << 23).bitcast(DType::Float32);
}

WordPair WordPair::operator+(WordPair other) const {
  const Expr sum = low + other.low;
  return {sum, high + other.high + as_word(sum < low)};
}

WordPair WordPair::operator-(WordPair other) const {
  return {low - other.low, high - other.high - as_word(low < other.low)};
}

WordPair WordPair::operator*(WordPair other) const {
  return {low * other.low, upper_product(low, other.low) + low * other.high + high * other.low};
}

WordPair WordPair::shift_left(Expr count) const {
  // Two steps, since a shift by 32 is one by 0.
  const Expr carried = (low >> 1) >> (count ^ 31);
  return choose(equals(count & 32, 0), {low << count, (high << count) | carried},
                {low.like(0), low << count});
}

WordPair WordPair::shift_right(Expr count, bool is_signed) const {
  const DType dtype = is_signed ? DType::Int32 : DType::UInt32;
  const WordPair upper = extend(high.cast(dtype) >> count.cast(dtype));
  const Expr carried = (high << 1) << (count ^ 31);
  return choose(equals(count & 32, 0), {(low >> count) | carried, upper.low}, upper);
}

WordPair WordPair::quotient(WordPair divisor, bool is_signed) const {
  if (!is_signed) return divide_unsigned(*this, divisor);
  return divide_unsigned(negated_if(is_negative()), divisor.negated_if(divisor.is_negative()))
      .negated_if(is_negative() ^ divisor.is_negative());
}

WordPair WordPair::remainder(WordPair divisor, bool is_signed) const {
  return choose(divisor.is_zero(), divisor, *this - quotient(divisor, is_signed) * divisor);
}

}  // namespace tg::ir

#include "lower/legalize/transcendental.hpp"

#include <bit>
#include <numbers>

#include "graph/check.hpp"
#include "lower/legalize/transcendental_format.hpp"
#include "lower/legalize/transcendental_tables.hpp"

namespace tg::ir {
namespace {

using namespace tables;

/// An unevaluated sum, which holds about twice the bits of one float.
struct Pair {
  Expr high, low;
};

/// Exact if a's exponent is at least b's, or a is zero.
Pair ordered_sum(Expr a, Expr b) {
  const Expr high = a + b;
  return {high, (a - high) + b};
}

class Functions {
 public:
  Functions(const tg_target& target, Expr operand) : target_(target), format_(operand) {}

  Expr exp(Expr x) const {
    if (!sdk::has_op(target_, TG_OP_SCALE)) return bounded_exp(clamp(x, -exp_limit_, exp_limit_));
    // A native SCALE that underflows can cost twenty exponentials, and a masked softmax is full of
    // those. Selecting the zeros keeps it from computing these lanes.
    const Expr vanishes = x < (format_.single ? -104 : -746);
    return select(vanishes, 0, bounded_exp(select(x > exp_limit_, exp_limit_, x)));
  }

  Expr scale(Expr x, Expr exponent) const {
    return scale(x, {exponent, exponent + biased_rounder_, {}});
  }

  Expr log(Expr x) const {
    const auto [exponent, f] = split_exponent(x);
    // log(1 + f) = 2 atanh(s) = f - s (f - tail), so that little of the division's error is left.
    const Expr s = f / (f + 2);
    const Expr z = s * s;
    const Expr tail = z * muladd(polynomial(z, log_tail_), z, 2.0 / 3);
    const Expr small = muladd(s, tail - f, exponent * ln2_[1]);
    return with_log_limits(x, muladd(exponent, ln2_[0], f + small));
  }

  Expr tanh(Expr x) const {
    if (format_.single) return odd_ratio(x, 9, tanh_numerator_f32, tanh_denominator_f32);
    const Power power = nearest_power(abs(clamp(x, -20, 20)) * 2);
    const Expr r = muladd(power.exponent, -ln2_[1], power.rest);
    const Expr factor = scale(x.like(1), power);
    const Expr expm1 = muladd(muladd(polynomial(r, exp_tail_), r * r, r), factor, factor - 1);
    return flip_sign(expm1 / (expm1 + 2), bits_of(x));
  }

  Expr erf(Expr x) const {
    if (format_.single) return odd_ratio(x, 4.1, erf_numerator_f32, erf_denominator_f32);
    const Expr a = abs(clamp(x, -6, 6));
    const Expr near = muladd(a, polynomial(a * a, erf_near_f64), a);
    const Expr far = muladd(-exp(-(a * a)), polynomial(a.like(1) / (a + 2) - 0.25, erf_far_f64), 1);
    return flip_sign(select(a < 1, near, far), bits_of(x));
  }

  Expr pow(Expr x, Expr y) const {
    const Expr magnitude = positive_pow(abs(x), y);
    const auto is_fractional = [](Expr v) { return differs(v.apply(TG_OP_TRUNC), v); };
    const Expr signed_result =
        select(is_fractional(y * 0.5), flip_sign(magnitude, bits_of(x)), magnitude);
    const Expr result = select(is_fractional(y), magnitude, signed_result);
    const Expr undefined = (x < 0) & (x > -infinity) & is_fractional(y);
    const Expr is_one = equals(y, 0) | equals(x, 1) | (equals(x, -1) & equals(abs(y), infinity));
    return select(is_one, 1, select(undefined, not_a_number, result));
  }

 private:
  /// x = exponent * ln2_[0] + rest, exactly.
  struct Power {
    Expr exponent;
    /// exponent + biased_rounder_.
    Expr rounded;
    Expr rest;
  };

  Power nearest_power(Expr x) const {
    const Expr rounded = muladd(x, std::numbers::log2e, biased_rounder_);
    const Expr exponent = rounded - biased_rounder_;
    return {exponent, rounded, muladd(exponent, -ln2_[0], x)};
  }

  Expr bounded_exp(Expr x) const {
    const Power power = nearest_power(x);
    const Expr r = muladd(power.exponent, -ln2_[1], power.rest);
    return scale(muladd(polynomial(r, format_.pick(exp_f32, exp_f64)), r, 1), power);
  }

  Expr scale(Expr x, const Power& power) const {
    if (sdk::has_op(target_, TG_OP_SCALE)) return x.apply(TG_OP_SCALE, power.exponent);
    // Two factors, since one could reach neither the denormals nor infinity.
    const Expr fields = bits_of(power.rounded);
    const Expr first = (fields >> 1) << format_.fraction_bits;
    const Expr second = (fields << format_.fraction_bits) - first;
    return x * first.bitcast(x.dtype()) * second.bitcast(x.dtype());
  }

  /// e and f of a positive x = 2^e (1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2).
  std::pair<Expr, Expr> split_exponent(Expr x) const {
    const Expr denormal = x < std::ldexp(1.0, 1 - format_.bias);
    const Expr normal = select(denormal, x * std::ldexp(1.0, format_.fraction_bits), x);
    const std::uint64_t lowest =
        format_.single ? std::bit_cast<std::uint32_t>(std::numbers::sqrt2_v<float> / 2)
                       : std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
    const Expr above = bits_of(normal) - lowest;
    const Expr whole = above.bitcast(format_.signed_word) >> format_.fraction_bits;
    const Expr exponent = whole.cast(DType::Int32).cast(x.dtype());
    return {select(denormal, exponent - format_.fraction_bits, exponent),
            ((above & format_.fraction_mask) + lowest).bitcast(x.dtype()) - 1};
  }

  static Expr with_log_limits(Expr x, Expr log) {
    const Expr not_positive = select(equals(x, 0), -infinity, x.like(not_a_number));
    return select(x > 0, select(x < infinity, log, x), not_positive);
  }

  Pair product(Expr a, Expr b) const {
    const Expr high = a * b;
    if ((target_.flags & TG_TARGET_FMA) != 0) return {high, muladd(a, b, -high)};
    const auto halves = [&](Expr x) -> Pair {
      const int dropped = format_.fraction_bits / 2 + 1;
      const Expr top = (bits_of(x) >> dropped << dropped).bitcast(x.dtype());
      return {top, x - top};
    };
    const auto [a1, a2] = halves(a);
    const auto [b1, b2] = halves(b);
    return {high, (a1 * b1 - high) + a1 * b2 + a2 * b1 + a2 * b2};
  }

  Pair product(const Pair& a, const Pair& b) const {
    const auto [high, low] = product(a.high, b.high);
    return {high, muladd(a.high, b.low, muladd(a.low, b.high, low))};
  }

  /// pow multiplies the logarithm's error by up to a thousand.
  Pair precise_log(Expr x) const {
    const auto [exponent, f] = split_exponent(x);
    const Pair divisor = ordered_sum(f.like(2), f);
    const Expr inverse = f.like(1) / divisor.high;
    const Expr rough = f * inverse;
    const Pair back = product(rough, divisor.high);
    const Pair s{rough, ((f - back.high) - muladd(rough, divisor.low, back.low)) * inverse};
    const Pair z = product(s, s);
    const Coefficients two_thirds = format_.pick(two_thirds_f32, two_thirds_f64);
    const Pair series = ordered_sum(x.like(two_thirds[0]),
                                    muladd(polynomial(z.high, log_tail_), z.high, two_thirds[1]));
    const Pair tail = product(product(z, s), series);
    const Pair first = ordered_sum(exponent * ln2_[0], s.high * 2);
    const Pair second = ordered_sum(first.high, tail.high);
    const Expr small = muladd(exponent, ln2_[1], muladd(s.low, 2, tail.low));
    return ordered_sum(second.high, first.low + second.low + small);
  }

  /// Precise enough that a result which a float can hold, such as 3^2, comes out exactly.
  Expr positive_pow(Expr x, Expr y) const {
    const Pair log = precise_log(x);
    const Pair wanted = product(y, with_log_limits(x, log.high));
    const Expr low =
        select(abs(wanted.high) < exp_limit_, muladd(y, log.low, wanted.low), x.like(0));
    const Power power = nearest_power(clamp(wanted.high, -exp_limit_, exp_limit_));
    const Pair r = ordered_sum(power.rest, muladd(power.exponent, -ln2_[1], low));
    const Pair head = ordered_sum(x.like(1), r.high);
    const Expr small = muladd(r.low, head.high, head.low);
    return scale(head.high + muladd(polynomial(r.high, exp_tail_), r.high * r.high, small), power);
  }

  /// A function that levels off at -1 and 1. The ratio has passed them at `end`.
  static Expr odd_ratio(Expr x, double end, Coefficients numerator, Coefficients denominator) {
    x = clamp(x, -end, end);
    const Expr z = x * x;
    return clamp(x * polynomial(z, numerator) / polynomial(z, denominator), -1, 1);
  }

  const tg_target& target_;
  FloatFormat format_;
  Coefficients ln2_ = format_.pick(ln2_f32, ln2_f64);
  Coefficients exp_tail_ = format_.pick(exp_tail_f32, exp_tail_f64);
  Coefficients log_tail_ = format_.pick(log_tail_f32, log_tail_f64);
  /// Far past where exp is 0 or infinity, since results near the denormals are slow.
  double exp_limit_ = format_.single ? 150 : 1000;
  /// Leaves the sum of two exponent fields in the low bits.
  double biased_rounder_ = format_.rounder + 2 * format_.bias;
};

}  // namespace

Value expand_function(Builder& builder, const tg_target& target, int opcode, Value a, Value b) {
  const Expr x{&builder, a};
  const Functions functions(target, x);
  switch (opcode) {
    case TG_OP_EXP: return functions.exp(x).value;
    case TG_OP_LOG: return functions.log(x).value;
    case TG_OP_SIN: return sine(x, 0).value;
    case TG_OP_COS: return sine(x, 1).value;
    case TG_OP_TANH: return functions.tanh(x).value;
    case TG_OP_ERF: return functions.erf(x).value;
    case TG_OP_POW: return functions.pow(x, x.with(b)).value;
    case TG_OP_SCALE: return functions.scale(x, x.with(b)).value;
    default: fail("internal error in tg, please report it: opcode {} has no expansion", opcode);
  }
}

}  // namespace tg::ir

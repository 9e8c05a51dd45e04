#include "arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::ref {
namespace {

// Each format says in which C++ type a dtype is computed.

template <typename Float, typename Bits>
struct NativeFloat {
  Float decode(Word word) const { return std::bit_cast<Float>(static_cast<Bits>(word)); }
  Word encode(Float value) const { return std::bit_cast<Bits>(value); }
};

struct HalfFloat {
  int dtype;
  float decode(Word word) const { return static_cast<float>(sdk::float_from_bits(dtype, word)); }
  Word encode(float value) const { return sdk::float_to_bits(dtype, value); }
};

template <typename Wide>
struct Integer {
  int dtype;
  Wide decode(Word word) const { return sdk::integer_from_bits(dtype, word); }
  Word encode(Word value) const { return sdk::low_bits(dtype, value); }
};

/// Sets each lane of the result to `function` of the operands' lanes.
template <typename Format, typename Function>
void map(const Operation& o, Format format, Function function) {
  using T = decltype(format.decode(0));
  const auto call = [&](int lane) {
    const T a = format.decode(o.a[lane]);
    if constexpr (std::is_invocable_v<Function, T>) {
      return function(a);
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      return function(a, format.decode(o.b[lane]));
    } else {
      return function(a, format.decode(o.b[lane]), format.decode(o.c[lane]));
    }
  };
  for (int lane = 0; lane < o.lanes; ++lane) {
    if constexpr (std::is_same_v<decltype(call(0)), bool>) {
      o.result[lane] = call(lane);
    } else {
      o.result[lane] = format.encode(call(lane));
    }
  }
}

template <typename Format>
void compare(const Operation& o, Format format) {
  using T = decltype(format.decode(0));
  switch (o.op) {
    case TG_OP_EQ: return map(o, format, [](T a, T b) { return a == b; });
    case TG_OP_NE: return map(o, format, [](T a, T b) { return a != b; });
    case TG_OP_LT: return map(o, format, [](T a, T b) { return a < b; });
    case TG_OP_LE: return map(o, format, [](T a, T b) { return a <= b; });
    default: throw std::invalid_argument("the opcode does not take this dtype");
  }
}

template <typename Format>
void compute_floats(const Operation& o, Format format) {
  using T = decltype(format.decode(0));
  // glibc's cosine of a double can be 8 ulp off near a large multiple of pi / 2.
  using Angle = std::conditional_t<std::is_same_v<T, double>, long double, T>;
  const auto each = [&](auto function) { map(o, format, function); };
  switch (o.op) {
    case TG_OP_NEG: return each([](T a) { return -a; });
    case TG_OP_ABS: return each([](T a) { return std::abs(a); });
    case TG_OP_SQRT: return each([](T a) { return std::sqrt(a); });
    case TG_OP_FLOOR: return each([](T a) { return std::floor(a); });
    case TG_OP_CEIL: return each([](T a) { return std::ceil(a); });
    case TG_OP_TRUNC: return each([](T a) { return std::trunc(a); });
    case TG_OP_RINT: return each([](T a) { return std::nearbyint(a); });
    case TG_OP_ADD: return each([](T a, T b) { return a + b; });
    case TG_OP_SUB: return each([](T a, T b) { return a - b; });
    case TG_OP_MUL: return each([](T a, T b) { return a * b; });
    case TG_OP_DIV: return each([](T a, T b) { return a / b; });
    case TG_OP_MAX: return each([](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    case TG_OP_MIN: return each([](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    case TG_OP_MULADD:
      if (o.fused) return each([](T a, T b, T c) { return std::fma(a, b, c); });
      return each([](T a, T b, T c) { return a * b + c; });
    case TG_OP_EXP: return each([](T a) { return std::exp(a); });
    case TG_OP_LOG: return each([](T a) { return std::log(a); });
    case TG_OP_SIN: return each([](T a) -> T { return std::sin(Angle{a}); });
    case TG_OP_COS: return each([](T a) -> T { return std::cos(Angle{a}); });
    case TG_OP_TANH: return each([](T a) { return std::tanh(a); });
    case TG_OP_ERF: return each([](T a) { return std::erf(a); });
    case TG_OP_POW: return each([](T a, T b) { return std::pow(a, b); });
    case TG_OP_SCALE:
      return each([](T a, T b) { return std::ldexp(a, static_cast<int>(std::lrint(b))); });
    default: return compare(o, format);
  }
}

template <typename T>
constexpr bool is_minus_one(T value) {
  return std::is_signed_v<T> && value == static_cast<T>(-1);
}

/// What may overflow is computed on Words, which wrap.
template <typename T>
void compute_integers(const Operation& o, Integer<T> format) {
  const auto each = [&](auto function) { map(o, format, function); };
  const Word bits = sdk::bit_size(format.dtype);
  switch (o.op) {
    case TG_OP_NEG: return each([](Word a) { return 0 - a; });
    case TG_OP_ABS: return each([](T a) -> Word { return a > 0 ? a : 0 - static_cast<Word>(a); });
    case TG_OP_NOT: return each([](Word a) { return ~a; });
    case TG_OP_ADD: return each([](Word a, Word b) { return a + b; });
    case TG_OP_SUB: return each([](Word a, Word b) { return a - b; });
    case TG_OP_MUL: return each([](Word a, Word b) { return a * b; });
    case TG_OP_DIV:
      return each([](T a, T b) -> Word {
        if (b == 0) return 0;
        return is_minus_one(b) ? 0 - static_cast<Word>(a) : a / b;
      });
    case TG_OP_REM: return each([](T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; });
    case TG_OP_MAX: return each([](T a, T b) { return std::max(a, b); });
    case TG_OP_MIN: return each([](T a, T b) { return std::min(a, b); });
    case TG_OP_AND: return each([](Word a, Word b) { return a & b; });
    case TG_OP_OR: return each([](Word a, Word b) { return a | b; });
    case TG_OP_XOR: return each([](Word a, Word b) { return a ^ b; });
    case TG_OP_SHL: return each([&](Word a, Word b) { return a << (b % bits); });
    case TG_OP_SHR: return each([&](T a, Word b) { return a >> (b % bits); });
    default: return compare(o, format);
  }
}

/// A value that does not fit gives what x86 gives, and so PyTorch there.
Word truncate(double value, int dtype) {
  if (dtype == TG_U64 && value >= 0 && value < 0x1p64) return static_cast<Word>(value);
  const double limit = dtype >= TG_U32 && dtype != TG_I32 ? 0x1p63 : 0x1p31;
  const bool fits = value >= -limit && value < limit;
  return sdk::low_bits(dtype, static_cast<std::int64_t>(fits ? value : -limit));
}

template <typename T>
Word integer_to_float(T value, int dtype) {
  // Going through double on the way to float would round twice.
  return sdk::float_to_bits(
      dtype, dtype == TG_F64 ? static_cast<double>(value) : static_cast<float>(value));
}

}  // namespace

Word convert(Word value, int from, int to) {
  if (sdk::is_float(from)) {
    const double real = sdk::float_from_bits(from, value);
    if (to == TG_BOOL) return real != 0;
    return sdk::is_float(to) ? sdk::float_to_bits(to, real) : truncate(real, to);
  }
  const std::int64_t integer = sdk::integer_from_bits(from, value);
  if (to == TG_BOOL) return integer != 0;
  if (!sdk::is_float(to)) return sdk::low_bits(to, integer);
  return from == TG_U64 ? integer_to_float(value, to) : integer_to_float(integer, to);
}

void compute(const Operation& o) {
  const int dtype = o.operand_dtype;
  if (o.op == TG_OP_SELECT) {
    for (int i = 0; i < o.lanes; ++i) o.result[i] = o.a[i] != 0 ? o.b[i] : o.c[i];
  } else if (o.op == TG_OP_CAST) {
    for (int i = 0; i < o.lanes; ++i) o.result[i] = convert(o.a[i], dtype, o.result_dtype);
  } else if (o.op == TG_OP_BITCAST) {
    std::copy_n(o.a, o.lanes, o.result);
  } else if (dtype == TG_F32) {
    compute_floats(o, NativeFloat<float, std::uint32_t>{});
  } else if (dtype == TG_F64) {
    compute_floats(o, NativeFloat<double, std::uint64_t>{});
  } else if (sdk::is_half(dtype)) {
    compute_floats(o, HalfFloat{dtype});
  } else if (sdk::is_signed(dtype)) {
    compute_integers(o, Integer<std::int64_t>{dtype});
  } else {
    compute_integers(o, Integer<std::uint64_t>{dtype});
  }
}

}  // namespace tg::ref

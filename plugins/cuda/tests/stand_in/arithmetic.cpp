// Instructions that compute a register from others, lane by lane.
#include <algorithm>
#include <cmath>

#include "ptx.hpp"

namespace ptx {
namespace {

/// `compute` takes the words of as many operands as it needs. In a packed type it gets each part.
template <typename Compute>
Action lanewise(const Statement& s, Compute compute) {
  std::array<int, 5> rows{};
  for (std::size_t i = 0; i < s.operands.size(); ++i) rows.at(i) = s.row(i);
  const Type type = s.types.at(0);
  return [=](Warp& warp, Mask mask) {
    Row* r = warp.rows.data();
    const auto part = [&](int lane, int shift) -> Word {
      const auto at = [&](int operand) { return r[rows[operand]][lane] >> shift; };
      if constexpr (std::is_invocable_v<Compute, Word>) {
        return compute(at(1));
      } else if constexpr (std::is_invocable_v<Compute, Word, Word>) {
        return compute(at(1), at(2));
      } else if constexpr (std::is_invocable_v<Compute, Word, Word, Word>) {
        return compute(at(1), at(2), at(3));
      } else {
        return compute(at(1), at(2), at(3), at(4));
      }
    };
    for_lanes(mask, [&](int lane) {
      const Word low = part(lane, 0);
      r[rows[0]][lane] =
          type.count == 1 ? low : type.truncate(low) | part(lane, type.bits) << type.bits;
    });
  };
}

float single(Word word) { return std::bit_cast<float>(static_cast<std::uint32_t>(word)); }

/// A double is wide enough that rounding its sum, product, quotient or root again does no harm.
Action float_arithmetic(Statement& s) {
  const Type t = s.types.at(0);
  const std::string& op = s.opcode;
  const Word sign = Word{1} << (t.bits - 1);
  if (op == "neg") return lanewise(s, [=](Word a) { return a ^ sign; });
  if (op == "abs") return lanewise(s, [=](Word a) { return a & ~sign; });
  if (op == "copysign")
    return lanewise(s, [=](Word a, Word b) { return (a & sign) | (b & ~sign); });
  if (op == "min" || op == "max") {
    return lanewise(s, [t, keeps_nan = s.take("NaN"), is_min = op == "min"](Word a, Word b) {
      const double x = t.decode(a), y = t.decode(b);
      if (std::isunordered(x, y)) return t.encode(keeps_nan ? NAN : std::isnan(x) ? y : x);
      return (x == y ? std::signbit(x) : x < y) == is_min ? a : b;
    });
  }
  // Without this, ptxas would be free to fuse a product with a sum.
  s.require("rn");
  if (op == "fma" && t.bits == 32 && s.types.size() == 1) {
    return lanewise(s, [](Word a, Word b, Word c) {
      return std::bit_cast<std::uint32_t>(std::fma(single(a), single(b), single(c)));
    });
  }
  const std::map<std::string, double (*)(double, double, double)> functions{
      {"add", [](double a, double b, double) { return a + b; }},
      {"sub", [](double a, double b, double) { return a - b; }},
      {"mul", [](double a, double b, double) { return a * b; }},
      {"div", [](double a, double b, double) { return a / b; }},
      {"fma", [](double a, double b, double c) { return std::fma(a, b, c); }},
      {"rcp", [](double a, double, double) { return 1 / a; }},
      {"sqrt", [](double a, double, double) { return std::sqrt(a); }}};
  if (!functions.contains(op)) return {};
  // A second type is that of all operands but the last, as in fma.rn.f32.f16.
  const Type first = s.types.back(), second = op == "fma" ? first : t;
  return lanewise(s, [=, function = functions.at(op)](Word a, Word b, Word c) {
    return t.encode(function(first.decode(a), second.decode(b), t.decode(c)));
  });
}

Action product(Statement& s) {
  const Type t = s.types.at(0);
  const Word addend = s.opcode == "mad" ? ~Word{0} : 0;
  if (s.take("lo") || s.take("wide")) {
    return lanewise(
        s, [=](Word a, Word b, Word c) { return t.extend(a) * t.extend(b) + (c & addend); });
  }
  s.require("hi");
  return lanewise(s, [=](Word a, Word b, Word c) {
    const auto wide = [&](Word x) -> __uint128_t {
      if (t.kind == 's') return static_cast<std::int64_t>(t.extend(x));
      return t.extend(x);
    };
    return static_cast<Word>(wide(a) * wide(b) >> t.bits) + (c & addend);
  });
}

/// PTX leaves a division by zero open, so that gives a word which no test expects.
Action quotient(const Statement& s) {
  return lanewise(s, [t = s.types.at(0), is_rem = s.opcode == "rem"](Word a, Word b) -> Word {
    a = t.extend(a);
    b = t.extend(b);
    if (b == 0) return 0x5A5A5A5A5A5A5A5A;
    if (t.kind != 's') return is_rem ? a % b : a / b;
    if (b == ~Word{0}) return is_rem ? 0 : -a;
    const auto x = static_cast<std::int64_t>(a), y = static_cast<std::int64_t>(b);
    return is_rem ? x % y : x / y;
  });
}

Word low_ones(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

Word shift_right(Type t, Word a, std::uint32_t count) {
  if (t.kind == 's') return static_cast<std::int64_t>(t.extend(a)) >> std::min(count, 63U);
  return count >= 64 ? 0 : t.truncate(a) >> count;
}

Word shift_left(Word a, std::uint32_t count) { return count >= 64 ? 0 : a << count; }

Word permute(Word a, Word b, Word selectors) {
  const Word bytes = b << 32 | (a & 0xFFFFFFFF);
  Word result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const Word byte = bytes >> (8 * (selectors & 7)) & 0xFF;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xFF : byte) << (8 * i);
  }
  return result;
}

Action bit_operation(Statement& s) {
  const Type t = s.types.at(0);
  const std::string& op = s.opcode;
  if (op == "not") return lanewise(s, [](Word a) { return ~a; });
  if (op == "and") return lanewise(s, [](Word a, Word b) { return a & b; });
  if (op == "or") return lanewise(s, [](Word a, Word b) { return a | b; });
  if (op == "xor") return lanewise(s, [](Word a, Word b) { return a ^ b; });
  if (op == "shl") return lanewise(s, [](Word a, Word b) { return shift_left(a, b); });
  if (op == "shr") return lanewise(s, [t](Word a, Word b) { return shift_right(t, a, b); });
  if (op == "prmt") return lanewise(s, permute);
  if (op == "popc") return lanewise(s, [t](Word a) { return std::popcount(t.truncate(a)); });
  if (op == "clz")
    return lanewise(s, [t](Word a) { return t.bits - std::bit_width(t.truncate(a)); });
  if (op == "shf") {
    const bool is_left = s.take("l");
    if (!is_left) s.require("r");
    const bool clamps = s.take("clamp");
    if (!clamps) s.require("wrap");
    return lanewise(s, [=](Word a, Word b, Word c) {
      const Word count = clamps ? std::min<Word>(t.truncate(c), 32) : c & 31;
      const Word both = b << 32 | t.truncate(a);
      return is_left ? both << count >> 32 : both >> count;
    });
  }
  if (op == "bfe") {
    return lanewise(s, [t](Word a, Word position, Word length) -> Word {
      const Type field{t.kind, std::min(static_cast<int>(length & 0xFF), 64)};
      return field.bits == 0 ? 0 : field.extend(shift_right(t, a, position & 0xFF));
    });
  }
  if (op != "bfi") return {};
  return lanewise(s, [](Word a, Word b, Word position, Word length) {
    const Word field = shift_left(low_ones(length & 0xFF), position & 0xFF);
    return (b & ~field) | (shift_left(a, position & 0xFF) & field);
  });
}

Action integer_arithmetic(Statement& s) {
  const Type t = s.types.at(0);
  const std::string& op = s.opcode;
  if (op == "add") return lanewise(s, [](Word a, Word b) { return a + b; });
  if (op == "sub") return lanewise(s, [](Word a, Word b) { return a - b; });
  if (op == "neg") return lanewise(s, [](Word a) { return -a; });
  if (op == "abs") return lanewise(s, [t](Word a) { return t.less(a, 0) ? -a : a; });
  if (op == "min") return lanewise(s, [t](Word a, Word b) { return t.less(a, b) ? a : b; });
  if (op == "max") {
    return lanewise(s, [t](Word a, Word b) { return t.less(a, b) ? b : a; });
  }
  if (op == "mul" || op == "mad") return product(s);
  if (op == "div" || op == "rem") return quotient(s);
  return bit_operation(s);
}

Action comparison(Statement& s) {
  constexpr unsigned below = 1, same = 2, above = 4, unordered = 8;
  const std::map<std::string, unsigned> tests{{"lt", below},
                                              {"eq", same},
                                              {"gt", above},
                                              {"le", below | same},
                                              {"ne", below | above},
                                              {"ge", same | above},
                                              {"num", below | same | above},
                                              {"nan", unordered}};
  unsigned outcomes = 0;
  for (const auto& [name, holds] : tests) {
    if (s.take(name)) outcomes = holds;
    if (s.take(name + "u")) outcomes = holds | unordered;
  }
  const Type t = s.types.at(0);
  const std::vector<int> results = s.operands.at(0).rows;
  if (std::ssize(results) != t.count || s.operands.size() != 3) return {};
  const auto outcome = [t](Word a, Word b) {
    if (!t.is_float()) return t.less(a, b) ? below : t.less(b, a) ? above : same;
    const double x = t.decode(a), y = t.decode(b);
    return x < y ? below : x > y ? above : x == y ? same : unordered;
  };
  return [=, a = s.row(1), b = s.row(2)](Warp& warp, Mask mask) {
    for (int part = 0; part < t.count; ++part) {
      for_lanes(mask, [&](int lane) {
        const auto at = [&](int row) { return warp.rows[row][lane] >> (part * t.bits); };
        warp.rows[results[part]][lane] = (outcome(at(a), at(b)) & outcomes) != 0 ? 1 : 0;
      });
    }
  };
}

/// It clamps, and NaN gives zero, or the top bit where either type has 64.
Word float_to_integer(double value, Type from, Type to) {
  const Word top = Word{1} << (to.bits - 1);
  if (std::isnan(value)) return from.bits == 64 || to.bits == 64 ? to.extend(top) : 0;
  const int digits = to.kind == 's' ? to.bits - 1 : to.bits;
  const double limit = std::ldexp(1, digits);
  if (value >= limit) return low_ones(digits);
  if (to.kind != 's') return value > 0 ? static_cast<Word>(value) : 0;
  return static_cast<std::int64_t>(std::max(value, -limit));
}

Action conversion(Statement& s) {
  if (s.take("tf32")) {
    s.require("rna");
    return lanewise(s, [from = s.types.at(0)](Word a) {
      return std::isfinite(from.decode(a)) ? (a + 0x1000) & 0xFFFFE000 : a;
    });
  }
  const Type to = s.types.at(0), from = s.types.at(1);
  if (!from.is_float() && !to.is_float())
    return lanewise(s, [=](Word a) { return to.extend(from.extend(a)); });
  if (!from.is_float()) {
    s.require("rn");
    return lanewise(s, [=](Word a) {
      // It holds every 64-bit integer, so that a float32 is rounded only once.
      long double exact = from.extend(a);
      if (from.kind == 's') exact = static_cast<std::int64_t>(from.extend(a));
      return to.encode(to.bits == 32 ? static_cast<float>(exact) : static_cast<double>(exact));
    });
  }
  double (*round)(double) = [](double x) { return x; };
  if (s.take("rni")) round = [](double x) { return std::nearbyint(x); };
  if (s.take("rzi")) round = [](double x) { return std::trunc(x); };
  if (s.take("rmi")) round = [](double x) { return std::floor(x); };
  if (s.take("rpi")) round = [](double x) { return std::ceil(x); };
  if (!to.is_float())
    return lanewise(s, [=](Word a) { return float_to_integer(round(from.decode(a)), from, to); });
  s.take("rn");
  if (to.count == 1) return lanewise(s, [=](Word a) { return to.encode(round(from.decode(a))); });
  s.types[0].count = 1;
  return lanewise(s, [=](Word a, Word b) {
    return to.encode(from.decode(a)) << to.bits | to.encode(from.decode(b));
  });
}

}  // namespace

Action decode_arithmetic(Statement& statement) {
  if (statement.types.empty()) return {};
  if (statement.opcode == "setp") return comparison(statement);
  if (statement.opcode == "cvt") return conversion(statement);
  if (statement.opcode == "selp")
    return lanewise(statement, [](Word a, Word b, Word c) { return (c & 1) != 0 ? a : b; });
  return statement.types[0].is_float() ? float_arithmetic(statement)
                                       : integer_arithmetic(statement);
}

}  // namespace ptx

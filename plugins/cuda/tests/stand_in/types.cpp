#include <algorithm>
#include <cmath>

#include "ptx.hpp"

namespace ptx {
namespace {

/// A float of 16 bits.
struct Half {
  int fraction_bits;
  int bias;

  explicit Half(char kind) : fraction_bits(kind == 'f' ? 10 : 7), bias(kind == 'f' ? 15 : 127) {}
  Word infinity() const { return static_cast<Word>(2 * bias + 1) << fraction_bits; }
};

}  // namespace

std::optional<Type> Type::named(std::string_view name) {
  if (name == "pred") return Type{'p', 1};
  const int count = name.ends_with("x2") ? 2 : 1;
  if (count == 2) name.remove_suffix(2);
  if (name == "bf16") return Type{'r', 16, count};
  if (name.empty() || std::string_view("busf").find(name[0]) == std::string_view::npos) return {};
  for (const int bits : {8, 16, 32, 64}) {
    if (name.substr(1) == std::to_string(bits)) return Type{name[0], bits, count};
  }
  return {};
}

double Type::decode(Word word) const {
  if (bits == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  if (bits == 64) return std::bit_cast<double>(word);
  const Half half(kind);
  const Word magnitude = word & 0x7FFF;
  const int exponent = std::max(static_cast<int>(magnitude >> half.fraction_bits), 1);
  const Word significand = magnitude - (static_cast<Word>(exponent - 1) << half.fraction_bits);
  double value = std::ldexp(significand, exponent - half.bias - half.fraction_bits);
  if (magnitude >= half.infinity()) value = magnitude == half.infinity() ? INFINITY : NAN;
  return (word & 0x8000) != 0 ? -value : value;
}

Word Type::encode(double value) const {
  if (bits == 64) return std::bit_cast<Word>(value);
  if (std::isnan(value)) return truncate(~Word{0}) >> 1;
  if (bits == 32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  const Half half(kind);
  const Word sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | half.infinity();
  const int exponent = std::max(std::ilogb(value), 1 - half.bias);
  const auto significand =
      static_cast<Word>(std::nearbyint(std::ldexp(std::abs(value), half.fraction_bits - exponent)));
  const Word below = static_cast<Word>(exponent + half.bias - 1) << half.fraction_bits;
  return sign | std::min(below + significand, half.infinity());
}

}  // namespace ptx

#include "tg/sdk/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tg::sdk {
namespace {

/// A 16-bit float: a sign, an exponent and `fraction_bits`.
struct HalfFormat {
  int fraction_bits;
  int lowest_exponent;

  explicit HalfFormat(int dtype)
      : fraction_bits(dtype == TG_F16 ? 10 : 7), lowest_exponent(dtype == TG_F16 ? -14 : -126) {}

  std::uint64_t infinity() const { return 0x7FFFU >> fraction_bits << fraction_bits; }

  double decode(std::uint64_t magnitude) const {
    if (magnitude > infinity()) return std::numeric_limits<double>::quiet_NaN();
    if (magnitude == infinity()) return std::numeric_limits<double>::infinity();
    const int binade = std::max(static_cast<int>(magnitude >> fraction_bits) - 1, 0);
    const auto units = magnitude - (static_cast<std::uint64_t>(binade) << fraction_bits);
    return std::ldexp(static_cast<double>(units), lowest_exponent + binade - fraction_bits);
  }

  std::uint64_t encode(double magnitude) const {
    if (std::isnan(magnitude)) return infinity() | (1U << (fraction_bits - 1));
    if (std::isinf(magnitude)) return infinity();
    if (magnitude == 0) return 0;
    const int exponent = std::max(std::ilogb(magnitude), lowest_exponent);
    const double units = std::nearbyint(std::ldexp(magnitude, fraction_bits - exponent));
    // The leading one of a normal number, and a carry out of the fraction, add to the exponent.
    const auto binade = static_cast<std::uint64_t>(exponent - lowest_exponent);
    return std::min((binade << fraction_bits) + static_cast<std::uint64_t>(units), infinity());
  }
};

}  // namespace

double float_from_bits(int dtype, std::uint64_t bits) {
  if (dtype == TG_F64) return std::bit_cast<double>(bits);
  if (dtype == TG_F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const double magnitude = HalfFormat(dtype).decode(bits & 0x7FFFU);
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

std::uint64_t float_to_bits(int dtype, double value) {
  if (dtype == TG_F64) return std::bit_cast<std::uint64_t>(value);
  const auto single = static_cast<float>(value);
  if (dtype == TG_F32) return std::bit_cast<std::uint32_t>(single);
  return HalfFormat(dtype).encode(std::abs(single)) | (std::signbit(single) ? 0x8000U : 0);
}

std::string_view dtype_name(int dtype) {
  constexpr std::array<std::string_view, dtype_count> names{
      "bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "bf16", "f32", "f64"};
  return dtype >= 0 && dtype < dtype_count ? names[dtype] : "void";
}

}  // namespace tg::sdk

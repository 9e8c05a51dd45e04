#include "tensor/bits.hpp"

#include <bit>
#include <cstring>
#include <limits>

#include "tg/sdk/dtype.hpp"

namespace tg {
namespace {

static_assert(std::endian::native == std::endian::little, "an element is the low bytes of a word");

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Truncates. C++ leaves a value out of range undefined, so this picks x86's answer.
std::uint64_t truncate(double value) {
  if (value >= 0 && value < 0x1p64) return static_cast<std::uint64_t>(value);
  if (value < 0 && value >= -0x1p63) return static_cast<std::int64_t>(value);
  return std::uint64_t{1} << 63;
}

}  // namespace

std::uint64_t to_bits(const Scalar& number, DType dtype) {
  const int type = static_cast<int>(dtype);
  if (dtype == kBool) return number.to<bool>() ? 1 : 0;
  if (dtype == kFloat64) return std::bit_cast<std::uint64_t>(number.to<double>());
  if (dtype == kFloat32) return std::bit_cast<std::uint32_t>(number.to<float>());
  if (is_floating_point(dtype)) return sdk::float_to_bits(type, number.to<float>());
  const bool is_real = number.type() == kFloat64;
  return sdk::low_bits(type, is_real ? truncate(number.to<double>()) : number.to<std::uint64_t>());
}

Scalar from_bits(std::uint64_t bits, DType dtype) {
  if (dtype == kBool) return bits != 0;
  if (dtype == kUInt64) return bits;
  if (is_floating_point(dtype)) return sdk::float_from_bits(static_cast<int>(dtype), bits);
  return sdk::integer_from_bits(static_cast<int>(dtype), bits);
}

std::uint64_t lowest_bits(DType dtype) {
  if (is_floating_point(dtype)) return to_bits(-infinity, dtype);
  return is_signed_integer(dtype) ? highest_bits(dtype) + 1 : 0;
}

std::uint64_t highest_bits(DType dtype) {
  if (is_floating_point(dtype)) return to_bits(infinity, dtype);
  return to_bits(-1, dtype) >> (is_signed_integer(dtype) ? 1 : 0);
}

void convert(std::span<const std::byte> data, DType from, std::span<std::byte> out, DType to) {
  const auto in_size = static_cast<std::size_t>(element_size(from));
  const auto out_size = static_cast<std::size_t>(element_size(to));
  for (std::size_t i = 0; i < data.size() / in_size; ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &data[i * in_size], in_size);
    bits = to_bits(from_bits(bits, from), to);
    std::memcpy(&out[i * out_size], &bits, out_size);
  }
}

}  // namespace tg

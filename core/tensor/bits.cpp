#include "tensor/bits.hpp"

#include <bit>
#include <complex>
#include <cstring>
#include <limits>

#include "tensor/pairs.hpp"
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
  dtype = build::part_dtype(dtype);
  const int type = static_cast<int>(dtype);
  if (dtype == kBool) return number.to<bool>() || number.imaginary_part() != 0 ? 1 : 0;
  if (dtype == kFloat64) return std::bit_cast<std::uint64_t>(number.to<double>());
  if (dtype == kFloat32) return std::bit_cast<std::uint32_t>(number.to<float>());
  if (is_floating_point(dtype)) return sdk::float_to_bits(type, number.to<float>());
  const bool is_real = number.type() >= kFloat64;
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

Scalar read_element(const std::byte* from, DType dtype) {
  if (is_complex(dtype)) {
    const DType part = build::part_dtype(dtype);
    return std::complex(read_element(from, part).to<double>(),
                        read_element(from + element_size(part), part).to<double>());
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, from, element_size(dtype));
  return from_bits(bits, dtype);
}

void write_element(const Scalar& number, DType dtype, std::byte* to) {
  const DType part = build::part_dtype(dtype);
  const std::uint64_t bits = to_bits(number, part);
  std::memcpy(to, &bits, element_size(part));
  if (is_complex(dtype)) write_element(number.imaginary_part(), part, to + element_size(part));
}

void convert(std::span<const std::byte> data, DType from, std::span<std::byte> out, DType to) {
  for (std::int64_t i = 0; i < std::ssize(data) / element_size(from); ++i) {
    write_element(read_element(&data[i * element_size(from)], from), to,
                  &out[i * element_size(to)]);
  }
}

}  // namespace tg

// The ABI's element types, and their values as raw bits.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tg/kernel.h"

namespace tg::sdk {

constexpr int dtype_count = TG_F64 + 1;
constexpr std::uint64_t all_dtypes = (1U << dtype_count) - 1;

/// Bit n of a set stands for dtype n.
constexpr std::uint64_t dtype_set(auto... dtypes) { return ((std::uint64_t{1} << dtypes) | ...); }
constexpr std::uint64_t half_dtypes = dtype_set(TG_F16, TG_BF16);
constexpr std::uint64_t float_dtypes = half_dtypes | dtype_set(TG_F32, TG_F64);
constexpr std::uint64_t signed_dtypes = dtype_set(TG_I8, TG_I16, TG_I32, TG_I64);
constexpr std::uint64_t integer_dtypes = signed_dtypes | dtype_set(TG_U8, TG_U16, TG_U32, TG_U64);
constexpr int max_lanes = 64;

constexpr bool is_float(int dtype) { return dtype >= TG_F16 && dtype <= TG_F64; }
constexpr bool is_half(int dtype) { return dtype == TG_F16 || dtype == TG_BF16; }
constexpr bool is_integer(int dtype) { return dtype >= TG_U8 && dtype <= TG_I64; }
constexpr bool is_signed(int dtype) { return is_integer(dtype) && dtype % 2 == 0; }

inline constexpr std::array<int, dtype_count> byte_sizes{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
constexpr int byte_size(int dtype) { return byte_sizes[dtype]; }

/// Of a value, so 1 for BOOL.
constexpr int bit_size(int dtype) { return dtype == TG_BOOL ? 1 : 8 * byte_size(dtype); }

/// `bits` with all but the dtype's own set to zero.
constexpr std::uint64_t low_bits(int dtype, std::uint64_t bits) {
  return bits & (~std::uint64_t{0} >> (64 - bit_size(dtype)));
}

/// The integer or BOOL in the low bits. A U64 above the range of the result wraps.
constexpr std::int64_t integer_from_bits(int dtype, std::uint64_t bits) {
  const int unused = 64 - bit_size(dtype);
  return is_signed(dtype) ? static_cast<std::int64_t>(bits << unused) >> unused
                          : static_cast<std::int64_t>(low_bits(dtype, bits));
}

double float_from_bits(int dtype, std::uint64_t bits);
/// Rounds as CAST does.
std::uint64_t float_to_bits(int dtype, double value);

/// Such as "f32".
std::string_view dtype_name(int dtype);

}  // namespace tg::sdk

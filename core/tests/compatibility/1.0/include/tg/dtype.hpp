#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tg {

/// Element types, numbered as in the plugin ABI. A plugin sees a complex number as two floats.
enum class DType : std::uint8_t {
  Bool,
  UInt8,
  Int8,
  UInt16,
  Int16,
  UInt32,
  Int32,
  UInt64,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

constexpr bool is_floating_point(DType dtype) {
  return dtype >= DType::Float16 && dtype <= DType::Float64;
}

constexpr bool is_complex(DType dtype) { return dtype >= DType::Complex64; }

constexpr bool is_signed_integer(DType dtype) {
  return dtype == DType::Int8 || dtype == DType::Int16 || dtype == DType::Int32 ||
         dtype == DType::Int64;
}

/// Bytes of one element.
constexpr std::int64_t element_size(DType dtype) {
  constexpr std::array<std::int64_t, 15> sizes{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16};
  return sizes[static_cast<std::size_t>(dtype)];
}

/// PyTorch's name, such as "float32".
constexpr std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, 15> names{
      "bool",  "uint8",   "int8",     "uint16",  "int16",   "uint32",    "int32",     "uint64",
      "int64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return names[static_cast<std::size_t>(dtype)];
}

}  // namespace tg

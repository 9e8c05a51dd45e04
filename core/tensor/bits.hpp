#pragma once

// Single elements on the host, as the zero-extended bits that Const and Scalar nodes hold.

#include <cstddef>
#include <cstdint>
#include <span>

#include "tg/arguments.hpp"

namespace tg {

/// Converts as a cast in a kernel does: floats round, and integers wrap. Of a complex number it
/// gives the real part.
std::uint64_t to_bits(const Scalar& number, DType dtype);
Scalar from_bits(std::uint64_t bits, DType dtype);

/// What Max and Min start from: an infinity, or the end of the integer's range.
std::uint64_t lowest_bits(DType dtype);
std::uint64_t highest_bits(DType dtype);

// An element of any dtype, at an address that needs no alignment.
Scalar read_element(const std::byte* from, DType dtype);
void write_element(const Scalar& number, DType dtype, std::byte* to);

/// Fills `out` with the elements of `data`, converted. Neither needs alignment.
void convert(std::span<const std::byte> data, DType from, std::span<std::byte> out, DType to);

}  // namespace tg

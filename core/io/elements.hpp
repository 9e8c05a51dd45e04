// What the readers of arrays share.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <span>

#include "io/flaw.hpp"
#include "tg/arguments.hpp"

namespace tg::io {

static_assert(std::endian::native == std::endian::little, "the readers assume this byte order");

/// The bytes of an array whose sizes are not negative. A flaw calls it `subject`.
inline std::uint64_t stored_bytes(std::span<const std::int64_t> shape, DType dtype,
                                  std::string_view subject) {
  constexpr std::size_t most_dimensions = 64;
  constexpr std::int64_t most_bytes = std::int64_t{1} << 59;
  if (shape.size() > most_dimensions) {
    refuse("{} has {} dimensions, and the limit is {}", subject, shape.size(), most_dimensions);
  }
  // Even an empty tensor has strides.
  std::int64_t extent = element_size(dtype);
  for (const std::int64_t size : shape) {
    if (size > most_bytes / extent) refuse("the shape of {} is too large", subject);
    extent *= std::max<std::int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : extent;
}

inline TensorOptions options_on(const std::optional<Device>& device, DType dtype) {
  return device ? TensorOptions(dtype).device(*device) : TensorOptions(dtype);
}

}  // namespace tg::io

// The chips, from the toolkit's platform files. The plugin's own table is not used, so that a
// mistake in it shows.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "include/model.h"

namespace model {

struct Soc {
  std::string_view core;
  /// By Position, in bytes. Positions that share a memory each have its whole size.
  std::array<std::uint32_t, co2 + 1> memory{};
  int buffers_per_position = 4;
  bool is_split = false, has_moving_masks = false, has_cache_flush = false;
  /// Sets of dtypes: by Op, and of what each converts to.
  std::array<std::uint32_t, op_count> dtypes{};
  std::array<std::uint32_t, f32 + 1> conversions{};
};

std::string soc_name();
/// Of the chip of that name.
const Soc& soc();

}  // namespace model

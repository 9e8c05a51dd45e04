// What the plugin knows of each chip.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tg/plugin.h"
#include "tg/sdk/dtype.hpp"

namespace tg::ascend {

/// Buffers are addressed in blocks, and two cores may not write one line of global memory.
constexpr std::int64_t block_bytes = 32, line_bytes = 64;

/// A kind of core. Each set holds the dtypes that the instructions have.
struct Core {
  /// As the toolkit's compiler calls it.
  std::string_view name;
  /// The cube and the vector unit are cores of their own. That generation also has aclrtc, copies
  /// of any length, and a path from the cube to global memory.
  bool is_split = false;
  /// Else Select reads a mask for only 256 bytes at a time.
  bool selects_tiles = false;
  bool flushes_scalar_cache = false;
  /// Add, Sub, Mul, Max and Min; and Adds and Muls.
  std::uint64_t arithmetic = 0, with_scalar = 0;
  /// Div and Sqrt.
  std::uint64_t division = 0;
  std::uint64_t abs = 0;
  /// Compare and Select.
  std::uint64_t choice = 0;
  std::uint64_t shift = 0, gather = 0;
  /// WholeReduceSum; and WholeReduceMax and Min, if they can leave out the index.
  std::uint64_t sum = 0, extreme = 0;
  /// The factors of Mmad, with float32 sums.
  std::uint64_t cube = 0;
  /// What Cast makes of each dtype. One to itself rounds to a whole number.
  std::array<std::uint64_t, sdk::dtype_count> casts{};
};

struct Chip {
  /// Its ARCH.
  std::string_view name;
  const Core& core;
  int vector_cores, cube_cores;
  /// In KiB. L0A and L0B each have `l0`.
  std::int64_t unified_buffer, l1, l0, l0c, l2;
};

constexpr bool holds(std::uint64_t set, int dtype) { return (set >> dtype & 1) != 0; }

/// Takes an ARCH, or the name that the driver gives. Throws for one that is unknown.
const Chip& chip_named(std::string_view name);
tg_target target_of(const Chip& chip);

}  // namespace tg::ascend

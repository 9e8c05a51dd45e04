// AMD's generations, and the Target of each.
#pragma once

#include <cstdint>
#include <string_view>

#include "tg/plugin.h"

namespace tg::amd {

/// Of every buffer and array, so that 128 bits can move at once.
constexpr std::uint32_t memory_alignment = 16;

/// Each has matrix instructions of its own: MFMA, none, and two kinds of WMMA.
enum class Family { Cdna, Rdna2, Rdna3, Rdna4 };

struct Chip {
  std::string_view name;
  Family family{};
  /// The oldest that serves: ROCm 5 may know only 4, and the chips of later ones are used with 5.
  int code_object_version = 0;
  /// Compute units, or with RDNA their pairs, which is how HIP counts.
  std::uint32_t multiprocessors = 0;
  std::uint64_t l2_bytes = 0;
  /// The most that a group can have.
  std::uint32_t shared_bytes = 64 << 10;

  std::uint32_t wave_size() const { return family == Family::Cdna ? 64 : 32; }
};

/// A well-known chip of the ARCH, or null.
const Chip* find_chip(std::string_view arch);
/// Likewise, but it throws.
const Chip& chip_named(std::string_view arch);

tg_target target_of(const Chip& chip);

void describe(const tg_request* request, const tg_device_sink* devices);

}  // namespace tg::amd

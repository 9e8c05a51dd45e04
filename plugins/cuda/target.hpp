// NVIDIA's generations, and the Target of each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tg/plugin.h"

namespace tg::cuda {

constexpr std::string_view llvm_renderer = "LLVM", source_renderer = "CUDA";
constexpr std::uint32_t warp_size = 32;
/// Of every buffer and array, so that 128 bits can move at once.
constexpr std::uint32_t memory_alignment = 16;
/// The first capabilities with `ldmatrix` and `mma` of 16 rows, and with bfloat16.
constexpr int turing = 75, ampere = 80;

struct Chip {
  /// Such as 90 for sm_90.
  int capability = 0;
  /// Such as 80 for PTX 8.0: the oldest that serves, since a driver refuses one newer than itself.
  int ptx_version = 0;
  std::uint32_t multiprocessors = 0;
  /// The most that a block can ask for.
  std::uint32_t shared_bytes = 0;
  std::uint64_t l2_bytes = 0;
  /// The user lets tensor cores round float32 factors to 10 bits.
  bool allows_tf32 = false;

  std::string name() const { return "sm_" + std::to_string(capability); }
};

/// A well-known chip of the ARCH, such as "sm_90" or "sm_90,tf32". Throws if there is none.
Chip chip_named(std::string_view arch);
/// The newest whose PTX a device of that capability can run, or null.
const Chip* chip_for(int capability);

/// Throws if the renderer is unknown, or cannot compile for the chip.
tg_target target_of(const Chip& chip, std::string_view renderer);

void describe(const tg_request* request, const tg_device_sink* devices);

}  // namespace tg::cuda

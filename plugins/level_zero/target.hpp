// What Intel's GPUs differ in, and the Target of each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tg/plugin.h"

namespace tg::level_zero {

/// Every one of them has it.
constexpr std::uint32_t subgroup_size = 16;

/// What follows it in a present device's arch is all else that its native code depends on.
constexpr std::string_view identity_mark = ",device=";

/// Each is a number in ARCH, and those from `f64` to `denormals` are 0 or 1.
struct Chip {
  /// Xe cores, or subslices.
  std::uint32_t cores = 1;
  /// The floats in one of a hardware thread's 128 registers.
  std::uint32_t lanes = 8;
  std::uint32_t cache_kib = 0;
  // The rest are abilities: a kernel runs on any device that has at least as much of each.
  std::uint32_t threads = 1024;
  std::uint32_t shared_bytes = 64 << 10;
  std::uint32_t f64 = 0;
  std::uint32_t f16 = 1;
  std::uint32_t subgroups = 1;
  std::uint32_t fma = 1;
  std::uint32_t denormals = 1;
  std::uint32_t argument_bytes = 2048;
  /// Along each axis.
  std::uint32_t groups = INT32_MAX;

  /// Takes a well-known chip's name, or a Target's arch. Throws if it is neither.
  static Chip parse(std::string_view arch);
  bool covers(const Chip& other) const;
};

tg_target target_of(const Chip& chip, const std::string& identity = "");

void describe(const tg_request* request, const tg_device_sink* devices);

}  // namespace tg::level_zero

// A Target from a device's limits and optional features, or from an ARCH that lists those.
#pragma once

#include <cstdint>
#include <vector>

#include "driver.hpp"
#include "tg/plugin.h"

namespace tg::vulkan {

struct Traits {
  VkPhysicalDeviceLimits limits{};
  /// Vulkan reports neither of these. They are a middling GPU's.
  std::uint32_t cores = 32;
  std::uint32_t registers = 128;
  std::uint64_t max_loop_iterations = 0;
  bool has_float16 = false;
  bool keeps_float16_denormals = false;
  bool has_float64 = false;
  std::uint32_t subgroup_size = 0;
  std::vector<tg_fragment> fragments;
};

/// Its `arch` lists the features as an ARCH would.
tg_target target_of(const Traits& traits);
bool keeps_float16_denormals(const tg_target& target);

/// The ABI's slot: a modest GPU with the features that ARCH lists.
void describe(const tg_request* request, const tg_device_sink* devices);

}  // namespace tg::vulkan

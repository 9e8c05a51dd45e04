// The adapters, and the Target of each.
#pragma once

#include <string>
#include <vector>

#include "driver.hpp"
#include "tg/plugin.h"

namespace tg::webgpu {

struct Found {
  /// It lives as long as the process.
  WGPUAdapter adapter = nullptr;
  std::string description;
  std::uint32_t rank = 0;
  /// WebGPU does not tell.
  std::uint64_t memory_bytes = 0;
  WGPULimits limits{};
  tg_target target{};
};

/// The best first. Throws if there is none.
std::vector<Found> find_devices(const tg_request& request);

}  // namespace tg::webgpu

// The devices of every installed driver, and their Targets.
#pragma once

#include <string>
#include <vector>

#include "driver.hpp"
#include "tg/plugin.h"

namespace tg::opencl {

struct Found {
  cl_device_id id = nullptr;
  std::string description;
  std::uint32_t rank = 0;
  std::uint64_t memory_bytes = 0;
  /// For clBuildProgram.
  std::string build_options;
  tg_target target{};
};

/// The best first. Throws with the reason and the remedy if there is none.
std::vector<Found> find_devices(const tg_request& request);

}  // namespace tg::opencl

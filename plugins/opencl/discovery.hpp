// The devices of every installed driver, and their Targets.
#pragma once

#include <string>
#include <vector>

#include "driver.hpp"
#include "tg/plugin.h"

namespace tg::opencl {

struct Found {
  cl_device_id id = nullptr;
  cl_platform_id platform = nullptr;
  std::string description;
  std::uint32_t rank = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t local_memory_bytes = 0;
  bool divides_exactly = false;
  /// The version of OpenCL C that has the device's subgroup functions, such as "CL3.0".
  std::string subgroup_language;
  tg_target target{};
};

/// The best first. Throws with the reason and the remedy if there is none.
std::vector<Found> find_devices(const tg_request& request);

}  // namespace tg::opencl

// The devices that HIP has, in its own order.
#pragma once

#include <string>
#include <vector>

#include "tg/plugin.h"

namespace tg::amd {

struct Found {
  int ordinal = 0;
  std::string description;
  std::uint32_t rank = 0;
  std::uint64_t memory_bytes = 0;
  std::uint32_t shared_bytes = 0;
  tg_target target{};
  /// Why the device does not open, if so. It is listed still, so that indices are HIP's.
  std::string obstacle;
};

/// Throws, with the reason and the remedy, if none would open.
std::vector<Found> find_devices(const tg_request& request);

}  // namespace tg::amd

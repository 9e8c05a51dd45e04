// What the lists of devices of several plugins have in common.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tg/sdk/entry.hpp"

namespace tg::sdk {

/// Returns the devices. Each has an `obstacle`, which is empty if it would open. If none would, it
/// throws the first.
template <typename Found>
std::vector<Found> with_one_that_opens(std::vector<Found> found) {
  if (std::ranges::none_of(found, [](const Found& each) { return each.obstacle.empty(); }))
    throw Failure(TG_NO_DEVICE, found.empty() ? "there is no device" : found.front().obstacle);
  return found;
}

/// The answer of a `describe` slot.
inline void describe_absent_gpu(const tg_device_sink& devices, const tg_target& target) {
  const tg_device_info info{sizeof info, TG_RANK_DISCRETE, "a GPU that ARCH describes", 0, &target};
  devices.add(devices.context, &info);
}

}  // namespace tg::sdk

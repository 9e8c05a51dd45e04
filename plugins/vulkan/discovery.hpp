// The devices of every installed driver, and their Targets.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "driver.hpp"
#include "tg/plugin.h"

namespace tg::vulkan {

struct Found {
  VkPhysicalDevice id = VK_NULL_HANDLE;
  std::string description;
  std::uint32_t rank = 0;
  /// Of the largest heap on the device.
  std::uint64_t memory_bytes = 0;
  std::uint32_t most_allocations = 0;
  std::uint32_t queue_family = 0;
  /// Zero where the queue has no timestamps.
  std::uint32_t timestamp_bits = 0;
  float nanoseconds_per_tick = 0;
  tg_target target{};
};

/// The best first. Throws with the reason and the remedy if there is none.
std::vector<Found> find_devices(const tg_request& request);

struct CloseDevice {
  void operator()(VkDevice device) const;
};
using LogicalDevice = std::unique_ptr<VkDevice_T, CloseDevice>;

/// With one queue, and the features that kernels use.
LogicalDevice open_logical_device(const Found& found);

}  // namespace tg::vulkan

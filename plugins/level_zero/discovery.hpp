// The GPUs of all drivers, in the loader's order.
#pragma once

#include <optional>

#include "driver.hpp"
#include "target.hpp"

namespace tg::level_zero {

struct Found {
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t device = nullptr;
  ze_device_properties_t properties{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                    .type = ZE_DEVICE_TYPE_GPU};
  /// The group of queues that can compute.
  std::uint32_t queue_group = 0;
  bool divides_exactly = false;
  std::string description;
  std::uint32_t rank = 0;
  std::uint64_t memory_bytes = 0;
  tg_target target{};
  /// Why the device does not open, if so. It is listed still, so that indices are the loader's.
  std::string obstacle;
};

/// Throws, with the reason and the remedy, if none would open.
std::vector<Found> find_devices(const tg_request& request);

/// The device whose own Target this is. There is none for an ARCH, or on another machine.
std::optional<Found> device_of(const tg_target& target);

}  // namespace tg::level_zero

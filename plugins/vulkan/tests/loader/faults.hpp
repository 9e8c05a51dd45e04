// A libvulkan.so.1 that passes calls on to the installed one, and changes answers on request.
#pragma once

#include <cstdint>

namespace tg::test {

struct VulkanFaults {
  /// A lost device may say so, or may call all of its work complete.
  bool reports_loss = false;
  bool hides_loss = false;
  bool loses_submissions = false;
  /// The device lists cooperative matrices, though it could run none.
  bool lists_matrices = false;
  /// Where not 0, these replace the driver's limits.
  std::uint64_t largest_allocation = 0, largest_buffer = 0;
  std::uint32_t most_allocations = 0;

  bool matrices_were_enabled = false;
  int recordings = 0;
};

[[gnu::visibility("default")]] VulkanFaults& vulkan_faults();

}  // namespace tg::test

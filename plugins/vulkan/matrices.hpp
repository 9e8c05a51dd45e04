// VK_KHR_cooperative_matrix. With headers that are too old for it, no device has it.
#pragma once

#include <vector>

#include "driver.hpp"
#include "tg/plugin.h"

namespace tg::vulkan {

/// The device's shapes with Float16 factors, for a subgroup of a compute shader.
std::vector<tg_fragment> fragments_of(VkPhysicalDevice device);

/// Names the extension in `info`, and returns the feature structure that ends its chain.
void* enable_matrices(VkDeviceCreateInfo& info);

}  // namespace tg::vulkan

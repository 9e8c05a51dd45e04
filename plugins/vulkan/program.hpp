#pragma once

#include <string_view>

#include "compiler.hpp"
#include "driver.hpp"

struct tg_program {
  tg::vulkan::Signature signature;
  tg::vulkan::Owned<VkDescriptorSetLayout, &tg::vulkan::Driver::vkDestroyDescriptorSetLayout>
      set_layout;
  tg::vulkan::Owned<VkPipelineLayout, &tg::vulkan::Driver::vkDestroyPipelineLayout> layout;
  tg::vulkan::Owned<VkPipeline, &tg::vulkan::Driver::vkDestroyPipeline> pipeline;
};

namespace tg::vulkan {

tg_program load_program(VkDevice device, std::string_view blob);

}  // namespace tg::vulkan

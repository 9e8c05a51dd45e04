// The Vulkan loader, opened at run time so that the plugin loads without it.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include <utility>

#include "tg/sdk/driver_library.hpp"

// clang-format off
#define TG_VULKAN_CALLS(X) \
  X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) \
  X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties) \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkCreateDevice) X(vkDestroyDevice) \
  X(vkEnumerateDeviceExtensionProperties) X(vkGetDeviceQueue) X(vkQueueSubmit) \
  X(vkAllocateMemory) X(vkFreeMemory) X(vkMapMemory) X(vkCreateBuffer) X(vkDestroyBuffer) \
  X(vkGetBufferMemoryRequirements) X(vkBindBufferMemory) \
  X(vkCreateShaderModule) X(vkDestroyShaderModule) X(vkCreateComputePipelines) X(vkDestroyPipeline) \
  X(vkCreatePipelineLayout) X(vkDestroyPipelineLayout) X(vkCreateDescriptorSetLayout) \
  X(vkDestroyDescriptorSetLayout) X(vkCreateDescriptorPool) X(vkDestroyDescriptorPool) \
  X(vkResetDescriptorPool) X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets) \
  X(vkCreateSemaphore) X(vkDestroySemaphore) X(vkWaitSemaphores) X(vkGetSemaphoreCounterValue) \
  X(vkCreateQueryPool) X(vkDestroyQueryPool) X(vkGetQueryPoolResults) \
  X(vkCreateCommandPool) X(vkDestroyCommandPool) X(vkResetCommandPool) X(vkAllocateCommandBuffers) \
  X(vkBeginCommandBuffer) X(vkEndCommandBuffer) X(vkCmdPipelineBarrier) X(vkCmdCopyBuffer) \
  X(vkCmdBindPipeline) X(vkCmdBindDescriptorSets) X(vkCmdPushConstants) X(vkCmdDispatch) \
  X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp)
// clang-format on

namespace tg::vulkan {

/// The process's one instance, which is never destroyed, and its functions.
struct Driver {
  VkInstance instance = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DECLARE(name) PFN_##name name = nullptr;
  TG_VULKAN_CALLS(TG_DECLARE)
#undef TG_DECLARE
};

/// Throws if there is no loader or driver, or in a child that was forked after they started.
const Driver& vk();

/// Throws a Failure that names the call and the code, unless that is VK_SUCCESS.
void check(VkResult code, const char* call);

/// An object of a device. `Destroy` is the member of Driver that destroys it.
template <typename Handle, auto Destroy>
class Owned {
 public:
  Owned() = default;
  /// `create` takes the device, `info`, an allocator and a place for the handle.
  template <typename Create, typename Info>
  Owned(VkDevice device, const char* call, Create create, const Info& info) : device_(device) {
    check(create(device, &info, nullptr, &handle_), call);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE && !sdk::is_forked_from_driver())
      (vk().*Destroy)(device_, handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
};

}  // namespace tg::vulkan

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "faults.hpp"

namespace tg::test {
namespace {

VulkanFaults faults;
VkInstance the_instance = VK_NULL_HANDLE;

PFN_vkVoidFunction installed(const char* name) {
  static const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(TG_INSTALLED_LOADER, RTLD_NOW | RTLD_LOCAL), "vkGetInstanceProcAddr"));
  return find(the_instance, name);
}
#define TG_INSTALLED(name) reinterpret_cast<PFN_##name>(installed(#name))

VkResult wait(VkDevice device, const VkSemaphoreWaitInfo* info, std::uint64_t timeout) {
  const VkResult code = TG_INSTALLED(vkWaitSemaphores)(device, info, timeout);
  return faults.reports_loss ? VK_ERROR_DEVICE_LOST : code;
}

VkResult read_counter(VkDevice device, VkSemaphore semaphore, std::uint64_t* value) {
  if (!faults.reports_loss && !faults.hides_loss)
    return TG_INSTALLED(vkGetSemaphoreCounterValue)(device, semaphore, value);
  // Nothing runs on a lost device.
  TG_INSTALLED(vkDeviceWaitIdle)(device);
  *value = UINT64_MAX;
  return faults.reports_loss ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
}

VkResult begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  ++faults.recordings;
  return TG_INSTALLED(vkBeginCommandBuffer)(commands, info);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  if (faults.loses_submissions) return VK_ERROR_DEVICE_LOST;
  return TG_INSTALLED(vkQueueSubmit)(queue, count, batches, fence);
}

void read_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  TG_INSTALLED(vkGetPhysicalDeviceProperties2)(device, all);
  const auto lower = [](auto& limit, auto fault) { limit = fault != 0 ? fault : limit; };
  lower(all->properties.limits.maxMemoryAllocationCount, faults.most_allocations);
  for (auto* link = static_cast<VkBaseOutStructure*>(all->pNext); link != nullptr;
       link = link->pNext) {
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) {
      lower(reinterpret_cast<VkPhysicalDeviceVulkan11Properties*>(link)->maxMemoryAllocationSize,
            faults.largest_allocation);
    } else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES) {
      lower(reinterpret_cast<VkPhysicalDeviceMaintenance4Properties*>(link)->maxBufferSize,
            faults.largest_buffer);
    }
  }
}

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name);

#ifdef VK_KHR_cooperative_matrix

VkResult list_extensions(VkPhysicalDevice device, const char* layer, std::uint32_t* count,
                         VkExtensionProperties* extensions) {
  if (!faults.lists_matrices)
    return TG_INSTALLED(vkEnumerateDeviceExtensionProperties)(device, layer, count, extensions);
  *count = 1;
  if (extensions != nullptr) *extensions = {"VK_KHR_cooperative_matrix"};
  return VK_SUCCESS;
}

VkResult list_matrices(VkPhysicalDevice /*device*/, std::uint32_t* count,
                       VkCooperativeMatrixPropertiesKHR* shapes) {
  const auto shape = [](VkComponentTypeKHR factors, VkComponentTypeKHR sums, VkScopeKHR scope) {
    return VkCooperativeMatrixPropertiesKHR{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR,
                                            nullptr,
                                            16,
                                            8,
                                            32,
                                            factors,
                                            factors,
                                            sums,
                                            sums,
                                            VK_FALSE,
                                            scope};
  };
  const std::array all{
      shape(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR, VK_SCOPE_SUBGROUP_KHR),
      shape(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT16_KHR, VK_SCOPE_WORKGROUP_KHR),
      shape(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR, VK_SCOPE_SUBGROUP_KHR)};
  *count = all.size();
  if (shapes != nullptr) std::ranges::copy(all, shapes);
  return VK_SUCCESS;
}

/// Notes what is asked for, and takes out what the installed driver lacks.
VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  VkDeviceCreateInfo plain = *info;
  if (faults.lists_matrices) plain.enabledExtensionCount = 0;
  for (auto* link = reinterpret_cast<VkBaseOutStructure*>(&plain); link->pNext != nullptr;
       link = link->pNext) {
    if (link->pNext->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)
      continue;
    faults.matrices_were_enabled = info->enabledExtensionCount == 1;
    link->pNext = nullptr;
    break;
  }
  return TG_INSTALLED(vkCreateDevice)(physical, &plain, allocator, device);
}

#endif

PFN_vkVoidFunction own_or(PFN_vkVoidFunction theirs, const char* name) {
  const auto erased = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  const std::map<std::string_view, PFN_vkVoidFunction> own{
      {"vkWaitSemaphores", erased(wait)},
      {"vkGetSemaphoreCounterValue", erased(read_counter)},
      {"vkGetPhysicalDeviceProperties2", erased(read_properties)},
      {"vkQueueSubmit", erased(submit)},
      {"vkGetDeviceProcAddr", erased(find_for_device)},
      {"vkBeginCommandBuffer", erased(begin)},
#ifdef VK_KHR_cooperative_matrix
      {"vkEnumerateDeviceExtensionProperties", erased(list_extensions)},
      {"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", erased(list_matrices)},
      {"vkCreateDevice", erased(create_device)},
#endif
  };
  return own.contains(name) ? own.at(name) : theirs;
}

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name) {
  return own_or(TG_INSTALLED(vkGetDeviceProcAddr)(device, name), name);
}

}  // namespace

VulkanFaults& vulkan_faults() { return faults; }

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] PFN_vkVoidFunction vkGetInstanceProcAddr(
    VkInstance instance, const char* name) {
  the_instance = instance;
  return own_or(installed(name), name);
}

}  // namespace tg::test

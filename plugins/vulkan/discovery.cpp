#include "discovery.hpp"

#include <algorithm>
#include <array>

#include "compiler.hpp"
#include "matrices.hpp"
#include "memory.hpp"
#include "target.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::vulkan {
namespace {

/// Lavapipe leaves an invocation's loops, with no error, after this many iterations in all.
constexpr std::uint64_t lavapipe_iterations = 65535;

/// The chain of feature structures. It points into itself.
struct Features {
  VkPhysicalDeviceVulkan13Features v13{.sType =
                                           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{.sType =
                                           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features v11{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &v12};
  VkPhysicalDeviceFeatures2 head{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                 .pNext = &v11};

  explicit Features(bool with_v13) { v12.pNext = with_v13 ? &v13 : nullptr; }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  std::array<std::pair<VkBool32*, const char*>, 6> required() {
    return {{{&head.features.shaderInt64, "shaderInt64"},
             {&head.features.shaderInt16, "shaderInt16"},
             {&v12.shaderInt8, "shaderInt8"},
             {&v11.storageBuffer16BitAccess, "storageBuffer16BitAccess"},
             {&v12.storageBuffer8BitAccess, "storageBuffer8BitAccess"},
             {&v12.timelineSemaphore, "timelineSemaphore"}}};
  }
};

bool are_all_true(auto... flags) { return ((flags == VK_TRUE) && ...); }

/// Zero unless every subgroup of a kernel can be made full, and can shuffle.
std::uint32_t subgroup_size_of(const VkPhysicalDeviceLimits& limits,
                               const VkPhysicalDeviceVulkan11Properties& subgroups,
                               const Features& features) {
  const bool is_usable =
      features.v13.computeFullSubgroups == VK_TRUE && subgroups.subgroupSize > 1 &&
      (subgroups.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (subgroups.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0 &&
      limits.maxComputeWorkGroupSize[0] >= limits.maxComputeWorkGroupInvocations;
  return is_usable ? subgroups.subgroupSize : 0;
}

void add_float_types(Traits& traits, const VkPhysicalDeviceVulkan12Properties& more,
                     const Features& features) {
  traits.has_float64 = are_all_true(features.head.features.shaderFloat64,
                                    more.shaderSignedZeroInfNanPreserveFloat64);
  // Left to itself, a conversion to Float16 may round towards zero.
  traits.has_float16 =
      are_all_true(features.v12.shaderFloat16, more.shaderSignedZeroInfNanPreserveFloat16,
                   more.shaderRoundingModeRTEFloat16, more.shaderRoundingModeRTEFloat32) &&
      (!traits.has_float64 || more.shaderRoundingModeRTEFloat64 == VK_TRUE);
  traits.keeps_float16_denormals =
      traits.has_float16 && more.shaderDenormPreserveFloat16 == VK_TRUE &&
      more.denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
}

/// A driver may bind a longer range than it can allocate, or make a buffer of.
std::uint64_t largest_block(VkPhysicalDevice device, std::uint32_t version,
                            const VkPhysicalDeviceVulkan11Properties& properties) {
  if (version < VK_API_VERSION_1_3) return properties.maxMemoryAllocationSize;
  VkPhysicalDeviceMaintenance4Properties buffers{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = &buffers};
  vk().vkGetPhysicalDeviceProperties2(device, &all);
  return std::min(properties.maxMemoryAllocationSize, buffers.maxBufferSize);
}

/// Fills in `found`, or returns why tg cannot use the device.
std::string examine(Found& found) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
  VkPhysicalDeviceVulkan12Properties more{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &more};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = &subgroups};
  const VkPhysicalDeviceProperties& properties = all.properties;
  vk().vkGetPhysicalDeviceProperties(found.id, &all.properties);
  found.description = properties.deviceName;
  if (properties.apiVersion < VK_API_VERSION_1_2) return "is older than Vulkan 1.2";
  vk().vkGetPhysicalDeviceProperties2(found.id, &all);
  if (more.shaderSignedZeroInfNanPreserveFloat32 == VK_FALSE) return "may lose NaN and infinity";
  Features features(properties.apiVersion >= VK_API_VERSION_1_3);
  vk().vkGetPhysicalDeviceFeatures2(found.id, &features.head);
  for (const auto& [present, name] : features.required()) {
    if (*present == VK_FALSE) return std::string("lacks ") + name;
  }

  std::uint32_t count = 0;
  vk().vkGetPhysicalDeviceQueueFamilyProperties(found.id, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk().vkGetPhysicalDeviceQueueFamilyProperties(found.id, &count, families.data());
  const auto family = std::ranges::find_if(
      families, [](const auto& each) { return (each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
  if (family == families.end()) return "has no compute queue";
  found.queue_family = static_cast<std::uint32_t>(family - families.begin());
  found.timestamp_bits = family->timestampValidBits;
  found.nanoseconds_per_tick = properties.limits.timestampPeriod;

  VkPhysicalDeviceMemoryProperties memory{};
  vk().vkGetPhysicalDeviceMemoryProperties(found.id, &memory);
  for (std::uint32_t i = 0; i < memory.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = memory.memoryHeaps[i];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      found.memory_bytes = std::max(found.memory_bytes, heap.size);
  }
  found.description += std::string(", ") + more.driverInfo;
  found.rank = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU            ? TG_RANK_EMULATED
               : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? TG_RANK_DISCRETE
                                                                               : TG_RANK_INTEGRATED;

  Traits traits{.limits = properties.limits,
                .subgroup_size = subgroup_size_of(properties.limits, subgroups, features)};
  traits.limits.maxStorageBufferRange = static_cast<std::uint32_t>(std::min<std::uint64_t>(
      properties.limits.maxStorageBufferRange,
      largest_block(found.id, properties.apiVersion, subgroups) / alignment * alignment));
  found.most_allocations = properties.limits.maxMemoryAllocationCount;
  if (found.rank == TG_RANK_EMULATED) {
    traits.cores = 4;
    traits.registers = 32;
  }
  if (more.driverID == VK_DRIVER_ID_MESA_LLVMPIPE) traits.max_loop_iterations = lavapipe_iterations;
  add_float_types(traits, more, features);
  if (compiles_matrices() && traits.has_float16 && traits.subgroup_size > 0)
    traits.fragments = fragments_of(found.id);
  found.target = target_of(traits);
  return "";
}

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  sdk::require_renderer(request, renderer);
  if (*request.arch != '\0')
    throw sdk::Failure(TG_INVALID_ARGUMENT,
                       "VULKAN takes an ARCH only to compile without a device");
  std::uint32_t count = 0;
  if (vk().vkEnumeratePhysicalDevices(vk().instance, &count, nullptr) != VK_SUCCESS) count = 0;
  std::vector<VkPhysicalDevice> devices(count);
  if (count > 0)
    check(vk().vkEnumeratePhysicalDevices(vk().instance, &count, devices.data()),
          "vkEnumeratePhysicalDevices");
  devices.resize(count);  // A layer may hide some on the second call.
  std::vector<Found> usable;
  std::string reasons;
  for (VkPhysicalDevice device : devices) {
    Found found{.id = device};
    if (const std::string reason = examine(found); reason.empty()) {
      usable.push_back(std::move(found));
    } else {
      reasons += found.description + " " + reason + "; ";
    }
  }
  if (usable.empty()) {
    throw sdk::Failure(
        TG_NO_DEVICE,
        (reasons.empty() ? "no Vulkan driver has a device; " : reasons) +
            "install your GPU's newest driver, or mesa-vulkan-drivers to run on the CPU");
  }
  std::ranges::stable_sort(usable, std::greater(), &Found::rank);
  return usable;
}

void CloseDevice::operator()(VkDevice device) const {
  if (!sdk::is_forked_from_driver()) vk().vkDestroyDevice(device, nullptr);
}

LogicalDevice open_logical_device(const Found& found) {
  const tg_target& target = found.target;
  Features features(target.subgroup_size > 0);
  for (const auto& [wanted, name] : features.required()) *wanted = VK_TRUE;
  features.v13.computeFullSubgroups = VK_TRUE;
  features.v12.shaderFloat16 = sdk::has_dtype(target, TG_F16) ? VK_TRUE : VK_FALSE;
  features.head.features.shaderFloat64 = sdk::has_dtype(target, TG_F64) ? VK_TRUE : VK_FALSE;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = found.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = &features.head,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue};
  if (target.fragment_count > 0) {
    // Vulkan 1.3 has it on every device.
    features.v12.vulkanMemoryModel = VK_TRUE;
    features.v13.pNext = enable_matrices(info);
  }
  VkDevice device = VK_NULL_HANDLE;
  check(vk().vkCreateDevice(found.id, &info, nullptr, &device), "vkCreateDevice");
  return LogicalDevice(device);
}

}  // namespace tg::vulkan

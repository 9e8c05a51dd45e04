#include "discovery.hpp"

#include <algorithm>
#include <array>

#include "compiler.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::vulkan {
namespace {

/// Lavapipe leaves an invocation's loops, with no error, after this many iterations in all.
constexpr std::uint64_t lavapipe_iterations = 65535;
/// Vulkan does not report a device's cores. This is a middling GPU's number.
constexpr std::uint32_t assumed_cores = 32;

/// The chain of feature structures. It points into itself.
struct Features {
  VkPhysicalDeviceVulkan12Features v12{.sType =
                                           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features v11{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &v12};
  VkPhysicalDeviceFeatures2 head{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                 .pNext = &v11};

  Features() = default;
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

tg_target target_of(const VkPhysicalDeviceProperties& properties,
                    const VkPhysicalDeviceVulkan12Properties& more, bool has_doubles) {
  const VkPhysicalDeviceLimits& limits = properties.limits;
  const bool is_cpu = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  tg_target target{
      .size = sizeof(tg_target),
      .flags = TG_TARGET_FLUSHES_DENORMALS,
      .index_bits = 32,
      .cores = is_cpu ? 4 : assumed_cores,
      .vector_bytes = 16,
      .vector_registers = 128,
      .max_group_invocations = limits.maxComputeWorkGroupInvocations,
      // One is kept for scalars that do not fit in the push constants.
      .max_bindings = std::min({limits.maxPerStageDescriptorStorageBuffers,
                                limits.maxDescriptorSetStorageBuffers, 65U}) -
                      1,
      .binding_alignment = static_cast<std::uint32_t>(
          std::max<VkDeviceSize>(limits.minStorageBufferOffsetAlignment, 8)),
      .max_binding_bytes = limits.maxStorageBufferRange,
      // The rest is for the gaps that align one array after another.
      .shared_bytes = limits.maxComputeSharedMemorySize - 512,
      .max_private_bytes = 4 << 10,
      .max_loop_iterations = more.driverID == VK_DRIVER_ID_MESA_LLVMPIPE ? lavapipe_iterations : 0};
  for (int axis = 0; axis < 3; ++axis) {
    target.max_group_size[axis] = limits.maxComputeWorkGroupSize[axis];
    target.max_grid[axis] =
        std::min<std::uint32_t>(limits.maxComputeWorkGroupCount[axis], INT32_MAX);
  }
  sdk::declare_abilities(target, dialect());
  if (!has_doubles) target.dtypes &= ~sdk::dtype_set(TG_F64);
  sdk::name_target(target, renderer, "");
  return target;
}

/// Fills in `found`, or returns why tg cannot use the device.
std::string examine(Found& found) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
  VkPhysicalDeviceVulkan12Properties more{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = &more};
  const VkPhysicalDeviceProperties& properties = all.properties;
  vk().vkGetPhysicalDeviceProperties(found.id, &all.properties);
  found.description = properties.deviceName;
  if (properties.apiVersion < VK_API_VERSION_1_2) return "is older than Vulkan 1.2";
  vk().vkGetPhysicalDeviceProperties2(found.id, &all);
  if (more.shaderSignedZeroInfNanPreserveFloat32 == VK_FALSE) return "may lose NaN and infinity";
  Features features;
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
  found.target = target_of(properties, more,
                           features.head.features.shaderFloat64 == VK_TRUE &&
                               more.shaderSignedZeroInfNanPreserveFloat64 == VK_TRUE);
  return "";
}

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  sdk::require_renderer(request, renderer);
  if (*request.arch != '\0')
    throw sdk::Failure(TG_INVALID_ARGUMENT,
                       "VULKAN takes no ARCH: its driver compiles for the device");
  std::uint32_t count = 0;
  if (vk().vkEnumeratePhysicalDevices(vk().instance, &count, nullptr) != VK_SUCCESS) count = 0;
  std::vector<VkPhysicalDevice> devices(count);
  if (count > 0)
    check(vk().vkEnumeratePhysicalDevices(vk().instance, &count, devices.data()),
          "vkEnumeratePhysicalDevices");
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
  if (!is_forked_child()) vk().vkDestroyDevice(device, nullptr);
}

LogicalDevice open_logical_device(const Found& found) {
  Features features;
  for (const auto& [wanted, name] : features.required()) *wanted = VK_TRUE;
  features.head.features.shaderFloat64 = sdk::has_dtype(found.target, TG_F64) ? VK_TRUE : VK_FALSE;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = found.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.head,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue};
  VkDevice device = VK_NULL_HANDLE;
  check(vk().vkCreateDevice(found.id, &info, nullptr, &device), "vkCreateDevice");
  return LogicalDevice(device);
}

}  // namespace tg::vulkan

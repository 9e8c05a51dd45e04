#include "matrices.hpp"

#include <algorithm>
#include <string_view>

namespace tg::vulkan {

#ifdef VK_KHR_cooperative_matrix

namespace {

constexpr const char* matrix_extension = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;

bool has_matrices(VkPhysicalDevice device) {
  std::uint32_t count = 0;
  const auto list = [&](VkExtensionProperties* extensions) {
    check(vk().vkEnumerateDeviceExtensionProperties(device, nullptr, &count, extensions),
          "vkEnumerateDeviceExtensionProperties");
  };
  list(nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  list(extensions.data());
  // With the extension, the feature is required, and so is its use in compute shaders.
  return std::ranges::any_of(extensions, [](const VkExtensionProperties& extension) {
    return std::string_view(extension.extensionName) == matrix_extension;
  });
}

}  // namespace

std::vector<tg_fragment> fragments_of(VkPhysicalDevice device) {
  constexpr const char* call = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
  if (!has_matrices(device)) return {};
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vk().vkGetInstanceProcAddr(vk().instance, call));
  if (list == nullptr) return {};
  std::uint32_t count = 0;
  check(list(device, &count, nullptr), call);
  // NOLINTBEGIN(bugprone-invalid-enum-default-initialization): the driver fills them in
  std::vector<VkCooperativeMatrixPropertiesKHR> shapes(
      count, {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  // NOLINTEND(bugprone-invalid-enum-default-initialization)
  check(list(device, &count, shapes.data()), call);

  std::vector<tg_fragment> fragments;
  for (const VkCooperativeMatrixPropertiesKHR& shape : shapes) {
    const bool is_wide = shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR;
    if (shape.scope == VK_SCOPE_SUBGROUP_KHR && shape.saturatingAccumulation == VK_FALSE &&
        shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == shape.AType &&
        (is_wide || shape.CType == shape.AType) && shape.ResultType == shape.CType) {
      fragments.push_back({static_cast<std::uint16_t>(shape.MSize),
                           static_cast<std::uint16_t>(shape.NSize),
                           static_cast<std::uint16_t>(shape.KSize), TG_F16,
                           is_wide ? std::uint8_t{TG_F32} : std::uint8_t{TG_F16}});
    }
  }
  return fragments;
}

void* enable_matrices(VkDeviceCreateInfo& info) {
  static VkPhysicalDeviceCooperativeMatrixFeaturesKHR feature{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
      .cooperativeMatrix = VK_TRUE};
  info.enabledExtensionCount = 1;
  info.ppEnabledExtensionNames = &matrix_extension;
  return &feature;
}

#else

std::vector<tg_fragment> fragments_of(VkPhysicalDevice /*device*/) { return {}; }
void* enable_matrices(VkDeviceCreateInfo& /*info*/) { return nullptr; }

#endif

}  // namespace tg::vulkan

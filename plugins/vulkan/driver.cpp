#include "driver.hpp"

#include <string>

#include "tg/sdk/entry.hpp"

namespace tg::vulkan {
namespace {

Driver start_driver() {
  Driver driver;
  sdk::DriverLibrary("libvulkan.so.1",
                     "install the Vulkan loader (libvulkan1 on Debian) and a driver")
      .find(driver.vkGetInstanceProcAddr, "vkGetInstanceProcAddr");
  const auto find = [&](const char* name) {
    if (const auto address = driver.vkGetInstanceProcAddr(driver.instance, name)) return address;
    throw sdk::Failure(TG_NO_DEVICE, std::string("the Vulkan loader lacks ") + name +
                                         "; install one for Vulkan 1.2 or later");
  };
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "tg",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  const VkResult code = reinterpret_cast<PFN_vkCreateInstance>(find("vkCreateInstance"))(
      &info, nullptr, &driver.instance);
  if (code != VK_SUCCESS) {
    throw sdk::Failure(TG_NO_DEVICE,
                       "no Vulkan driver started (error " + std::to_string(code) +
                           "); install your GPU's, or mesa-vulkan-drivers to run on the CPU");
  }
#define TG_FIND(name) driver.name = reinterpret_cast<PFN_##name>(find(#name));
  TG_VULKAN_CALLS(TG_FIND)
#undef TG_FIND
  return driver;
}

}  // namespace

const Driver& vk() {
  sdk::require_no_fork("Vulkan");
  static const Driver driver = start_driver();
  return driver;
}

void check(VkResult code, const char* call) {
  const auto refuse = [&](tg_status status, const char* cause) {
    throw sdk::Failure(
        status, std::string(call) + " failed with Vulkan error " + std::to_string(code) + cause);
  };
  switch (code) {
    case VK_SUCCESS: return;
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return refuse(TG_OUT_OF_MEMORY, ": the device is out of memory");
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return refuse(TG_OUT_OF_MEMORY, ": the host is out of memory");
    case VK_ERROR_TOO_MANY_OBJECTS:
    case VK_ERROR_MEMORY_MAP_FAILED:
      return refuse(TG_OUT_OF_MEMORY, ": the driver has no more allocations or addresses");
    case VK_ERROR_DEVICE_LOST: return refuse(TG_DEVICE_LOST, "");
    default: return refuse(TG_ERROR, "");
  }
}

}  // namespace tg::vulkan

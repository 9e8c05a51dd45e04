#include "driver.hpp"

#include <string>

#include "tg/sdk/entry.hpp"

namespace tg::webgpu {
namespace {

constexpr const char* library_remedy =
    "install wgpu-native 27 (conda-forge has it), and add its folder to LD_LIBRARY_PATH";

[[noreturn]] void refuse_library(const std::string& cause) {
  throw sdk::Failure(TG_NO_DEVICE, cause + "; " + library_remedy);
}

Driver start_driver() {
  const sdk::DriverLibrary library("libwgpu_native.so", library_remedy);
  decltype(&wgpuGetVersion) version = nullptr;
  library.find(version, "wgpuGetVersion");
  // Its structs change from one major version to the next. A build may leave the version at 0.
  const std::uint32_t major = version() >> 24;
  if (major != 0 && major != 27)
    refuse_library("libwgpu_native.so has version " + std::to_string(major));
  Driver driver;
#define TG_FIND(name) library.find(driver.name, #name);
  TG_WEBGPU_CALLS(TG_FIND)
#undef TG_FIND
  // Its OpenGL backend would start a window system's libraries.
  const WGPUInstanceExtras extras{
      .chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
      .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  driver.instance = driver.wgpuCreateInstance(&descriptor);
  if (driver.instance == nullptr) refuse_library("wgpuCreateInstance failed");
  return driver;
}

}  // namespace

const Driver& gpu() {
  sdk::require_no_fork("WebGPU");
  static const Driver driver = start_driver();
  return driver;
}

}  // namespace tg::webgpu

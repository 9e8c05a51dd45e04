#include "driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <string>

#include "tg/sdk/entry.hpp"

namespace tg::webgpu {
namespace {

std::atomic<bool> was_forked = false;

[[noreturn]] void refuse_library(const std::string& cause) {
  throw sdk::Failure(TG_NO_DEVICE, cause +
                                       "; install wgpu-native 27 (conda-forge has it), and add its "
                                       "folder to LD_LIBRARY_PATH");
}

Driver start_driver() {
  void* library = dlopen("libwgpu_native.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) refuse_library(dlerror());
  const auto find = [&](const char* name) {
    void* address = dlsym(library, name);
    if (address == nullptr) refuse_library(std::string("libwgpu_native.so lacks ") + name);
    return address;
  };
  // Its structs change from one major version to the next. A build may leave the version at 0.
  const std::uint32_t major =
      reinterpret_cast<decltype(&wgpuGetVersion)>(find("wgpuGetVersion"))() >> 24;
  if (major != 0 && major != 27)
    refuse_library("libwgpu_native.so has version " + std::to_string(major));
  Driver driver;
#define TG_FIND(name) driver.name = reinterpret_cast<decltype(driver.name)>(find(#name));
  TG_WEBGPU_CALLS(TG_FIND)
#undef TG_FIND
  // Its OpenGL backend would start a window system's libraries.
  const WGPUInstanceExtras extras{
      .chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
      .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  driver.instance = driver.wgpuCreateInstance(&descriptor);
  if (driver.instance == nullptr) refuse_library("wgpuCreateInstance failed");
  pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
  return driver;
}

}  // namespace

bool is_forked_child() { return was_forked; }

const Driver& gpu() {
  if (was_forked) {
    throw sdk::Failure(
        TG_DEVICE_LOST,
        "WebGPU was started before this process was forked; fork first, or start a new program");
  }
  static const Driver driver = start_driver();
  return driver;
}

}  // namespace tg::webgpu

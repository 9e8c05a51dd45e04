// WEBGPU: any adapter that wgpu-native finds.
#include "compiler.hpp"
#include "device.hpp"
#include "tg/sdk/device_table.hpp"

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace tg::webgpu;
  static constexpr tg_compiler_api compiler{.size = sizeof compiler,
                                            .compile = tg::sdk::guarded<compile>};
  static const tg_plugin plugin =
      tg::sdk::DeviceTable<Device, find_devices>::plugin("WEBGPU", "WGPU", TG_VERSION, compiler);
  return &plugin;
}

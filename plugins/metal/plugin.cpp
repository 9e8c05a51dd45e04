// METAL: Apple's GPUs, through the Objective-C runtime.
#include "compiler.hpp"
#include "device.hpp"
#include "tg/sdk/device_table.hpp"

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace tg::metal;
  static constexpr tg_compiler_api compiler{.size = sizeof compiler,
                                            .compile = tg::sdk::guarded<compile>,
                                            .compile_source = tg::sdk::guarded<compile_source>};
  using Table = tg::sdk::DeviceTable<Device, find_devices, describe>;
  static const tg_plugin plugin = Table::plugin("METAL", "MPS", TG_VERSION, compiler);
  return &plugin;
}

// LEVEL_ZERO: Intel's GPUs.
#include "compiler.hpp"
#include "device.hpp"
#include "target.hpp"
#include "tg/sdk/device_table.hpp"

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace tg::level_zero;
  static constexpr tg_compiler_api compiler{.size = sizeof compiler,
                                            .compile = tg::sdk::guarded<compile>};
  static const tg_plugin plugin = tg::sdk::DeviceTable<Device, find_devices, describe>::plugin(
      "LEVEL_ZERO", "ZE", TG_VERSION, compiler);
  return &plugin;
}

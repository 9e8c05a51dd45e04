// ASCEND: Huawei's NPUs, through AscendCL and Ascend C.
#include "compiler.hpp"
#include "device.hpp"
#include "tg/sdk/device_table.hpp"

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace tg::ascend;
  using tg::sdk::guarded;
  static constexpr tg_compiler_api compiler{sizeof compiler, guarded<compile>, guarded<claim>,
                                            guarded<compile_source>};
  static const tg_plugin plugin = tg::sdk::DeviceTable<Device, find_devices, describe>::plugin(
      "ASCEND", "NPU", TG_VERSION, compiler);
  return &plugin;
}

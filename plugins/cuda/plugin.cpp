// CUDA: NVIDIA's GPUs, through the Driver API.
#include "device.hpp"
#include "target.hpp"
#include "tg/sdk/device_table.hpp"

namespace tg::cuda {
namespace {

const Device& device_of(tg_device* device) { return *reinterpret_cast<Device*>(device); }

void import_slot(tg_device* device, const tg_native_memory* memory, tg_buffer** buffer) {
  *buffer = device_of(device).import_memory(*memory);
}

void export_slot(tg_device* /*device*/, tg_buffer* buffer, tg_native_memory* memory) {
  Device::export_memory(*buffer, *memory);
}

void info_slot(tg_device* device, std::uint64_t* free_bytes, std::uint64_t* total_bytes) {
  const auto bytes = device_of(device).memory_info();
  *free_bytes = bytes[0];
  *total_bytes = bytes[1];
}

tg_plugin make_plugin() {
  static constexpr tg_compiler_api compiler{.size = sizeof compiler,
                                            .compile = sdk::guarded<compile>};
  tg_plugin plugin =
      sdk::DeviceTable<Device, find_devices, describe>::plugin("CUDA", "NV", TG_VERSION, compiler);
  static tg_allocator_api allocator = *plugin.allocator;
  allocator.import_memory = sdk::guarded<import_slot>;
  allocator.export_memory = sdk::guarded<export_slot>;
  allocator.memory_info = sdk::guarded<info_slot>;
  plugin.allocator = &allocator;
  return plugin;
}

}  // namespace
}  // namespace tg::cuda

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  static const tg_plugin plugin = tg::cuda::make_plugin();
  return &plugin;
}

// A plugin on the SDK, which loads and then finds no device.
#include <tg/sdk/entry.hpp>
#include <tg/sdk/host_device.hpp>

namespace {

template <typename... Args>
void refuse(Args... /*args*/) {
  throw tg::sdk::Failure(TG_NO_DEVICE, "IN_CPP has no chip here");
}

constexpr tg_device_api device{
    sizeof device, tg::sdk::guarded<refuse<const tg_request*, const tg_device_sink*>>,
    tg::sdk::guarded<refuse<const tg_request*, std::uint32_t, tg_device**>>,
    tg::sdk::close_host_device};
constexpr tg_compiler_api compiler{
    sizeof compiler,
    tg::sdk::guarded<refuse<const tg_target*, const tg_kernel*, const tg_compile_output*>>};

}  // namespace

const tg_plugin* tg_plugin_entry(std::uint32_t /*abi_major*/, std::uint32_t /*abi_minor*/) {
  static const tg_plugin plugin{.size = sizeof plugin,
                                .abi_major = TG_ABI_MAJOR,
                                .abi_minor = TG_ABI_MINOR,
                                .name = "IN_CPP",
                                .build_id = tg::sdk::build_id(),
                                .device = &device,
                                .allocator = &tg::sdk::host_allocator,
                                .compiler = &compiler,
                                .launcher = &tg::sdk::host_launcher};
  return &plugin;
}

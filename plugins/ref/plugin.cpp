// REF: the interpreter that defines each opcode. Its blob is the kernel itself.
#include "interpreter.hpp"
#include "target.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::ref {
namespace {

class Device : public sdk::HostDevice {
  std::unique_ptr<sdk::HostProgram> load(std::string_view blob) override {
    const bool fused = (sdk::take<std::uint32_t>(blob) & TG_TARGET_FMA) != 0;
    return std::make_unique<Interpreter>(sdk::take_kernel(blob), fused);
  }

  void initialize(std::span<std::byte> bytes) override { poison(bytes); }
};

void describe(const tg_request* request, const tg_device_sink* devices) {
  const tg_target target = make_target(*request);
  const tg_device_info info{sizeof info, TG_RANK_INTERPRETER, "the reference interpreter",
                            sdk::HostMemory::capacity(), &target};
  devices->add(devices->context, &info);
}

void open(const tg_request* request, std::uint32_t index, tg_device** device) {
  sdk::require_first_device(index);
  make_target(*request);  // refuses a wrong ARCH
  *device = sdk::to_handle(std::make_unique<Device>());
}

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  std::string blob;
  sdk::append_bytes(blob, target->flags);
  sdk::append_kernel(blob, *kernel);
  sdk::write(output->blob, blob);
  if (output->source != nullptr) sdk::write(output->source, sdk::to_text(*kernel));
}

constexpr tg_device_api device_api{.size = sizeof(tg_device_api),
                                   .enumerate = sdk::guarded<describe>,
                                   .open = sdk::guarded<open>,
                                   .close = sdk::close_host_device,
                                   .describe = sdk::guarded<describe>};
constexpr tg_compiler_api compiler_api{.size = sizeof(tg_compiler_api),
                                       .compile = sdk::guarded<compile>};

}  // namespace
}  // namespace tg::ref

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  static const tg_plugin plugin =
      tg::sdk::host_plugin("REF", TG_VERSION, tg::ref::device_api, tg::ref::compiler_api);
  return &plugin;
}

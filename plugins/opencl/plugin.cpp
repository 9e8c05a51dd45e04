// OPENCL: any device with an OpenCL 1.2 driver.
#include "device.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::opencl {
namespace {

Device& unwrap(tg_device* device) { return *reinterpret_cast<Device*>(device); }

void enumerate(const tg_request* request, const tg_device_sink* devices) {
  for (const Found& found : find_devices(*request)) {
    const tg_device_info info{sizeof info, found.rank, found.description.c_str(),
                              found.memory_bytes, &found.target};
    devices->add(devices->context, &info);
  }
}

void open_device(const tg_request* request, std::uint32_t index, tg_device** device) {
  std::vector<Found> found = find_devices(*request);
  if (index >= found.size())
    throw sdk::Failure(TG_INVALID_ARGUMENT, "there is no OpenCL device " + std::to_string(index));
  *device = reinterpret_cast<tg_device*>(new Device(std::move(found[index])));
}

void allocate(tg_device* device, std::uint64_t bytes, tg_buffer** buffer) {
  *buffer = unwrap(device).allocate(bytes);
}

void load(tg_device* device, const void* blob, std::uint64_t bytes, tg_program** program) {
  *program = unwrap(device).load({static_cast<const char*>(blob), bytes});
}

void submit(tg_device* device, const tg_command* commands, std::uint32_t count, std::uint32_t flags,
            tg_ticket* ticket) {
  *ticket = unwrap(device).submit(commands, count, (flags & TG_SUBMIT_TIMED) != 0);
}

tg_status wait_for(tg_device* device, tg_ticket ticket, std::uint64_t timeout_ns,
                   const tg_sink* error) noexcept try {
  return unwrap(device).wait(ticket, timeout_ns) ? TG_OK : TG_TIMEOUT;
} catch (...) {
  return sdk::report_exception(error);
}

void elapsed(tg_device* device, tg_ticket /*ticket*/, std::uint64_t* nanoseconds) {
  *nanoseconds = unwrap(device).elapsed_nanoseconds();
}

constexpr tg_device_api device_api{.size = sizeof(tg_device_api),
                                   .enumerate = sdk::guarded<enumerate>,
                                   .open = sdk::guarded<open_device>,
                                   .close = [](tg_device* device) { delete &unwrap(device); }};
constexpr tg_allocator_api allocator_api{
    .size = sizeof(tg_allocator_api),
    .alloc = sdk::guarded<allocate>,
    .free = [](tg_device* device, tg_buffer* buffer) { unwrap(device).free(buffer); }};
constexpr tg_compiler_api compiler_api{.size = sizeof(tg_compiler_api),
                                       .compile = sdk::guarded<compile>};
constexpr tg_launcher_api launcher_api{
    .size = sizeof(tg_launcher_api),
    .load = sdk::guarded<load>,
    .unload = [](tg_device*, tg_program* program) { delete program; },
    .submit = sdk::guarded<submit>,
    .wait = wait_for,
    .elapsed = sdk::guarded<elapsed>};

}  // namespace
}  // namespace tg::opencl

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace tg;
  static const tg_plugin plugin{.size = sizeof(tg_plugin),
                                .abi_major = TG_ABI_MAJOR,
                                .abi_minor = TG_ABI_MINOR,
                                .name = "OPENCL",
                                .aliases = "CL,QCOM",
                                .version = TG_VERSION,
                                .build_id = sdk::build_id(),
                                .device = &opencl::device_api,
                                .allocator = &opencl::allocator_api,
                                .compiler = &opencl::compiler_api,
                                .launcher = &opencl::launcher_api};
  return &plugin;
}

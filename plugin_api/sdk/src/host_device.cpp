#include "tg/sdk/host_device.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "tg/sdk/entry.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::sdk {
namespace {

constexpr std::int32_t dlpack_cpu = 1;

HostDevice* own(tg_device* device) { return reinterpret_cast<HostDevice*>(device); }
HostBuffer* own(tg_buffer* buffer) { return reinterpret_cast<HostBuffer*>(buffer); }
HostProgram* own(tg_program* program) { return reinterpret_cast<HostProgram*>(program); }

void allocate(tg_device* device, std::uint64_t bytes, tg_buffer** buffer) {
  HostMemory memory(bytes);
  const std::span contents(memory.data(), bytes);
  own(device)->initialize(contents);
  *buffer = reinterpret_cast<tg_buffer*>(new HostBuffer{contents, std::move(memory)});
}

void import_memory(tg_device* /*device*/, const tg_native_memory* memory, tg_buffer** buffer) {
  if (memory->dlpack_device_type != dlpack_cpu) {
    throw Failure(TG_DECLINED, "only host memory can be imported");
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI carries addresses as integers
  auto* start = reinterpret_cast<std::byte*>(memory->handle) + memory->offset;
  *buffer = reinterpret_cast<tg_buffer*>(new HostBuffer{{start, memory->bytes}, {}});
}

void export_memory(tg_device* /*device*/, tg_buffer* buffer, tg_native_memory* memory) {
  memory->dlpack_device_type = dlpack_cpu;
  memory->handle = reinterpret_cast<std::uintptr_t>(own(buffer)->bytes.data());
  memory->offset = 0;
  memory->bytes = own(buffer)->bytes.size();
}

void memory_info(tg_device* /*device*/, std::uint64_t* free_bytes, std::uint64_t* total_bytes) {
  *total_bytes = HostMemory::capacity();
  *free_bytes = *total_bytes - std::min(HostMemory::in_use(), *total_bytes);
}

void load(tg_device* device, const void* blob, std::uint64_t bytes, tg_program** program) {
  auto loaded = own(device)->load({static_cast<const char*>(blob), bytes});
  *program = reinterpret_cast<tg_program*>(loaded.release());
}

void submit(tg_device* device, const tg_command* commands, std::uint32_t count, std::uint32_t flags,
            tg_ticket* ticket) {
  *ticket = own(device)->submit(commands, count, (flags & TG_SUBMIT_TIMED) != 0);
}

void wait(tg_device* /*device*/, tg_ticket /*ticket*/, std::uint64_t /*timeout_ns*/) {}

void elapsed(tg_device* device, tg_ticket /*ticket*/, std::uint64_t* nanoseconds) {
  *nanoseconds = own(device)->elapsed_nanoseconds();
}

void run(const tg_command& command) {
  if (command.kind == TG_COMMAND_DISPATCH) return own(command.program)->run(command);
  const std::span<std::byte> bytes = bytes_of(command.bindings[0]);
  if (bytes.empty()) return;
  if (command.kind == TG_COMMAND_UPLOAD) {
    std::memcpy(bytes.data(), command.host, bytes.size());
  } else if (command.kind == TG_COMMAND_DOWNLOAD) {
    std::memcpy(command.host, bytes.data(), bytes.size());
  } else if (command.kind == TG_COMMAND_COPY && command.bindings[1].bytes == bytes.size()) {
    std::memcpy(bytes_of(command.bindings[1]).data(), bytes.data(), bytes.size());
  } else {
    throw Failure(TG_INVALID_ARGUMENT, "a command is unknown, or copies between unequal sizes");
  }
}

}  // namespace

std::span<std::byte> bytes_of(const tg_binding& binding) {
  if (binding.bytes == 0) return {};
  const std::span<std::byte> whole = own(binding.buffer)->bytes;
  require_inside(binding, whole.size());
  return whole.subspan(binding.offset, binding.bytes);
}

void require_arguments(const tg_command& dispatch, std::size_t bindings, std::size_t scalars) {
  if (dispatch.binding_count >= bindings && dispatch.scalar_count >= scalars) return;
  throw Failure(TG_INVALID_ARGUMENT, "a dispatch has fewer bindings or scalars than its kernel");
}

tg_ticket HostDevice::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = timed ? Clock::now() : Clock::time_point{};
  for (std::uint32_t position = 0; position < count; ++position)
    run(nth_command(commands, position));
  if (timed) elapsed_nanoseconds_ = std::chrono::nanoseconds(Clock::now() - start).count();
  return ++latest_ticket_;
}

void require_first_device(std::uint32_t index) {
  if (index == 0) return;
  throw Failure(TG_INVALID_ARGUMENT,
                "there is no device " + std::to_string(index) + ", only device 0");
}

tg_device* to_handle(std::unique_ptr<HostDevice> device) {
  return reinterpret_cast<tg_device*>(device.release());
}

void close_host_device(tg_device* device) { delete own(device); }

constinit const tg_allocator_api host_allocator{
    .size = sizeof(tg_allocator_api),
    .alloc = guarded<allocate>,
    .free = [](tg_device*, tg_buffer* buffer) { delete own(buffer); },
    .host_pointer = [](tg_device*, tg_buffer* buffer) -> void* {
      return own(buffer)->bytes.data();
    },
    .import_memory = guarded<import_memory>,
    .export_memory = guarded<export_memory>,
    .memory_info = guarded<memory_info>};

constinit const tg_launcher_api host_launcher{
    .size = sizeof(tg_launcher_api),
    .load = guarded<load>,
    .unload = [](tg_device*, tg_program* program) { delete own(program); },
    .submit = guarded<submit>,
    .wait = guarded<wait>,
    .elapsed = guarded<elapsed>};

tg_plugin host_plugin(const char* name, const char* version, const tg_device_api& device,
                      const tg_compiler_api& compiler) {
  return {.size = sizeof(tg_plugin),
          .abi_major = TG_ABI_MAJOR,
          .abi_minor = TG_ABI_MINOR,
          .name = name,
          .aliases = "",
          .version = version,
          .build_id = build_id(),
          .device = &device,
          .allocator = &host_allocator,
          .compiler = &compiler,
          .launcher = &host_launcher};
}

}  // namespace tg::sdk

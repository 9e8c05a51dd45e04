// The C table of a plugin whose device is a C++ class with a queue of its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tg/sdk/entry.hpp"

namespace tg::sdk {

/// `Find(request)` lists the devices, each with a `description`, `rank`, `memory_bytes` and
/// `target`. A Device is made from one of them, and has the members that are called below. They
/// throw to fail. Those for optional slots may be missing, as may `Describe`, which is the ABI's
/// slot but throws.
template <typename Device, auto Find, auto Describe = nullptr>
class DeviceTable {
 public:
  /// It points to its arguments. The compiler's table is the plugin's own.
  static tg_plugin plugin(const char* name, const char* aliases, const char* version,
                          const tg_compiler_api& compiler) {
    static constexpr tg_device_api device{.size = sizeof device,
                                          .enumerate = guarded<enumerate>,
                                          .open = guarded<open>,
                                          .close = close,
                                          .describe = describe_slot()};
    static constexpr tg_allocator_api allocator = allocator_slots();
    static constexpr tg_launcher_api launcher = launcher_slots();
    return {.size = sizeof(tg_plugin),
            .abi_major = TG_ABI_MAJOR,
            .abi_minor = TG_ABI_MINOR,
            .name = name,
            .aliases = aliases,
            .version = version,
            .build_id = build_id(),
            .device = &device,
            .allocator = &allocator,
            .compiler = &compiler,
            .launcher = &launcher};
  }

 private:
  static constexpr decltype(tg_device_api::describe) describe_slot() {
    if constexpr (std::is_null_pointer_v<decltype(Describe)>) {
      return nullptr;
    } else {
      return guarded<Describe>;
    }
  }

  static constexpr tg_allocator_api allocator_slots() {
    tg_allocator_api slots{.size = sizeof slots, .alloc = guarded<allocate>, .free = free};
    if constexpr (requires { &Device::host_pointer; }) slots.host_pointer = host_pointer;
    if constexpr (requires { &Device::import_memory; })
      slots.import_memory = guarded<import_memory>;
    if constexpr (requires { &Device::export_memory; })
      slots.export_memory = guarded<export_memory>;
    if constexpr (requires { &Device::memory_info; }) slots.memory_info = guarded<memory_info>;
    return slots;
  }

  static constexpr tg_launcher_api launcher_slots() {
    tg_launcher_api slots{.size = sizeof slots,
                          .load = guarded<load>,
                          .unload = unload,
                          .submit = guarded<submit>,
                          .wait = wait};
    if constexpr (requires { &Device::elapsed_nanoseconds; }) slots.elapsed = guarded<elapsed>;
    if constexpr (requires { &Device::create_graph; }) {
      slots.graph_create = guarded<create_graph>;
      slots.graph_launch = guarded<launch_graph>;
      slots.graph_destroy = destroy_graph;
    }
    if constexpr (requires { &Device::copy_peer; }) slots.copy_peer = guarded<copy_peer>;
    return slots;
  }

  static Device& unwrap(tg_device* device) { return *reinterpret_cast<Device*>(device); }

  static void enumerate(const tg_request* request, const tg_device_sink* devices) {
    for (const auto& found : Find(*request)) {
      const tg_device_info info{sizeof info, found.rank, found.description.c_str(),
                                found.memory_bytes, &found.target};
      devices->add(devices->context, &info);
    }
  }

  static void open(const tg_request* request, std::uint32_t index, tg_device** device) {
    auto found = Find(*request);
    if (index >= found.size())
      throw Failure(TG_INVALID_ARGUMENT, "there is no device " + std::to_string(index));
    *device = reinterpret_cast<tg_device*>(new Device(std::move(found[index])));
  }

  static void close(tg_device* device) { delete &unwrap(device); }

  static void allocate(tg_device* device, std::uint64_t bytes, tg_buffer** buffer) {
    *buffer = unwrap(device).allocate(bytes);
  }

  static void free(tg_device* device, tg_buffer* buffer) { unwrap(device).free(buffer); }

  static void* host_pointer(tg_device* device, tg_buffer* buffer) {
    return unwrap(device).host_pointer(buffer);
  }

  static void import_memory(tg_device* device, const tg_native_memory* memory, tg_buffer** buffer) {
    *buffer = unwrap(device).import_memory(*memory);
  }

  /// The Device fills a whole struct, of which an older core gets the start.
  static void export_memory(tg_device* device, tg_buffer* buffer, tg_native_memory* memory) {
    tg_native_memory whole{sizeof whole};
    unwrap(device).export_memory(buffer, whole);
    whole.size = memory->size;
    std::memcpy(memory, &whole, std::min<std::size_t>(whole.size, sizeof whole));
  }

  static void memory_info(tg_device* device, std::uint64_t* free_bytes,
                          std::uint64_t* total_bytes) {
    unwrap(device).memory_info(*free_bytes, *total_bytes);
  }

  static void load(tg_device* device, const void* blob, std::uint64_t bytes, tg_program** program) {
    *program = unwrap(device).load(std::string_view(static_cast<const char*>(blob), bytes));
  }

  static void unload(tg_device* device, tg_program* program) { unwrap(device).unload(program); }

  static void submit(tg_device* device, const tg_command* commands, std::uint32_t count,
                     std::uint32_t flags, tg_ticket* ticket) {
    *ticket = unwrap(device).submit(commands, count, (flags & TG_SUBMIT_TIMED) != 0);
  }

  static tg_status wait(tg_device* device, tg_ticket ticket, std::uint64_t timeout_ns,
                        const tg_sink* error) noexcept try {
    return unwrap(device).wait(ticket, timeout_ns) ? TG_OK : TG_TIMEOUT;
  } catch (...) {
    return report_exception(error);
  }

  static void create_graph(tg_device* device, const tg_command* commands, std::uint32_t count,
                           tg_graph** graph) {
    *graph = unwrap(device).create_graph(commands, count);
  }

  static void launch_graph(tg_device* device, tg_graph* graph, const tg_command* commands,
                           std::uint32_t count, tg_ticket* ticket) {
    *ticket = unwrap(device).launch_graph(graph, commands, count);
  }

  static void destroy_graph(tg_device* device, tg_graph* graph) {
    unwrap(device).destroy_graph(graph);
  }

  static void elapsed(tg_device* device, tg_ticket /*ticket*/, std::uint64_t* nanoseconds) {
    *nanoseconds = unwrap(device).elapsed_nanoseconds();
  }

  static void copy_peer(tg_device* device, const tg_binding* to, tg_device* source,
                        const tg_binding* from, tg_ticket* ticket) {
    *ticket = unwrap(device).copy_peer(*to, unwrap(source), *from);
  }
};

}  // namespace tg::sdk

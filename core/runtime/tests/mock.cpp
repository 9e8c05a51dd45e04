#include "mock.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>

#include "catch.hpp"
#include "loader/registry.hpp"
#include "lower/ir/builder.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::test {
namespace {

Mock* mock = nullptr;
constexpr std::string_view too_large_blob = "too large";

const loader::Plugin& ref() {
  static loader::Registry registry;
  static const loader::Plugin& plugin = [] {
    registry.set_folders({loader::bundled_folder()});
    return std::cref(registry.find("REF"));
  }();
  return plugin;
}

struct Queued {
  tg_ticket ticket;
  tg_device* device;
  tg_command command;
  std::vector<tg_binding> bindings;
  std::vector<std::uint64_t> scalars;
};

std::mutex mutex;
std::deque<Queued> queue;
tg_ticket submitted = 0;
std::map<tg_buffer*, std::int64_t> sizes;
std::set<tg_device*> lost_devices;

struct Graph {
  std::vector<tg_program*> programs;
  tg_ticket launched = 0;
};

sdk::Kernel copy_of(const tg_kernel& kernel) {
  std::string bytes;
  sdk::append_kernel(bytes, kernel);
  std::string_view rest = bytes;
  sdk::Kernel copy = sdk::take_kernel(rest);
  copy.form = kernel.form;
  return copy;
}

tg_status refuse(tg_status status, const tg_sink* error) {
  sdk::write(error, "the mock says no");
  return status;
}

tg_status open(const tg_request* request, std::uint32_t index, tg_device** device,
               const tg_sink* error) {
  ++mock->open_devices;
  return ref().device.open(request, index, device, error);
}

void close(tg_device* device) {
  --mock->open_devices;
  lost_devices.erase(device);
  ref().device.close(device);
}

tg_status allocate(tg_device* device, std::uint64_t bytes, tg_buffer** buffer,
                   const tg_sink* error) {
  if (mock->repeat_buffer && !sizes.empty()) {
    *buffer = sizes.begin()->first;
    return TG_OK;
  }
  const auto size = static_cast<std::int64_t>(bytes);
  if (mock->allocated_bytes + size > mock->capacity) return refuse(TG_OUT_OF_MEMORY, error);
  const tg_status status = ref().allocator.alloc(device, bytes, buffer, error);
  if (status == TG_OK) mock->allocated_bytes += sizes[*buffer] = size;
  return status;
}

void release(tg_device* device, tg_buffer* buffer) {
  const std::scoped_lock lock(mutex);
  for (const Queued& queued : queue) {
    if (std::ranges::count(queued.bindings, buffer, &tg_binding::buffer) > 0) ++mock->early_frees;
  }
  mock->allocated_bytes -= sizes.extract(buffer).mapped();
  ref().allocator.free(device, buffer);
}

tg_status compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output,
                  const tg_sink* error) {
  if (mock->fail_compile) return refuse(TG_ERROR, error);
  const int now = ++mock->compiling;
  if (now > mock->most_compiling) mock->most_compiling = now;
  for (int tries = 0; tries < 5000 && mock->most_compiling < mock->compiles_to_meet; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  --mock->compiling;
  sdk::write(output->assembly, "mock assembly");
  sdk::Kernel copy = copy_of(*kernel);
  if (mock->too_large_to_compile && mock->too_large_to_compile(copy))
    return refuse(TG_TOO_FEW_RESOURCES, error);
  if (mock->too_large_to_load && mock->too_large_to_load(copy)) {
    sdk::write(output->blob, too_large_blob);
    return TG_OK;
  }
  if (mock->on_compile) mock->on_compile(copy);
  const tg_kernel view = copy.view();
  return ref().compiler.compile(target, &view, output, error);
}

tg_status claim(const tg_target* target, const tg_kernel* kernel, tg_claim* answer,
                const tg_compile_output* output, const tg_sink* error) {
  if (!mock->on_claim) return TG_DECLINED;
  const std::scoped_lock lock(mutex);
  sdk::Kernel copy = copy_of(*kernel);
  if (const tg_status status = mock->on_claim(copy, *answer); status != TG_OK) {
    return refuse(status, error);
  }
  const tg_kernel view = copy.view();
  return ref().compiler.compile(target, &view, output, error);
}

tg_status load(tg_device* device, const void* blob, std::uint64_t bytes, tg_program** program,
               const tg_sink* error) {
  if (mock->loads_to_fail-- > 0) return refuse(TG_ERROR, error);
  if (std::string_view(static_cast<const char*>(blob), bytes) == too_large_blob)
    return refuse(TG_TOO_FEW_RESOURCES, error);
  ++mock->loaded_programs;
  return ref().launcher.load(device, blob, bytes, program, error);
}

void unload(tg_device* device, tg_program* program) {
  const std::scoped_lock lock(mutex);
  for (const Queued& queued : queue) {
    if (queued.command.program == program) ++mock->early_frees;
  }
  --mock->loaded_programs;
  ref().launcher.unload(device, program);
}

tg_status submit(tg_device* device, const tg_command* commands, std::uint32_t count,
                 std::uint32_t /*flags*/, tg_ticket* ticket, const tg_sink* error) {
  mock->last_program = commands[0].program;
  if (mock->fail_submit) return refuse(TG_ERROR, error);
  const std::scoped_lock lock(mutex);
  ++mock->submits;
  *ticket = mock->repeat_ticket ? submitted : ++submitted;
  for (const tg_command& command : std::span(commands, count)) {
    queue.push_back({*ticket,
                     device,
                     command,
                     {command.bindings, command.bindings + command.binding_count},
                     {command.scalars, command.scalars + command.scalar_count}});
  }
  return TG_OK;
}

tg_status wait(tg_device* /*device*/, tg_ticket ticket, std::uint64_t timeout_ns,
               const tg_sink* error) {
  const std::scoped_lock lock(mutex);
  while (!queue.empty() && queue.front().ticket <= ticket) {
    if (timeout_ns == 0) return TG_TIMEOUT;
    Queued next = std::move(queue.front());
    queue.pop_front();
    if (next.command.workspace.bytes > 0) next.bindings.push_back(next.command.workspace);
    if (mock->on_dispatch && next.command.kind == TG_COMMAND_DISPATCH)
      mock->on_dispatch(next.bindings);
    next.command.binding_count = static_cast<std::uint32_t>(next.bindings.size());
    next.command.bindings = next.bindings.data();
    next.command.scalars = next.scalars.data();
    tg_ticket done = 0;
    const tg_status status = ref().launcher.submit(next.device, &next.command, 1, 0, &done, error);
    if (status != TG_OK) return status;
  }
  return TG_OK;
}

std::vector<tg_program*> programs_of(const tg_command* commands, std::uint32_t count) {
  std::vector<tg_program*> programs;
  for (const tg_command& command : std::span(commands, count)) programs.push_back(command.program);
  return programs;
}

tg_status graph_create(tg_device* /*device*/, const tg_command* commands, std::uint32_t count,
                       tg_graph** graph, const tg_sink* error) {
  ++mock->graphs_asked;
  if (mock->graph_create_status != TG_OK) return refuse(mock->graph_create_status, error);
  ++mock->live_graphs;
  *graph = reinterpret_cast<tg_graph*>(new Graph{programs_of(commands, count)});
  return TG_OK;
}

tg_status graph_launch(tg_device* device, tg_graph* handle, const tg_command* commands,
                       std::uint32_t count, tg_ticket* ticket, const tg_sink* error) {
  auto& graph = *reinterpret_cast<Graph*>(handle);
  if (graph.programs != programs_of(commands, count)) return refuse(TG_INVALID_ARGUMENT, error);
  if (mock->graph_launch_status != TG_OK) return refuse(mock->graph_launch_status, error);
  ++mock->graph_launches;
  const tg_status status = submit(device, commands, count, 0, ticket, error);
  graph.launched = *ticket;
  return status;
}

void graph_destroy(tg_device* /*device*/, tg_graph* handle) {
  const std::unique_ptr<Graph> graph(reinterpret_cast<Graph*>(handle));
  const std::scoped_lock lock(mutex);
  if (!queue.empty() && queue.front().ticket <= graph->launched) ++mock->early_frees;
  --mock->live_graphs;
}

tg_status elapsed(tg_device* /*device*/, tg_ticket /*ticket*/, std::uint64_t* nanoseconds,
                  const tg_sink* /*error*/) {
  *nanoseconds = mock->clock(mock->last_program);
  return mock->elapsed_status;
}

const tg_plugin* entry(std::uint32_t /*major*/, std::uint32_t /*minor*/) {
  static const tg_device_api device{sizeof device, ref().device.enumerate, open, close};
  static const tg_allocator_api allocator{sizeof allocator, allocate, release};
  static const tg_compiler_api compiler{sizeof compiler, compile};
  static const tg_launcher_api launcher{sizeof launcher, load, unload, submit, wait};
  static const tg_plugin plugin{sizeof plugin, TG_ABI_MAJOR, TG_ABI_MINOR, "MOCK",    "",       "1",
                                "1",           &device,      &allocator,   &compiler, &launcher};
  return &plugin;
}

const tg_plugin* full_entry(std::uint32_t major, std::uint32_t minor) {
  static const tg_compiler_api compiler{sizeof compiler, compile, claim};
  static const tg_launcher_api launcher{sizeof launcher, load,         unload,        submit, wait,
                                        graph_create,    graph_launch, graph_destroy, elapsed};
  static tg_plugin plugin = *entry(major, minor);
  plugin.name = "FULL";
  plugin.compiler = &compiler;
  plugin.launcher = &launcher;
  return &plugin;
}

tg_status import_memory(tg_device* device, const tg_native_memory* memory, tg_buffer** buffer,
                        const tg_sink* error) {
  const tg_status status = ref().allocator.import_memory(device, memory, buffer, error);
  if (status == TG_OK)
    mock->allocated_bytes += sizes[*buffer] = static_cast<std::int64_t>(memory->bytes);
  return status;
}

/// Any source means that group g negates element g.
tg_status compile_source(const tg_target* target, const char* /*language*/, const char* /*source*/,
                         const tg_kernel* signature, const tg_compile_output* output,
                         const tg_sink* error) {
  ir::Builder b;
  const ir::Value at = b.group_id(DType::Int64, 0);
  const ir::Value element = b.load(b.buffer(DType::Float32, 0), at);
  b.store(b.buffer(DType::Float32, 1), at, b.apply(TG_OP_NEG, element));
  const sdk::Kernel kernel = b.finish(signature->name);
  const tg_kernel view = kernel.view();
  return ref().compiler.compile(target, &view, output, error);
}

tg_status copy_peer(tg_device* device, const tg_binding* to, tg_device* /*source*/,
                    const tg_binding* from, tg_ticket* ticket, const tg_sink* error) {
  const std::array bindings{*from, *to};
  const tg_command copy{.size = sizeof copy,
                        .kind = TG_COMMAND_COPY,
                        .bindings = bindings.data(),
                        .binding_count = 2};
  return submit(device, &copy, 1, 0, ticket, error);
}

/// `device` is null for a slot that takes none.
tg_status ask(std::string_view slot, tg_device* device) {
  if (lost_devices.contains(device)) ++mock->calls_after_loss;
  const tg_status status = mock->on_call ? mock->on_call(slot) : TG_OK;
  const bool ends_work = status == TG_DEVICE_LOST || (slot == "wait" && status != TG_OK) ||
                         (slot == "poll" && status != TG_OK && status != TG_TIMEOUT);
  if (ends_work && device != nullptr) {
    const std::scoped_lock lock(mutex);
    std::erase_if(queue, [&](const Queued& queued) { return queued.device == device; });
    lost_devices.insert(device);
  }
  return status;
}

/// Puts `on_call` before a slot. `Unique` gives each use a function of its own.
template <typename Unique = decltype([] {}), typename First, typename... Rest>
void intercept(tg_status (*&slot)(First, Rest...), std::string_view name) {
  static const auto original = slot;
  static const std::string_view own_name = name;
  slot = [](First first, Rest... rest) {
    tg_device* device = nullptr;
    if constexpr (std::is_same_v<First, tg_device*>) device = first;
    const tg_status status = ask(own_name, device);
    if (status == TG_OK) return original(first, rest...);
    return refuse(status, std::get<sizeof...(Rest) - 1>(std::tuple(rest...)));
  };
}

const tg_plugin* whole_entry(std::uint32_t major, std::uint32_t minor) {
  static tg_plugin plugin = *full_entry(major, minor);
  static tg_device_api device = *plugin.device;
  static tg_allocator_api allocator = *plugin.allocator;
  static tg_compiler_api compiler = *plugin.compiler;
  static tg_launcher_api launcher = *plugin.launcher;
  if (plugin.device == &device) return &plugin;
  intercept(device.enumerate, "enumerate");
  intercept(device.open, "open");
  intercept(device.describe = ref().device.describe, "describe");
  intercept(allocator.alloc, "alloc");
  intercept(allocator.import_memory = import_memory, "import_memory");
  intercept(allocator.export_memory = ref().allocator.export_memory, "export_memory");
  intercept(compiler.compile, "compile");
  intercept(compiler.claim = ref().compiler.claim, "claim");
  intercept(compiler.compile_source = compile_source, "compile_source");
  intercept(launcher.load, "load");
  intercept(launcher.submit, "submit");
  intercept(launcher.graph_create, "graph_create");
  intercept(launcher.graph_launch, "graph_launch");
  intercept(launcher.elapsed, "elapsed");
  intercept(launcher.copy_peer = copy_peer, "copy_peer");
  launcher.wait = [](tg_device* own, tg_ticket ticket, std::uint64_t timeout_ns,
                     const tg_sink* error) {
    const tg_status status = ask(timeout_ns == 0 ? "poll" : "wait", own);
    return status == TG_OK ? wait(own, ticket, timeout_ns, error) : refuse(status, error);
  };
  plugin.name = "WHOLE";
  plugin.device = &device;
  plugin.allocator = &allocator;
  plugin.compiler = &compiler;
  plugin.launcher = &launcher;
  return &plugin;
}

Device open_mock(Mock& instance) {
  mock = &instance;
  set_use_disk(false);
  register_plugin(entry);
  register_plugin(full_entry);
  register_plugin(whole_entry);
  return "MOCK";
}

}  // namespace

Mock::Mock() : device(open_mock(*this)) { set_default_device(device); }

Mock::~Mock() { close_all(); }

void Mock::close_all() const {
  shutdown();
  CHECK(calls_after_loss == 0);
  CHECK(early_frees == 0);
  CHECK(allocated_bytes == 0);
  CHECK(loaded_programs == 0);
  CHECK(live_graphs == 0);
  CHECK(open_devices == 0);
}

Tensor Mock::filled(std::int64_t count, float value) const {
  return tensor(std::vector<float>(count, value), device);
}

Log::Log(int level) {
  set_debug(level);
  set_log_callback([this](int message_level, std::string_view message) {
    text.append(message).append("\n");
    levels.push_back(message_level);
  });
}

Log::~Log() {
  set_debug(0);
  set_log_callback({});
}

}  // namespace tg::test

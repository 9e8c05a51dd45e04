#include "runtime/driver.hpp"

#include <algorithm>
#include <chrono>

#include "graph/check.hpp"
#include "loader/registry.hpp"
#include "runtime/settings.hpp"

namespace tg::runtime {

using loader::Sink;

namespace {

void check_status(std::string_view device, tg_status status, const Sink& error,
                  std::string_view action) {
  if (status == TG_OK) return;
  const std::string message =
      fmt::format("{} could not {}: {}", device, action, error.cause(status));
  if (status == TG_OUT_OF_MEMORY) throw OutOfMemory(message);
  if (status == TG_TOO_FEW_RESOURCES) throw TooFewResources(message);
  throw Error(message);
}

}  // namespace

std::optional<Compiled> Compiler::compile(const lower::Step& step, bool with_source,
                                          bool with_assembly) const {
  Sink blob;
  Sink source;
  Sink assembly;
  Sink error;
  const tg_compile_output output{sizeof output, blob.get(), with_source ? source.get() : nullptr,
                                 with_assembly ? assembly.get() : nullptr};
  tg_claim claim{sizeof claim, {1, 1, 1}, 0};
  const tg_kernel kernel = step.kernel.view();
  const tg_compiler_api& slots = plugin->compiler;
  tg_status status = TG_OK;
  if (!step.language.empty()) {
    if (slots.compile_source == nullptr) return std::nullopt;
    status = slots.compile_source(&target, step.language.c_str(), step.source.c_str(), &kernel,
                                  &output, error.get());
    if (status == TG_DECLINED) return std::nullopt;
  } else if (kernel.form == TG_KERNEL_STRUCTURED) {
    if (slots.claim == nullptr) return std::nullopt;
    status = slots.claim(&target, &kernel, &claim, &output, error.get());
    if (status == TG_DECLINED || status == TG_TOO_FEW_RESOURCES) return std::nullopt;
  } else {
    status = slots.compile(&target, &kernel, &output, error.get());
    if (status == TG_DECLINED)
      throw NoCompiler(fmt::format("{} cannot compile the kernel {}: {}", name, kernel.name,
                                   error.cause(status)));
  }
  check_status(name, status, error, fmt::format("compile the kernel {}", kernel.name));
  if (std::ranges::count(claim.grid, 0U) > 0 || claim.workspace_bytes > INT64_MAX / 4) {
    fail("{} claimed the kernel {} with a grid of {}x{}x{} and a workspace of {} bytes", name,
         kernel.name, claim.grid[0], claim.grid[1], claim.grid[2], claim.workspace_bytes);
  }
  return Compiled{blob.take(), source.take(), assembly.take(), claim};
}

Driver::Driver(const loader::Candidate& candidate, std::uint32_t threads)
    : plugin_(*candidate.plugin), name_(candidate.dev.str()), info_(candidate.info) {
  const tg_request request = candidate.dev.request(threads);
  Sink error;
  check(plugin_.device.open(&request, candidate.dev.index, &device_, error.get()), error,
        "open the device");
}

void Driver::close() {
  plugin_.device.close(device_);
  open_ = false;
}

tg_buffer* Driver::allocate(std::uint64_t bytes) {
  refuse_if_lost();
  tg_buffer* buffer = nullptr;
  Sink error;
  check(plugin_.allocator.alloc(device_, bytes, &buffer, error.get()), error, "allocate");
  return buffer;
}

std::byte* Driver::host_pointer(tg_buffer* buffer) {
  if (plugin_.allocator.host_pointer == nullptr) return nullptr;
  return static_cast<std::byte*>(plugin_.allocator.host_pointer(device_, buffer));
}

tg_buffer* Driver::import_memory(const tg_native_memory& memory) {
  refuse_if_lost();
  if (plugin_.allocator.import_memory == nullptr) return nullptr;
  tg_buffer* buffer = nullptr;
  Sink error;
  const tg_status status = plugin_.allocator.import_memory(device_, &memory, &buffer, error.get());
  if (status == TG_DECLINED) return nullptr;
  check(status, error, "import memory");
  return buffer;
}

std::optional<tg_native_memory> Driver::export_memory(tg_buffer* buffer) {
  refuse_if_lost();
  if (plugin_.allocator.export_memory == nullptr) return std::nullopt;
  tg_native_memory memory{sizeof memory};
  Sink error;
  const tg_status status = plugin_.allocator.export_memory(device_, buffer, &memory, error.get());
  if (status == TG_DECLINED) return std::nullopt;
  check(status, error, "export memory");
  return memory;
}

tg_program* Driver::load(std::string_view blob, const lower::Step& step) {
  refuse_if_lost();
  tg_program* program = nullptr;
  Sink error;
  check(plugin_.launcher.load(device_, blob.data(), blob.size(), &program, error.get()), error,
        "load the kernel " + step.kernel.name);
  return program;
}

tg_ticket Driver::submit(std::span<const tg_command> commands, std::uint32_t flags) {
  refuse_if_lost();
  if (commands.empty()) return submitted_;
  tg_ticket ticket = 0;
  Sink error;
  check(
      plugin_.launcher.submit(device_, commands.data(), static_cast<std::uint32_t>(commands.size()),
                              flags, &ticket, error.get()),
      error, "submit work");
  return submitted_ = ticket;
}

bool Driver::copy_peer(const tg_binding& to, const Driver& source, const tg_binding& from) {
  refuse_if_lost();
  tg_ticket ticket = 0;
  Sink error;
  const tg_status status =
      plugin_.launcher.copy_peer(device_, &to, source.device_, &from, &ticket, error.get());
  if (status == TG_DECLINED) return false;
  check(status, error, "copy from " + source.name_);
  submitted_ = ticket;
  return true;
}

tg_graph* Driver::create_graph(std::span<const tg_command> commands) {
  refuse_if_lost();
  if (plugin_.launcher.graph_create == nullptr) return nullptr;
  tg_graph* graph = nullptr;
  Sink error;
  const tg_status status = plugin_.launcher.graph_create(
      device_, commands.data(), static_cast<std::uint32_t>(commands.size()), &graph, error.get());
  if (status == TG_OK) return graph;
  if (status == TG_DEVICE_LOST) check(status, error, "record a graph");
  // The commands can still be submitted.
  if (status != TG_DECLINED) {
    log(Level::Devices, fmt::format("{} could not record a graph: {}", name_, error.cause(status)));
  }
  return nullptr;
}

bool Driver::launch_graph(tg_graph* graph, std::span<const tg_command> commands) {
  refuse_if_lost();
  tg_ticket ticket = 0;
  Sink error;
  const tg_status status = plugin_.launcher.graph_launch(
      device_, graph, commands.data(), static_cast<std::uint32_t>(commands.size()), &ticket,
      error.get());
  if (status == TG_DECLINED) return false;
  check(status, error, "launch a graph");
  submitted_ = ticket;
  return true;
}

double Driver::run_timed(const tg_command& command) {
  wait(submitted_);
  const auto start = std::chrono::steady_clock::now();
  const tg_ticket ticket = submit({&command, 1}, TG_SUBMIT_TIMED);
  wait(ticket);
  const std::chrono::duration<double> on_host = std::chrono::steady_clock::now() - start;
  std::uint64_t nanoseconds = 0;
  Sink error;
  const tg_status status =
      plugin_.launcher.elapsed != nullptr
          ? plugin_.launcher.elapsed(device_, ticket, &nanoseconds, error.get())
          : TG_DECLINED;
  if (status == TG_DEVICE_LOST) check(status, error, "time its work");
  return status == TG_OK ? static_cast<double>(nanoseconds) * 1e-9 : on_host.count();
}

void Driver::wait(tg_ticket ticket) { wait_for(ticket, TG_WAIT_FOREVER); }

bool Driver::wait_for(tg_ticket ticket, std::uint64_t timeout_ns) {
  refuse_if_lost();
  tg_ticket known = completed_.load();
  if (ticket <= known) return true;
  Sink error;
  const tg_status status = ask_to_wait(ticket, timeout_ns, error);
  if (status == TG_TIMEOUT && timeout_ns == 0) return false;
  if (status != TG_OK) lose("finish its work", error.cause(status));
  refuse_if_lost();  // Another thread may have been told.
  while (known < ticket && !completed_.compare_exchange_weak(known, ticket)) {
  }
  return true;
}

void Driver::wait_quietly(tg_ticket ticket, std::uint64_t timeout_ns) noexcept try {
  if (works()) wait_for(ticket, timeout_ns);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device is now lost
}

void Driver::check(tg_status status, const Sink& error, std::string_view action) {
  if (status == TG_DEVICE_LOST) {
    lose(action, error.cause(status));
    refuse_if_lost();
  }
  check_status(name_, status, error, action);
}

void Driver::lose(std::string_view action, std::string_view cause) {
  std::call_once(losing_, [&] {
    loss_ = fmt::format("{} could not {}: {} (the device is lost, with its tensors)", name_, action,
                        cause);
    lost_ = true;
  });
}

void Driver::refuse_if_lost() const {
  if (lost_) throw Error(loss_);
}

}  // namespace tg::runtime

// REF: the interpreter that defines each opcode. Its blob is the kernel itself.
#include <algorithm>

#include "interpreter.hpp"
#include "structured.hpp"
#include "target.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::ref {
namespace {

class Device : public sdk::HostDevice {
  std::unique_ptr<sdk::HostProgram> load(std::string_view blob) override {
    const auto target = sdk::take<tg_target>(blob);
    const auto workspace_bytes = sdk::take<std::uint64_t>(blob);
    return std::make_unique<Interpreter>(sdk::take_kernel(blob), target, workspace_bytes);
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

void write_blob(const tg_target& target, const tg_kernel& kernel, std::uint64_t workspace_bytes,
                const tg_compile_output& output) {
  std::string blob;
  sdk::append_bytes(blob, target);
  sdk::append_bytes(blob, workspace_bytes);
  sdk::append_kernel(blob, kernel);
  sdk::write(output.blob, blob);
  if (output.source != nullptr) sdk::write(output.source, sdk::to_text(kernel));
}

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  write_blob(*target, *kernel, 0, *output);
}

tg_status claim(const tg_target* target, const tg_kernel* kernel, tg_claim* answer,
                const tg_compile_output* output, const tg_sink* error) noexcept try {
  const auto insts = sdk::instructions(*kernel);
  const bool is_product = std::ranges::count(insts, TG_OP_CONTRACT, &tg_inst::op) > 0;
  if (!has_option(*target, "claim") && !(is_product && has_option(*target, "claim=products"))) {
    return TG_DECLINED;
  }
  // It needs none, but a caller's handling of workspaces is tested this way.
  answer->workspace_bytes = is_product ? 256 : 0;
  const sdk::Kernel scheduled = schedule(*kernel, *target, *answer);
  write_blob(*target, scheduled.view(), answer->workspace_bytes, *output);
  return TG_OK;
} catch (...) {
  return sdk::report_exception(error);
}

/// The program of each command, or null for a copy. A launch must bring the same.
using Graph = std::vector<const tg_program*>;

Graph record(const tg_command* commands, std::uint32_t count) {
  Graph graph;
  for (const auto* next = reinterpret_cast<const std::byte*>(commands); graph.size() < count;
       next += commands->size) {
    const auto& command = *reinterpret_cast<const tg_command*>(next);
    if (command.kind != TG_COMMAND_DISPATCH && command.kind != TG_COMMAND_COPY) {
      throw sdk::Failure(TG_INVALID_ARGUMENT, "a graph holds only dispatches and copies");
    }
    graph.push_back(command.kind == TG_COMMAND_COPY ? nullptr : command.program);
  }
  return graph;
}

void create_graph(tg_device* /*device*/, const tg_command* commands, std::uint32_t count,
                  tg_graph** graph) {
  *graph = reinterpret_cast<tg_graph*>(new Graph(record(commands, count)));
}

tg_status launch_graph(tg_device* device, tg_graph* graph, const tg_command* commands,
                       std::uint32_t count, tg_ticket* ticket, const tg_sink* error) noexcept try {
  if (record(commands, count) != *reinterpret_cast<Graph*>(graph)) {
    throw sdk::Failure(TG_INVALID_ARGUMENT, "the commands are not those that the graph recorded");
  }
  return sdk::host_launcher.submit(device, commands, count, 0, ticket, error);
} catch (...) {
  return sdk::report_exception(error);
}

tg_launcher_api launcher_with_graphs() {
  tg_launcher_api launcher = sdk::host_launcher;
  launcher.graph_create = sdk::guarded<create_graph>;
  launcher.graph_launch = launch_graph;
  launcher.graph_destroy = [](tg_device*, tg_graph* graph) {
    delete reinterpret_cast<Graph*>(graph);
  };
  return launcher;
}

const void* find_extension(const char* name) {
  return std::string_view(name) == TG_REF_COUNTS_EXTENSION ? &counts_api : nullptr;
}

constexpr tg_device_api device_api{.size = sizeof(tg_device_api),
                                   .enumerate = sdk::guarded<describe>,
                                   .open = sdk::guarded<open>,
                                   .close = sdk::close_host_device,
                                   .describe = sdk::guarded<describe>,
                                   .extension = find_extension};
constexpr tg_compiler_api compiler_api{
    .size = sizeof(tg_compiler_api), .compile = sdk::guarded<compile>, .claim = claim};

}  // namespace
}  // namespace tg::ref

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace tg;
  static const tg_launcher_api launcher = ref::launcher_with_graphs();
  static const tg_plugin plugin = [] {
    tg_plugin table = sdk::host_plugin("REF", TG_VERSION, ref::device_api, ref::compiler_api);
    table.launcher = &launcher;
    return table;
  }();
  return &plugin;
}

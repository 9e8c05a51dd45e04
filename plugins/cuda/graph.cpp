#include "graph.hpp"

#include "tg/sdk/entry.hpp"

namespace tg::cuda {
namespace {

CopyNode copy_node(const tg_command& copy) {
  if (copy.kind != TG_COMMAND_COPY)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a graph holds only dispatches and copies");
  const std::uint64_t bytes = copy.bindings[0].bytes;
  const auto side = [&](int slot) {
    return CopySide{.memory_type = api::device_memory,
                    .device = address_of(copy.bindings[slot]),
                    .pitch = bytes,
                    .height = 1};
  };
  return {side(0), side(1), bytes, 1, 1};
}

}  // namespace
}  // namespace tg::cuda

tg_graph::tg_graph(tg::cuda::Handle context, const tg_command* commands, std::uint32_t count)
    : context_(context), nodes_(count) {
  using namespace tg::cuda;
  graph_ = create(cu().cuGraphCreate, cu().cuGraphDestroy, 0U);
  for (std::uint32_t i = 0; i < count; ++i) {
    const tg_command& command = command_at(commands, i);
    const Handle* before = i > 0 ? &nodes_[i - 1].handle : nullptr;
    const std::size_t edges = i > 0 ? 1 : 0;
    if (command.kind == TG_COMMAND_DISPATCH) {
      Launch launch(command);
      const KernelNode node = launch.node();
      cu().cuGraphAddKernelNode_v2(&nodes_[i].handle, graph_.get(), before, edges, &node);
      nodes_[i].arguments = launch.arguments();
    } else {
      const CopyNode node = copy_node(command);
      cu().cuGraphAddMemcpyNode(&nodes_[i].handle, graph_.get(), before, edges, &node, context_);
    }
  }
  executable_ = create(cu().cuGraphInstantiateWithFlags, cu().cuGraphExecDestroy, graph_.get(), 0U);
}

void tg_graph::patch(const tg_command* commands, std::uint32_t count) try {
  using namespace tg::cuda;
  if (count != nodes_.size())
    throw tg::sdk::Failure(TG_INVALID_ARGUMENT, "the graph has another number of commands");
  for (std::uint32_t i = 0; i < count; ++i) {
    const tg_command& command = command_at(commands, i);
    if (command.kind == TG_COMMAND_DISPATCH) {
      Launch launch(command);
      if (launch.arguments() == nodes_[i].arguments) continue;
      const KernelNode node = launch.node();
      cu().cuGraphExecKernelNodeSetParams_v2(executable(), nodes_[i].handle, &node);
      nodes_[i].arguments = launch.arguments();
    } else {
      // An address that is the same may yet be another allocation's.
      const CopyNode node = copy_node(command);
      cu().cuGraphExecMemcpyNodeSetParams(executable(), nodes_[i].handle, &node, context_);
    }
  }
} catch (const tg::sdk::Failure& failure) {
  if (failure.status() != TG_ERROR) throw;
  throw tg::sdk::Failure(TG_DECLINED, failure.what());
}

#include "graph.hpp"

#include <span>

namespace tg::cuda {
namespace {

CopyNode copy_node(const tg_command& copy) {
  const std::uint64_t bytes = copy.bindings[0].bytes;
  const auto side = [&](int slot) {
    return CopySide{.memory_type = api::device_memory,
                    .device = sdk::address_of(copy.bindings[slot]),
                    .pitch = bytes,
                    .height = 1};
  };
  return {side(0), side(1), bytes, 1, 1};
}

}  // namespace
}  // namespace tg::cuda

tg_graph::tg_graph(tg::cuda::Handle context, const tg_command* commands, std::uint32_t count)
    : context_(context) {
  using tg::cuda::cu;
  graph_ = tg::sdk::create(cu().cuGraphCreate, cu().cuGraphDestroy, 0);
  add_nodes(commands, count);
  executable_ =
      tg::sdk::create(cu().cuGraphInstantiateWithFlags, cu().cuGraphExecDestroy, graph_.get(), 0);
}

void tg_graph::add_node(const tg_command& command) {
  using namespace tg::cuda;
  const auto before = std::span(nodes_).last(nodes_.empty() ? 0 : 1);
  Handle handle = nullptr;
  if (command.kind == TG_COMMAND_DISPATCH) {
    Launch launch(command);
    const KernelNode node = launch.node();
    cu().cuGraphAddKernelNode_v2(&handle, graph_.get(), before.data(), before.size(), &node);
  } else {
    const CopyNode node = copy_node(command);
    cu().cuGraphAddMemcpyNode(&handle, graph_.get(), before.data(), before.size(), &node, context_);
  }
  nodes_.push_back(handle);
}

void tg_graph::update_node(std::uint32_t position, const tg_command& command) {
  using namespace tg::cuda;
  if (command.kind == TG_COMMAND_DISPATCH) {
    Launch launch(command);
    const KernelNode node = launch.node();
    cu().cuGraphExecKernelNodeSetParams_v2(executable(), nodes_[position], &node);
  } else {
    const CopyNode node = copy_node(command);
    cu().cuGraphExecMemcpyNodeSetParams(executable(), nodes_[position], &node, context_);
  }
}

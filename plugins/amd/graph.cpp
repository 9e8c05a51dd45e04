#include "graph.hpp"

#include "program.hpp"

namespace tg::amd {
namespace {

/// Makes a call whose last arguments describe the copy.
void with_copy(const tg_command& copy, const auto& call, auto... first) {
  call(first..., pointer(sdk::address_of(copy.bindings[1])),
       pointer(sdk::address_of(copy.bindings[0])), copy.bindings[0].bytes, api::device_to_device);
}

}  // namespace

Graph::Graph(const tg_command* commands, std::uint32_t count)
    : graph_(sdk::create(hip().hipGraphCreate, hip().hipGraphDestroy, 0U)) {
  add_nodes(commands, count);
  executable_ = sdk::create(hip().hipGraphInstantiate, hip().hipGraphExecDestroy, graph_.get(),
                            nullptr, nullptr, 0U);
}

void Graph::add_node(const tg_command& command) {
  const std::size_t edges = nodes_.empty() ? 0 : 1;
  const Handle* before = edges > 0 ? &nodes_.back() : nullptr;
  Handle node = nullptr;
  if (command.kind == TG_COMMAND_DISPATCH) {
    hip().hipGraphAddKernelNode(&node, graph_.get(), before, edges, &Launch(command).node());
  } else {
    with_copy(command, hip().hipGraphAddMemcpyNode1D, &node, graph_.get(), before, edges);
  }
  nodes_.push_back(node);
}

void Graph::update_node(std::uint32_t position, const tg_command& command) {
  ++updates_;
  if (command.kind == TG_COMMAND_DISPATCH) {
    hip().hipGraphExecKernelNodeSetParams(executable(), nodes_[position], &Launch(command).node());
  } else {
    with_copy(command, hip().hipGraphExecMemcpyNodeSetParams1D, executable(), nodes_[position]);
  }
}

}  // namespace tg::amd

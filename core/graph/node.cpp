#include "graph/node.hpp"

#include <utility>

namespace tg::graph {

Node::Node(Op op, DType dtype, Shape shape, Device device, std::vector<NodeRef> sources)
    : op(std::move(op)),
      dtype(dtype),
      shape(std::move(shape)),
      device(device),
      sources(std::move(sources)) {}

Node::~Node() {
  // The outermost destructor on this thread frees what the nested ones hand to it.
  static thread_local std::vector<NodeRef>* orphans = nullptr;
  if (orphans != nullptr) {
    for (NodeRef& source : sources) orphans->push_back(std::move(source));
    return;
  }
  orphans = &sources;
  while (!sources.empty()) {
    const NodeRef last = std::move(sources.back());
    sources.pop_back();
  }
  orphans = nullptr;
}

}  // namespace tg::graph

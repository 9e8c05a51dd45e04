// Compiling a graph ahead of time, for a device that need not be there.
#pragma once

#include <span>
#include <vector>

#include "graph/flat_graph.hpp"
#include "graph/node.hpp"
#include "runtime/driver.hpp"

namespace tg::runtime {

/// A graph whose inputs are all in row-major order, and are never overwritten.
struct DetachedGraph {
  graph::FlatGraph graph;
  /// The node at each position.
  std::vector<graph::NodeRef> nodes;
  /// The position of each result, or -1 if it has no elements.
  std::vector<int> results;
  std::vector<std::uint64_t> parameters;
};

/// `arguments` are Inputs that have no value, and are of no use afterwards. Throws if the work
/// spans devices.
DetachedGraph detach(std::span<const graph::NodeRef> arguments,
                     std::span<const graph::NodeRef> results);

lower::Plan plan_for(const graph::FlatGraph& graph, const Compiler& compiler);

/// A kernel for each step.
std::vector<Compiled> compile_all(std::span<const lower::Step> steps, const Compiler& compiler,
                                  bool with_text);

}  // namespace tg::runtime

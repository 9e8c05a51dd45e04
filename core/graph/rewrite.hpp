// Algebra on the graph, before it is scheduled.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "graph/flat_graph.hpp"

namespace tg::graph {

struct Rule {
  std::string_view name;
  /// A node with the same value, if the rule applies. A Copy stands for its source.
  std::optional<FlatNode> (*apply)(const FlatGraph& graph, const FlatNode& node);
};

std::span<const Rule> rewrite_rules();

/// Applies the rules and merges equal nodes. Every node keeps its position and its value, so some
/// are left unused.
FlatGraph rewrite(FlatGraph graph, std::span<const Rule> rules = rewrite_rules());

}  // namespace tg::graph

// A model as tg holds it: with functions written out, and a numbered slot for each value.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tg/onnx.hpp"
#include "value.hpp"

namespace tg::onnx {

struct Graph;
struct Operator;

/// The slot of an input or output that is left out.
inline constexpr int no_slot = -1;

/// The first alternative stands for the kinds that no operator here reads.
using AttributeValue =
    std::variant<std::monostate, std::int64_t, double, std::string, Ints, std::vector<double>,
                 std::vector<std::string>, Value, std::shared_ptr<Graph>>;

struct Node {
  std::string type;
  /// Its name, or else that of its first output.
  std::string label;
  /// The version of its domain.
  std::int64_t opset = 0;
  /// Null for an operator of the core's registry, whose name there is `type`.
  const Operator* op = nullptr;
  std::vector<int> inputs, outputs;
  std::map<std::string, AttributeValue, std::less<>> attributes;
};

/// A subgraph reads the slots of those around it.
struct Graph {
  std::vector<int> inputs, outputs;
  std::vector<Node> nodes;
  std::vector<ValueInfo> declared_outputs;
};

struct Definition {
  Graph graph;
  /// One for each slot, and undefined unless that is a constant.
  std::vector<Value> constants;
  /// The name and slot of each initializer that could be a parameter.
  std::vector<std::pair<std::string, int>> weights;
  /// Of all the dense tensors that the file holds.
  std::int64_t stored_elements = 0;

  std::vector<ValueInfo> inputs;
  std::map<std::string, std::int64_t> opsets, operator_counts;
  std::map<std::string, std::string> metadata;
};

/// Calls `visit` on each of the node's subgraphs.
template <typename Visit>
void for_each_subgraph(const Node& node, const Visit& visit) {
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<Graph>>(&attribute)) visit(**graph);
  }
}

}  // namespace tg::onnx

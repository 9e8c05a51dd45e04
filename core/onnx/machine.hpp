#pragma once

#include <vector>

#include "graph.hpp"

namespace tg::onnx {

/// One walk over a model's nodes, which builds their tensors.
class Machine {
 public:
  Machine(std::vector<Value> constants, Device device, std::int64_t max_loop_iterations)
      : slots(std::move(constants)), device(device), max_loop_iterations(max_loop_iterations) {}

  std::vector<Value> run(const Graph& graph, const std::vector<Value>& inputs);
  /// Fills the slots of the node's outputs.
  void run(const Node& node);
  Value at(int slot) const { return slot == no_slot ? Value() : slots[slot]; }

  std::vector<Value> slots;
  Device device;
  std::int64_t max_loop_iterations;
  /// The caller can do without a trace, so a long loop should not be unrolled into one.
  bool trace_is_optional = false;
};

/// Computes once what depends only on constants, and takes those nodes out of the graph. With
/// `trainable`, the weights are no such constants, and are returned.
nn::NamedTensors fold_constants(Definition& definition, Device device, bool trainable);

}  // namespace tg::onnx

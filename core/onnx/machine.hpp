#pragma once

#include <cmath>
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
  /// Comes before host work of about so many elements. Beyond `most_elements`, it throws what makes
  /// `fold_constants` leave the node to the runs.
  void expect_work(double elements) const;
  /// Likewise, before so many tensors are built.
  void expect_tensors(double count) const;

  std::vector<Value> slots;
  Device device;
  std::int64_t max_loop_iterations;
  double most_elements = HUGE_VAL;
  /// The caller can do without a trace, so a long loop should not be unrolled into one.
  bool trace_is_optional = false;
};

/// Computes once what depends only on constants, and takes those nodes out of the graph. It makes
/// no tensor that is far larger than the model. With `trainable`, the weights are no such
/// constants, and are returned.
nn::NamedTensors fold_constants(Definition& definition, Device device, bool trainable);

}  // namespace tg::onnx

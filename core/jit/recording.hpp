#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/flat_graph.hpp"
#include "jit/inputs.hpp"
#include "runtime/digest.hpp"

namespace tg::replay {

/// A lazy graph on one device, cut loose from its buffers so that it can run on others. It never
/// changes, so threads may share it.
class Recording {
 public:
  /// Records the graph of `roots`, which are distinct, and lists the stored nodes that it reads in
  /// `inputs`. Nothing if it spans devices, or a root is stored already.
  static std::optional<Recording> take(std::span<const graph::NodeRef> roots,
                                       std::vector<graph::NodeRef>& inputs);

  /// A cell that holds an input now, and will hold an output. Its buffer may be reused.
  struct Handover {
    Cell* cell;
    int input;
    int output;
  };

  /// Submits the work on stored `inputs`, and returns a stored node for each root. After an error
  /// the cells are as they were.
  std::vector<graph::NodeRef> run(std::span<const graph::NodeRef> inputs,
                                  std::span<const Handover> handovers,
                                  const Substitution& variable) const;

  Device device() const { return device_; }
  const runtime::Digest& structure() const { return structure_; }
  std::vector<std::uint64_t> parameters(const Substitution& variable) const;

 private:
  explicit Recording(Device device) : device_(device) {}

  std::vector<graph::NodeRef> blank_outputs(const Substitution& variable) const;
  runtime::Key key_for(std::span<const graph::NodeRef> inputs) const;
  graph::FlatGraph graph_for(const runtime::Key& key) const;

  Device device_;
  graph::FlatGraph graph_;
  runtime::Digest structure_;
  std::vector<SymInt> parameters_;
  /// The positions of the inputs and the outputs in the graph, and for each position its place in
  /// one of those lists.
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<int> places_;
  std::vector<graph::Shape> output_shapes_;
};

}  // namespace tg::replay

#pragma once

#include <cstdint>
#include <vector>

#include "graph/op.hpp"

namespace tg::graph {

/// A size as the compiler sees it. Memory is laid out for `max`.
struct Extent {
  std::int64_t max = 1;
  /// The parameter that holds a symbolic size, or -1.
  int parameter = -1;

  bool is_symbolic() const { return parameter >= 0; }
  bool operator==(const Extent&) const = default;
};

/// The number of elements, with symbolic sizes at their bounds.
inline std::int64_t numel(const std::vector<Extent>& shape) {
  std::int64_t count = 1;
  for (const Extent& extent : shape) count *= extent.max;
  return count;
}

/// A node without its buffers and run-time values.
struct FlatNode {
  Op op;
  DType dtype{};
  std::vector<Extent> shape;
  std::vector<Extent> reduced;
  /// Positions of earlier nodes.
  std::vector<int> sources;
  /// Positions among the graph's parameters, one for each of Node::parameters.
  std::vector<int> parameters;
  /// Of an Input, which is any stored node: elements between neighbours along each dimension.
  std::vector<std::int64_t> strides;
  /// Must be stored, in row-major order. Never set on an Input.
  bool root = false;
  /// Something outside the graph refers to it. The buffer of an Input that is not held may be
  /// overwritten, so one that is shared or immutable counts as held.
  bool held = false;
  /// Of an Input: copies of it in other layouts may be kept from run to run.
  bool keeps_packed = false;

  /// The op, if it is of this kind.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
  template <typename... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(op) || ...);
  }
  bool applies(Alu alu) const { return is<op::Elementwise>() && as<op::Elementwise>()->alu == alu; }
};

/// All that a plan depends on besides the Target, in topological order. A parameter is a 64-bit
/// word that is given when the plan runs.
using FlatGraph = std::vector<FlatNode>;

}  // namespace tg::graph

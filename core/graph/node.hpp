#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "graph/op.hpp"
#include "tg/device.hpp"
#include "tg/sym_int.hpp"

namespace tg::runtime {
struct Stored;
}

namespace tg::graph {

struct Node;
using NodeRef = std::shared_ptr<const Node>;
using Shape = std::vector<SymInt>;

/// One value of the lazy graph. What it means never changes, so threads may share it.
struct Node {
  Node(Op op, DType dtype, Shape shape, Device device, std::vector<NodeRef> sources);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Frees a chain of any depth without recursion.
  ~Node();

  Op op;
  DType dtype;
  Shape shape;
  Device device;
  /// The sizes that a Contract sums over.
  Shape reduced;
  /// Values that reach kernels at run time: a Scalar's bits, or the shifts of a map's rows.
  std::vector<SymInt> parameters;
  /// Until it is stored, it reads pinned memory, which others may change once an operation returns.
  bool is_fleeting = false;

  // Once the node is shared, the rest belongs to the runtime, which reads and writes it under the
  // lock of the node's device. It drops the sources when it stores the value.
  mutable std::vector<NodeRef> sources;
  mutable std::shared_ptr<runtime::Stored> stored;
  /// Set once `stored` is, which may then be read with no lock.
  mutable std::atomic<bool> published = false;
  /// The node's position in the latest walk that met it, and that walk's number.
  mutable int position = 0;
  mutable std::uint64_t walk = 0;
};

}  // namespace tg::graph

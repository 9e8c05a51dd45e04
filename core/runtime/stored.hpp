#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "graph/node.hpp"
#include "runtime/pool.hpp"

namespace tg::runtime {

struct Program;

/// A value in the layout that one kernel makes of it.
struct PackedCopy {
  std::shared_ptr<const Program> maker;
  std::shared_ptr<Buffer> buffer;
};

/// Where a node's value is, or will be once the buffer's ticket is complete.
struct Stored {
  std::shared_ptr<Buffer> buffer;
  /// Elements between neighbours along each dimension.
  std::vector<std::int64_t> strides;
  /// Set by tg::keep_packed. It and the copies, of which the latest is last, need the device's
  /// lock.
  bool keeps_packed = false;
  mutable std::vector<PackedCopy> packed;
};

/// Gives the node its value, and lets go of its sources. It needs the lock of the node's device,
/// unless the node is not shared yet.
inline void publish(const graph::Node& node, std::shared_ptr<Stored> stored) {
  node.stored = std::move(stored);
  node.published.store(true, std::memory_order_release);
  node.sources.clear();
}

/// Whether nothing but the caller's `references` leads to a stored node's buffer. Nobody else can
/// then get to it later, so this is safe to act on.
inline bool may_overwrite(const graph::NodeRef& node, int references) {
  return node.use_count() <= references && node->stored.use_count() == 1 &&
         node->stored->buffer.use_count() == 1 && !node->stored->buffer->is_imported();
}

/// A new Input on the buffer of a stored node, whose shape `shape` equals at the bounds.
inline graph::NodeRef share_buffer(const graph::Node& node, graph::Shape shape) {
  auto input = std::make_shared<const graph::Node>(graph::op::Input{}, node.dtype, std::move(shape),
                                                   node.device, std::vector<graph::NodeRef>());
  publish(*input, node.stored);
  return input;
}

}  // namespace tg::runtime

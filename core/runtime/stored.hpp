#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "graph/node.hpp"
#include "runtime/pool.hpp"

namespace tg::runtime {

/// Where a node's value is, or will be once the buffer's ticket is complete.
struct Stored {
  std::shared_ptr<Buffer> buffer;
  /// Elements between neighbours along each dimension.
  std::vector<std::int64_t> strides;
};

/// Gives the node its value, and lets go of its sources. It needs the lock of the node's device,
/// unless the node is not shared yet.
inline void publish(const graph::Node& node, std::shared_ptr<Stored> stored) {
  node.stored = std::move(stored);
  node.published.store(true, std::memory_order_release);
  node.sources.clear();
}

}  // namespace tg::runtime

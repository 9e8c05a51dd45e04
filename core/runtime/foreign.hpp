#pragma once

// Buffers in memory that others own or use. The nodes here have no symbolic sizes.

#include <optional>

#include "graph/node.hpp"
#include "tg/foreign.hpp"

namespace tg::runtime {

std::int64_t dense_bytes(const graph::Node& node);

/// An Input like `model` that lies in the memory, in row-major order, and is never overwritten.
/// Null if the device cannot use the memory.
graph::NodeRef import_buffer(const ForeignMemory& memory, const graph::Node& model);
/// Frees the imports that nothing uses any more, and lets go of their owners. No lock may be held.
void release_imports() noexcept;

/// Where a stored node's buffer is, with no owner. Nothing if the device cannot say.
std::optional<ForeignMemory> export_buffer(const graph::Node& node, bool on_host);

/// The node, or an Input of the same value, stored in row-major order.
graph::NodeRef stored_densely(const graph::NodeRef& node);
/// An Input like `model`, stored densely in new memory whose contents are undefined.
graph::NodeRef blank_like(const graph::Node& model);
// These two take nodes that are stored densely, and do not wait.
graph::NodeRef duplicate(const graph::Node& node);
void overwrite(const graph::Node& target, const graph::Node& source);

}  // namespace tg::runtime

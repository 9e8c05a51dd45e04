#pragma once

#include <cstdint>
#include <vector>

#include "graph/node.hpp"

namespace tg::graph {

using Strides = std::vector<std::int64_t>;

/// PyTorch's kind of view: positions in the row-major order of a node whose symbolic sizes are
/// taken at their bounds. No stride is negative.
struct Layout {
  Shape sizes;
  Strides strides;
  SymInt offset;
};

Layout row_major(Shape sizes);

/// Whether the view shows the node of this shape just as it is.
bool is_identity(const Layout& layout, const Shape& storage);

/// The elements that the view shows: the node itself, or at most a Reshape and a View of it.
NodeRef read_strided(const NodeRef& storage, const Layout& layout);

/// The node with the elements that the view shows replaced. No two of them may coincide.
NodeRef write_strided(const NodeRef& storage, const Layout& layout, const NodeRef& value);

}  // namespace tg::graph

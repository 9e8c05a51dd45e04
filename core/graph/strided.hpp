#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/node.hpp"

namespace tg::graph {

using Strides = std::vector<std::int64_t>;

/// Whether the size is 1 whatever its variables are.
inline bool is_unit(const SymInt& size) { return size.is_same(1); }
/// Whether the shapes are equal whatever their variables are.
bool is_same(const Shape& a, const Shape& b);
/// Whether the shape has no elements whatever its variables are.
bool is_empty(const Shape& shape);
SymInt element_count(const Shape& shape);
/// Such as "[2, n=3]".
std::string to_string(const Shape& shape);

/// PyTorch's kind of view: positions in the row-major order of a node whose symbolic sizes are
/// taken at their bounds. No stride is negative.
struct Layout {
  Shape sizes;
  Strides strides;
  SymInt offset;
  /// Each position is two of the node's elements: a complex number.
  bool has_pairs = false;
};

/// Throws if the sizes are past the limits of a tensor.
Layout row_major(Shape sizes);

/// Whether the strides are those of `row_major`, wherever a stride matters.
bool is_row_major(const Layout& layout);

/// One more than the last position of a view that is not empty.
SymInt extent(const Layout& layout);

/// Whether two elements might share a position, other than by a stride of 0.
bool may_overlap(const Layout& layout);

/// Whether the view shows the node of this shape just as it is.
bool is_identity(const Layout& layout, const Shape& storage);

/// The view of the same elements in the same order with other sizes, if strides can express it.
std::optional<Layout> reshaped(const Layout& layout, const Shape& sizes);

/// A strided view in the graph's terms: Reshape the node to `shape`, then View or Update by `map`.
struct Access {
  Shape shape;
  AffineMap map;
  /// One for each shifted row. A row with room to move is shifted, so every offset has one plan.
  std::vector<SymInt> shifts;
};

/// Keeps the storage's shape unless the view runs across its dimensions. The view is not empty.
Access locate(const Layout& layout, const Shape& storage);

/// The row that is just one of `axes` axes.
AffineRow axis_row(std::size_t axes, std::size_t axis);
AffineMap identity_map(std::size_t rank);

}  // namespace tg::graph

// The traced graph's primitives in ONNX's terms. A Term that stands for a node has the node's rank,
// but may have a size of 1 where its elements only repeat: ONNX broadcasts by itself.
#pragma once

#include <optional>
#include <vector>

#include "export/writer.hpp"
#include "tg/tracing.hpp"

namespace tg::onnx {

/// Positions among the axes of a map.
using Axes = std::vector<std::size_t>;

Shape sizes_of(const Shape& sizes, const Axes& axes);
SymInt count_of(const Shape& sizes);
/// The axes that move a coordinate.
Axes axes_of(const tracing::Coordinate& coordinate);

/// The elements of x, whose row-major order runs over `order`, with one dimension for each axis of
/// `sizes`. Those that are not in `order` have a size of 1.
Term write_arranged(Writer& w, const Term& x, Axes order, const Shape& sizes);
/// With a `fill`, coordinates may be out of bounds, and x has to have its full shape.
Term write_view(Writer& w, Term x, tracing::Map map, const Shape& shape,
                const std::optional<Scalar>& fill = {});
/// The operands have their full shapes, as they do for a contraction.
Term write_update(Writer& w, const Term& base, const Term& value, const tracing::Map& map);
Term write_contraction(Writer& w, const tracing::Node& node, const Term& a, const Term& b);
/// Nothing unless the reduction of this view of x is a MaxPool or an AveragePool.
std::optional<Term> write_pool(Writer& w, const tracing::Node& reduction, const tracing::Node& view,
                               const Term& x);
Term write_elementwise(Writer& w, const tracing::Node& node, const std::vector<Term>& operands);

}  // namespace tg::onnx

#include <algorithm>
#include <numeric>

#include "export/translation.hpp"

namespace tg::onnx {
namespace {

using tracing::Coordinate;
using tracing::Map;

/// Pads x until every coordinate is within it.
Term padded_to_cover(Writer& w, const Term& x, Map& map, const Shape& shape, const Scalar& fill) {
  const std::size_t rank = map.size();
  Shape pads(2 * rank), padded = x.shape;
  for (std::size_t dim = 0; dim < rank; ++dim) {
    SymInt first = map[dim].offset, last = first;
    for (const std::size_t axis : axes_of(map[dim])) {
      SymInt& end = map[dim].steps[axis] < 0 ? first : last;
      end = end + (shape[axis] - 1) * map[dim].steps[axis];
    }
    pads[dim] = std::max<std::int64_t>(-first.min(), 0);
    pads[rank + dim] = std::max<std::int64_t>((last + 1 - x.shape[dim]).max(), 0);
    padded[dim] = padded[dim] + pads[dim] + pads[rank + dim];
    map[dim].offset = map[dim].offset + pads[dim];
  }
  if (is_same_shape(padded, x.shape)) return x;
  // Runtimes pad few dtypes.
  DType dtype = x.dtype;
  if (!is_floating_point(dtype) && element_size(dtype) < 4) dtype = kInt32;
  const std::vector<Term> inputs{w.cast(x, dtype), w.sizes(pads), w.number(fill, dtype)};
  return w.cast(w.node("Pad", inputs, dtype, padded), x.dtype);
}

/// The coordinate's values, with a dimension for each of `axes`.
Term values_of(Writer& w, const Coordinate& coordinate, const Axes& axes, const Shape& shape) {
  Term sum = w.number(coordinate.offset, kInt64);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Shape line(axes.size(), 1);
    line[i] = shape[axes[i]];
    const Term steps =
        w.apply("Mul", {w.range(line[i]), w.number(coordinate.steps[axes[i]], kInt64)});
    sum = w.apply("Add", {sum, w.reshape(steps, line)});
  }
  return sum;
}

/// The row-major position in `source` of each element that the map names.
Term positions_of(Writer& w, const Map& map, const Shape& shape, const Shape& source) {
  Axes all(shape.size());
  std::iota(all.begin(), all.end(), 0);
  Term position = w.expand(w.number(0, kInt64), shape);
  for (std::size_t dim = 0; dim < map.size(); ++dim) {
    const Term outer = w.apply("Mul", {position, w.number(source[dim], kInt64)});
    position = w.apply("Add", {outer, values_of(w, map[dim], all, shape)});
  }
  return position;
}

/// Whether the axes, outermost first, step as one.
bool is_one_run(const Coordinate& coordinate, const Axes& axes, const Shape& shape) {
  for (std::size_t i = 1; i < axes.size(); ++i) {
    if (!(shape[axes[i]] * coordinate.steps[axes[i]]).is_same(coordinate.steps[axes[i - 1]]))
      return false;
  }
  return true;
}

}  // namespace

Shape sizes_of(const Shape& sizes, const Axes& axes) {
  Shape chosen;
  for (const std::size_t axis : axes) chosen.push_back(sizes[axis]);
  return chosen;
}

SymInt count_of(const Shape& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), SymInt(1), std::multiplies());
}

Axes axes_of(const Coordinate& coordinate) {
  Axes axes;
  for (std::size_t axis = 0; axis < coordinate.steps.size(); ++axis) {
    if (coordinate.steps[axis] != 0) axes.push_back(axis);
  }
  return axes;
}

Term write_arranged(Writer& w, const Term& x, Axes order, const Shape& sizes) {
  std::erase_if(order, [&](std::size_t axis) { return sizes[axis].is_same(1); });
  Shape shape = sizes;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (std::ranges::count(order, axis) != 0) continue;
    order.insert(order.begin() + static_cast<std::ptrdiff_t>(axis), axis);
    shape[axis] = 1;
  }
  Term split = w.reshape(x, sizes_of(shape, order));
  if (std::ranges::is_sorted(order)) return split;
  Ints permutation(order.size());
  for (std::int64_t dim = 0; dim < std::ssize(order); ++dim) permutation[order[dim]] = dim;
  return w.node("Transpose", {split}, x.dtype, shape, {{"perm", permutation}});
}

Term write_view(Writer& w, Term x, Map map, const Shape& shape, const std::optional<Scalar>& fill) {
  if (fill) x = padded_to_cover(w, x, map, shape, *fill);
  std::vector<int> users(shape.size());
  for (std::size_t dim = 0; dim < map.size(); ++dim) {
    const bool repeats = x.shape[dim].is_same(1);
    if (repeats) map[dim].offset = 0;
    for (const std::size_t axis : axes_of(map[dim])) {
      if (repeats || shape[axis].is_same(1)) {
        map[dim].steps[axis] = 0;
      } else {
        ++users[axis];
      }
    }
  }
  if (std::ranges::any_of(users, [](int count) { return count > 1; })) {
    const Term positions = positions_of(w, map, shape, x.shape);
    return w.node("Gather", {w.reshape(x, {count_of(x.shape)}), positions}, x.dtype, shape);
  }
  Axes order;
  for (std::size_t dim = map.size(); dim-- > 0;) {
    const Coordinate& coordinate = map[dim];
    Axes axes = axes_of(coordinate);
    std::ranges::sort(axes, std::greater(),
                      [&](std::size_t axis) { return std::abs(coordinate.steps[axis]); });
    const Shape sizes = sizes_of(shape, axes);
    if (is_one_run(coordinate, axes, shape)) {
      x = w.slice(x, dim, coordinate.offset, count_of(sizes),
                  axes.empty() ? 1 : coordinate.steps[axes.back()]);
    } else {
      Shape gathered = x.shape;
      const auto at = static_cast<std::int64_t>(dim);
      gathered.insert(gathered.erase(gathered.begin() + at), sizes.begin(), sizes.end());
      x = w.node("Gather", {x, values_of(w, coordinate, axes, shape)}, x.dtype, gathered,
                 {{"axis", at}});
    }
    order.insert(order.begin(), axes.begin(), axes.end());
  }
  return write_arranged(w, x, order, shape);
}

Term write_update(Writer& w, const Term& base, const Term& value, const Map& map) {
  bool is_block = value.shape.size() == map.size();
  Axes partial;
  for (std::size_t dim = 0; is_block && dim < map.size(); ++dim) {
    for (std::size_t axis = 0; axis < map.size(); ++axis) {
      is_block = is_block &&
                 (value.shape[axis].is_same(1) || map[dim].steps[axis] == (axis == dim ? 1 : 0));
    }
    if (!value.shape[dim].is_same(base.shape[dim])) partial.push_back(dim);
  }
  if (is_block && partial.size() == 1) {
    const std::size_t dim = partial[0];
    const SymInt start = map[dim].offset, end = start + value.shape[dim];
    std::vector<Term> parts{value};
    if (!start.is_same(0)) parts.insert(parts.begin(), w.slice(base, dim, 0, start));
    if (!end.is_same(base.shape[dim]))
      parts.push_back(w.slice(base, dim, end, base.shape[dim] - end));
    return w.node("Concat", parts, base.dtype, base.shape,
                  {{"axis", static_cast<std::int64_t>(dim)}});
  }
  const auto flat = [&](const Term& x) { return w.reshape(x, {count_of(x.shape)}); };
  const Term positions = positions_of(w, map, value.shape, base.shape);
  return w.reshape(w.node("ScatterElements", {flat(base), flat(positions), flat(value)}, base.dtype,
                          {count_of(base.shape)}),
                   base.shape);
}

}  // namespace tg::onnx

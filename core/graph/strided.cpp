#include "graph/strided.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "graph/check.hpp"
#include "graph/symbol.hpp"

namespace tg::graph {
namespace {

constexpr std::size_t max_rank = 64;
/// So that a count of bytes fits in 64 bits with room to spare.
constexpr std::int64_t max_elements = std::int64_t{1} << 59;

std::int64_t capacity(const Shape& shape) {
  std::int64_t count = 1;
  for (const SymInt& size : shape) count *= size.max();
  return count;
}

/// A view, written in the coordinates of one shape of its storage.
class Coordinates {
 public:
  Coordinates(const Layout& layout, const Shape& shape)
      : storage_(row_major(shape)),
        map_(shape.size(), AffineRow{Strides(layout.sizes.size())}),
        starts_(shape.size()),
        spans_(shape.size()),
        sweeps_(shape.size()) {
    if (capacity(shape) <= 1) return;
    for (std::size_t axis = 0; axis < layout.sizes.size(); ++axis) {
      if (layout.sizes[axis].max() <= 1 || layout.strides[axis] == 0) continue;
      const auto [dim, step] = carrier(layout.strides[axis]);
      map_[dim].steps[axis] = step;
      spans_[dim] = spans_[dim] + step * (layout.sizes[axis] - 1);
    }
    std::int64_t rest = layout.offset.hint();
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim].max() <= 1) continue;
      starts_[dim] = rest / storage_.strides[dim];
      rest %= storage_.strides[dim];
    }
    for (const auto& [factor, operand] : linear_form(layout.offset).terms) {
      const auto [dim, step] = carrier(factor);
      starts_[dim] = starts_[dim] + step * (operand - operand.hint());
      sweeps_[dim] += std::abs(step) * (operand.max() - operand.min());
    }
  }

  /// The innermost dimension whose coordinate would carry into the next one out.
  std::optional<std::size_t> overrun() const {
    for (std::size_t dim = map_.size(); dim-- > 0;) {
      const std::int64_t size = storage_.sizes[dim].max();
      if (size * storage_.strides[dim] == capacity(storage_.sizes)) break;
      // Bounds decide where they can, so that all values of a symbol share one graph.
      if (sweeps_[dim] > size || spans_[dim].max() >= size) return dim;
      if (starts_[dim] < 0 || starts_[dim] + spans_[dim] >= size) return dim;
    }
    return std::nullopt;
  }

  Access finish() && {
    Access access{std::move(storage_.sizes), std::move(map_), {}};
    for (std::size_t dim = 0; dim < access.map.size(); ++dim) {
      const SymInt& size = access.shape[dim];
      access.map[dim].shifted = size.max() > 1 && !size.is_same(spans_[dim] + 1);
      if (access.map[dim].shifted) access.shifts.push_back(starts_[dim]);
    }
    return access;
  }

 private:
  /// The outermost dimension along which `distance` is a whole number of steps, and that number.
  std::pair<std::size_t, std::int64_t> carrier(std::int64_t distance) const {
    std::size_t dim = 0;
    while (storage_.sizes[dim].max() <= 1 || distance % storage_.strides[dim] != 0) ++dim;
    return {dim, distance / storage_.strides[dim]};
  }

  Layout storage_;
  AffineMap map_;
  /// For each dimension: the first coordinate, and the distance from there to the last.
  std::vector<SymInt> starts_, spans_;
  /// How far the symbols of the offset can move the first coordinate.
  Strides sweeps_;
};

bool is_plain_reshape(const Layout& layout, const Shape& storage) {
  return layout.offset.is_same(0) && is_row_major(layout) &&
         capacity(layout.sizes) == capacity(storage) &&
         element_count(layout.sizes).is_same(element_count(storage));
}

}  // namespace

bool is_same(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, &SymInt::is_same); }

bool is_empty(const Shape& shape) {
  return std::ranges::any_of(shape, [](const SymInt& size) { return size.max() == 0; });
}

SymInt element_count(const Shape& shape) {
  SymInt count = 1;
  for (const SymInt& size : shape) count = count * size;
  return count;
}

Layout row_major(Shape sizes) {
  if (sizes.size() > max_rank) {
    fail("a tensor of {} dimensions is past the limit of {}", sizes.size(), max_rank);
  }
  Strides strides(sizes.size());
  std::int64_t count = 1;
  for (std::size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = count;
    const std::int64_t size = std::max<std::int64_t>(sizes[dim].max(), 1);
    if (size > max_elements / count)
      fail("a tensor of shape {} is past the limit of 2^59 elements", to_string(sizes));
    count *= size;
  }
  return {std::move(sizes), std::move(strides), 0};
}

bool is_row_major(const Layout& layout) {
  std::int64_t count = 1;
  for (std::size_t dim = layout.sizes.size(); dim-- > 0;) {
    const std::int64_t size = layout.sizes[dim].max();
    if (size > 1 && layout.strides[dim] != count) return is_empty(layout.sizes);
    count *= size;
  }
  return true;
}

SymInt extent(const Layout& layout) {
  SymInt last = layout.offset;
  for (std::size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    last = last + (layout.sizes[dim] - 1) * layout.strides[dim];
  }
  return last + 1;
}

bool may_overlap(const Layout& layout) {
  std::vector<std::pair<std::int64_t, std::int64_t>> steps;
  for (std::size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    const std::int64_t size = layout.sizes[dim].hint();
    if (size > 1 && layout.strides[dim] != 0)
      steps.emplace_back(std::abs(layout.strides[dim]), size);
  }
  std::ranges::sort(steps);
  std::int64_t reach = 0;
  for (const auto& [stride, size] : steps) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

bool is_identity(const Layout& layout, const Shape& storage) {
  return !layout.has_pairs && layout.offset.is_same(0) && is_same(layout.sizes, storage) &&
         is_row_major(layout);
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& sizes) {
  if (is_same(layout.sizes, sizes)) return layout;
  Layout result = row_major(sizes);
  result.offset = layout.offset;
  result.has_pairs = layout.has_pairs;
  if (layout.sizes.empty() || is_empty(layout.sizes)) return result;

  // From the inside out, hand each evenly spaced run of old dimensions to the new ones. A symbolic
  // size is laid out for its bound, so it can only be the outermost of a run.
  std::size_t unassigned = sizes.size();
  SymInt run = 1;
  std::int64_t spacing = layout.strides.back();
  for (std::size_t dim = layout.sizes.size(); dim-- > 0;) {
    run = run * layout.sizes[dim];
    const bool continues =
        dim > 0 && (is_unit(layout.sizes[dim - 1]) ||
                    (!run.is_symbolic() && layout.strides[dim - 1] == run.max() * spacing));
    if (continues) continue;
    SymInt covered = 1;
    const auto has_room = [&] {
      return !covered.is_symbolic() && (run.is_symbolic() || covered.max() < run.max());
    };
    while (unassigned > 0 && (is_unit(sizes[unassigned - 1]) || has_room())) {
      result.strides[--unassigned] = covered.max() * spacing;
      covered = covered * sizes[unassigned];
    }
    if (covered != run) return std::nullopt;
    run = 1;
    if (dim > 0) spacing = layout.strides[dim - 1];
  }
  return unassigned == 0 ? std::optional(std::move(result)) : std::nullopt;
}

Access locate(const Layout& layout, const Shape& storage) {
  for (Shape shape = storage;;) {
    Coordinates coordinates(layout, shape);
    const auto dim = coordinates.overrun();
    if (!dim) return std::move(coordinates).finish();
    if (is_plain_reshape(layout, storage)) {
      return {layout.sizes, identity_map(layout.sizes.size()), {}};
    }
    SymInt& outer = shape[*dim - 1];
    outer = (shape[*dim].is_symbolic() ? outer.max() : outer) * shape[*dim].max();
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(*dim));
  }
}

AffineRow axis_row(std::size_t axes, std::size_t axis) {
  AffineRow row{Strides(axes)};
  row.steps[axis] = 1;
  return row;
}

AffineMap identity_map(std::size_t rank) {
  AffineMap map;
  for (std::size_t dim = 0; dim < rank; ++dim) map.push_back(axis_row(rank, dim));
  return map;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const SymInt& size : shape) {
    text += (text.empty() ? "" : ", ") + size.str();
    if (size.is_symbolic()) text += fmt::format("={}", size.hint());
  }
  return "[" + text + "]";
}

}  // namespace tg::graph

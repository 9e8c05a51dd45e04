#include "autograd/adjoint.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <utility>

#include "autograd/tape.hpp"
#include "graph/check.hpp"

namespace tg::autograd {
namespace {

using namespace build;
using graph::AffineRow;
using graph::axis_row;
using graph::Strides;

/// The axes that move a row, from the longest step to the shortest.
Dims digits_of(const AffineRow& row, const Shape& axes) {
  Dims digits = all_dims(static_cast<int>(axes.size()));
  std::erase_if(digits, [&](int axis) { return row.steps[axis] == 0 || axes[axis].max() <= 1; });
  std::ranges::stable_sort(digits, std::greater(),
                           [&](int axis) { return std::abs(row.steps[axis]); });
  return digits;
}

std::ptrdiff_t rows_moved(const AffineMap& map, std::size_t axis) {
  return std::ranges::count_if(map, [&](const AffineRow& row) { return row.steps[axis] != 0; });
}

bool is_diagonal(const AffineMap& map, const Shape& axes) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].max() > 1 && rows_moved(map, axis) > 1) return true;
  }
  return false;
}

/// Whether the row counts like a number whose digits are its axes, and so never repeats itself.
bool is_positional(const AffineRow& row, const Shape& axes) {
  std::int64_t outer = 0;
  for (const int axis : digits_of(row, axes)) {
    const std::int64_t step = std::abs(row.steps[axis]);
    if (axes[axis].is_symbolic() && (outer != 0 || row.steps[axis] < 0)) return false;
    if (outer != 0 && (outer % step != 0 || outer / step < axes[axis].max())) return false;
    outer = step;
  }
  return true;
}

/// The adjoint of a map of positional rows, in views alone: order the digits, pad each to its
/// base, merge them, and move the result into place.
Value place(const Value& grad, const Shape& shape, const AffineMap& map) {
  const Shape& axes = grad.shape();
  Shape digits, bases, merged;
  Dims axis_of_digit;
  std::vector<bool> reversed(axes.size());
  AffineMap placement = graph::identity_map(map.size());
  for (std::size_t dim = 0; dim < map.size(); ++dim) {
    const AffineRow& row = map[dim];
    std::int64_t outer = 0;
    const auto add_digit = [&](int axis, const SymInt& size, std::int64_t step) {
      axis_of_digit.push_back(axis);
      digits.push_back(size);
      bases.push_back(outer == 0 ? size : outer / step);
      if (outer == 0) merged.push_back(size * step);
      outer = step;
    };
    placement[dim].offset = -row.offset;
    for (const int axis : digits_of(row, axes)) {
      add_digit(axis, axes[axis], std::abs(row.steps[axis]));
      reversed[axis] = row.steps[axis] < 0;
      if (reversed[axis]) placement[dim].offset -= row.steps[axis] * (axes[axis].max() - 1);
    }
    if (outer != 1) add_digit(-1, 1, 1);
  }
  AffineMap ordering(axes.size(), {Strides(digits.size())});
  for (std::size_t digit = 0; digit < digits.size(); ++digit) {
    const int axis = axis_of_digit[digit];
    if (axis < 0) continue;
    ordering[axis].steps[digit] = reversed[axis] ? -1 : 1;
    ordering[axis].offset = reversed[axis] ? axes[axis].max() - 1 : 0;
  }
  const Value ordered = view(grad, digits, std::move(ordering));
  const Value padded = padded_view(ordered, bases, graph::identity_map(bases.size()));
  return padded_view(reshape(padded, merged), shape, std::move(placement));
}

/// The map with each axis replaced by an affine function of `rank` new ones.
AffineMap substitute(const AffineMap& map, const AffineMap& axes, std::size_t rank) {
  AffineMap result;
  for (const AffineRow& row : map) {
    AffineRow& composed = result.emplace_back(AffineRow{Strides(rank), row.offset});
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      composed.offset += row.steps[axis] * axes[axis].offset;
      for (std::size_t i = 0; i < rank; ++i) {
        composed.steps[i] += row.steps[axis] * axes[axis].steps[i];
      }
    }
  }
  return result;
}

/// The gradient of one operand, as contractions of the output's gradient with the other.
///
/// The axes of a positional row become axes of the result. A row that overlaps itself is a sliding
/// window, p = stride * pivot + dilation * tap + offset. There p becomes an axis, and the pivot is
/// solved for. Each remainder of p by the stride is a phase, which only some of the taps reach.
class ContractionAdjoint {
 public:
  ContractionAdjoint(const Value& grad, const Shape& axes, const Value& other,
                     const AffineMap& other_map)
      : grad_(grad), other_(other), other_map_(other_map), axes_(axes), slots_(axes.size(), none) {}

  Value build(const Shape& shape, const AffineMap& map) {
    AffineMap placement;
    for (std::size_t dim = 0; dim < map.size(); ++dim) {
      placement.push_back(is_positional(map[dim], axes_) ? keep(map[dim])
                                                         : slide(map[dim], shape[dim]));
    }
    for (AffineRow& row : placement) row.steps.resize(kept_.size());
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (slots_[axis] != none || graph::is_unit(axes_[axis])) continue;
      slots_[axis] = static_cast<int>(kept_.size() + reduced_.size());
      reduced_.push_back(axes_[axis]);
    }
    do {
      add_phase();
    } while (next_phase());
    if (!result_.defined()) return constant(0, grad_.dtype(), shape, grad_.device());
    return place(result_, shape, placement);
  }

 private:
  static constexpr int none = -1;

  struct Window {
    int pivot, tap;
    std::int64_t stride, dilation, offset;
    /// Taps this far apart are in one phase.
    std::int64_t period;
    /// Names the present phase.
    std::int64_t first_tap = 0;
  };

  void add_axis(AffineRow& placement, std::int64_t step, const SymInt& size) {
    placement.steps.resize(kept_.size());
    placement.steps.push_back(step);
    kept_.push_back(size);
  }

  AffineRow keep(const AffineRow& row) {
    AffineRow placement{{}, row.offset};
    for (const int axis : digits_of(row, axes_)) {
      slots_[axis] = static_cast<int>(kept_.size());
      add_axis(placement, row.steps[axis], axes_[axis]);
    }
    if (placement.steps.empty()) add_axis(placement, 1, 1);
    return placement;
  }

  /// Whether a value of the axis outside its range would be out of an operand's bounds too.
  bool is_bounded(int axis) const {
    if (axis < grad_.rank()) return true;
    const auto row = std::ranges::find(other_map_, axis_row(axes_.size(), axis));
    return row != other_map_.end() && other_.shape()[row - other_map_.begin()].is_same(axes_[axis]);
  }

  AffineRow slide(const AffineRow& row, const SymInt& size) {
    const Dims digits = digits_of(row, axes_);
    ensure(digits.size() == 2, "a sliding window has two axes");
    const auto merit = [&](int axis) { return is_bounded(axis) ? axes_[axis].max() : 0; };
    const bool swapped = merit(digits[1]) > merit(digits[0]);
    const int pivot = digits[swapped ? 1 : 0];
    const int tap = digits[swapped ? 0 : 1];
    ensure(is_bounded(pivot), "an operand spans one axis of a sliding window");
    const std::int64_t stride = row.steps[pivot];
    windows_.push_back({pivot, tap, stride, row.steps[tap], row.offset,
                        std::abs(stride) / std::gcd(stride, row.steps[tap])});
    slots_[pivot] = static_cast<int>(kept_.size());
    AffineRow placement;
    add_axis(placement, 1, size);
    return placement;
  }

  bool next_phase() {
    for (Window& window : windows_) {
      if (++window.first_tap < std::min(window.period, axes_[window.tap].max())) return true;
      window.first_tap = 0;
    }
    return false;
  }

  void add_phase() {
    const std::size_t rank = kept_.size() + reduced_.size();
    AffineMap old_axes;
    for (const int slot : slots_) {
      old_axes.push_back(slot == none ? AffineRow{Strides(rank)} : axis_row(rank, slot));
    }
    Shape shape = kept_;
    Shape reduced = reduced_;
    AffineMap interleaving = graph::identity_map(kept_.size());
    for (const auto& [pivot, tap, stride, dilation, offset, period, first_tap] : windows_) {
      const int p = slots_[pivot];
      const int t = slots_[tap];
      const std::int64_t spacing = std::abs(stride);
      const std::int64_t reach = offset + dilation * first_tap;
      const std::int64_t phase = (reach % spacing + spacing) % spacing;
      shape[p] = (kept_[p] - phase + (spacing - 1)) / spacing;
      reduced[t - kept_.size()] = (axes_[tap] - first_tap + (period - 1)) / period;
      interleaving[p].steps[p] = spacing;
      interleaving[p].offset = phase;
      old_axes[tap].steps[t] = period;
      old_axes[tap].offset = first_tap;
      old_axes[pivot].steps[p] = spacing / stride;
      old_axes[pivot].steps[t] = -dilation * period / stride;
      old_axes[pivot].offset = (phase - reach) / stride;
    }
    if (graph::is_empty(shape)) return;
    const Value part = contract(grad_, {old_axes.begin(), old_axes.begin() + grad_.rank()}, other_,
                                substitute(other_map_, old_axes, rank), shape, reduced);
    if (std::ranges::all_of(windows_, [](const Window& w) { return std::abs(w.stride) == 1; })) {
      result_ = part;
      return;
    }
    if (!result_.defined()) result_ = constant(0, part.dtype(), kept_, part.device());
    result_ = update(result_, part, std::move(interleaving));
  }

  const Value& grad_;
  const Value& other_;
  const AffineMap& other_map_;
  const Shape& axes_;
  /// For each old axis, its position among the kept and then the reduced ones.
  std::vector<int> slots_;
  Shape kept_, reduced_;
  std::vector<Window> windows_;
  Value result_;
};

/// The adjoint of a view that shows elements more than once, as that of a contraction with 1.
Value add_up_windows(const Value& grad, const Shape& shape, const AffineMap& map) {
  const Shape& axes = grad.shape();
  const Value one = constant(1, grad.dtype(), {}, grad.device());
  const Value total = contraction_adjoint(grad.detached(), axes, shape, map, one, {});
  const auto rule = [axes, map](Backward& b) { b.grads[0] = padded_view(b.grad, axes, map); };
  return record(cast(total, grad.dtype()).node, {&grad}, {rule});
}

}  // namespace

Value view_adjoint(const Value& grad, const Shape& shape, const AffineMap& map,
                   const std::vector<SymInt>& shifts, const Value& onto) {
  const auto zeros = [&] { return constant(0, grad.dtype(), shape, grad.device()); };
  if (graph::is_empty(grad.shape()) || graph::is_empty(shape))
    return onto.defined() ? onto : zeros();

  Dims repeated;
  for (int axis = 0; axis < grad.rank(); ++axis) {
    const SymInt& size = grad.shape()[axis];
    if (graph::is_unit(size)) continue;
    if (rows_moved(map, axis) == 0 || size.max() == 1) repeated.push_back(axis);
  }
  const Value summed = sum(grad, repeated);
  AffineMap rest = map;
  for (AffineRow& row : rest) {
    for (std::size_t i = repeated.size(); i-- > 0;)
      row.steps.erase(row.steps.begin() + repeated[i]);
  }

  const Shape& axes = summed.shape();
  // Only strided views are shifted, diagonal or uneven, and once summed they show no element twice.
  // Adding in place keeps the cost of a loop over slices linear.
  const auto is_uneven = [&](const AffineRow& row) {
    return !is_positional(row, axes) && digits_of(row, axes).size() > 2;
  };
  if (!shifts.empty() || is_diagonal(rest, axes) || std::ranges::any_of(rest, is_uneven)) {
    if (!onto.defined()) return update(zeros(), summed, rest, shifts);
    return update(onto, view(onto, axes, rest, shifts) + summed, rest, shifts);
  }
  const bool overlaps =
      !std::ranges::all_of(rest, [&](const AffineRow& row) { return is_positional(row, axes); });
  const Value result = overlaps ? add_up_windows(summed, shape, rest) : place(summed, shape, rest);
  return onto.defined() ? onto + result : result;
}

Value contraction_adjoint(const Value& grad, const Shape& axes, const Shape& shape,
                          const AffineMap& map, const Value& other, const AffineMap& other_map) {
  if (graph::is_empty(axes)) return constant(0, grad.dtype(), shape, grad.device());
  ensure(!is_diagonal(map, axes), "no axis of a contraction moves two rows of an operand");
  return ContractionAdjoint(grad, axes, other, other_map).build(shape, map);
}

}  // namespace tg::autograd

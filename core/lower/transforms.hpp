// Changes to a stage that keep its meaning. All but `flatten` take a stage that was flattened.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "schedule/stage.hpp"

namespace tg::lower {

using graph::ceil_div;
using graph::Index;
using graph::round_up;
using graph::Substitution;
using schedule::Access;
using schedule::Axes;
using schedule::Axis;
using schedule::Expr;
using schedule::ExprRef;
using schedule::Factor;
using schedule::Program;
using schedule::Stage;
/// One number for each axis.
using Sizes = std::vector<std::int64_t>;

Sizes extents(std::span<const Axis> axes);
std::int64_t product(std::span<const std::int64_t> sizes);
/// The item's position. It is appended if it is new.
int number_in(std::vector<int>& items, int item);
/// Such as "2x3".
std::string describe_sizes(const Sizes& sizes);

/// Whether the number of the axis's values is always a multiple of `size`.
bool is_multiple_of(const Axis& axis, std::int64_t size);
/// Whether the address moves to the next element with each step along the axis.
bool is_consecutive(const Index& address, const Axis& axis);

/// Replaces coordinates by addresses, and masks each load that might leave its array.
void flatten(Stage& stage, const Program& program);

/// `value` where 0 <= index < bound. Elsewhere it is zero, and its loads touch no memory.
ExprRef guarded(const ExprRef& value, const Index& index, const Index& bound);

/// The factor's value with its own coordinates replaced, and zero in its padding.
ExprRef value_at(const Factor& factor, const Substitution& coordinates);

/// Writes a contraction as a plain sum of products.
void expand_contraction(Stage& stage);

/// Drops axes with one value, and splits those that are divided. Not for a contraction.
void split_divided_axes(Stage& stage, Program& program);
/// Joins neighbouring axes that every index steps through as one. Not for a contraction.
void join_axes(Stage& stage);

/// Does both for a contraction, with the axes that are no part of a window.
void simplify_contraction(Stage& stage, Program& program);

struct Tiles {
  /// They count the tiles, in the order of the axes that were cut.
  Axes axes;
  /// From an axis as it was, to a tile and a place in it.
  Substitution substitution;
};

/// Shrinks each of Stage::all_axes to its size. The axes keep their variables.
Tiles tile(Stage& stage, const Sizes& sizes, Program& program);
/// The same for one axis, with the variable that counts its tiles given.
Axis cut(Axis& axis, std::int64_t size, int variable, Substitution& substitution);

struct Panels {
  /// One counts the panels, and the other the lanes of each.
  Axis count, lanes;
  ExprRef value;
};

/// Cuts an axis of `value` into whole panels. Lanes past its end are zeros, since leftover
/// denormals would be slow to multiply.
Panels in_panels(const ExprRef& value, const Axis& axis, std::int64_t width, Program& program);

/// Grows `sizes` in multiples of themselves while they fit, along the positions in `order`, from
/// the last. Tiles along an axis come out about equal.
void grow(Sizes& sizes, const Sizes& limits, std::span<const int> order,
          const std::function<bool(const Sizes&)>& fits);
/// The same for all positions, up to a product of `budget`.
Sizes grown(Sizes granules, const Sizes& limits, std::int64_t budget);

void append(Axes& axes, const Axes& more);

/// Cuts the reduce axes to their `sizes`, which has one for each of Stage::all_axes, and adds the
/// axes that count the parts to `tasks`. If there are several, `stage` then stores a partial result
/// for each, contiguous along the axis `innermost`, and the stage that joins them is returned.
std::optional<Stage> split_reduction(Stage& stage, Sizes sizes, int innermost, Axes& tasks,
                                     Program& program);

}  // namespace tg::lower

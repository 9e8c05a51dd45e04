#include "lower/transforms.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

namespace tg::lower {
namespace {

using graph::Fold;
using schedule::both;
using schedule::make;
using schedule::Reduction;
using schedule::Rewriter;
using schedule::within;

std::vector<Index> indices_of(const Stage& stage) {
  std::vector<Index> indices;
  for (const auto& roots : {stage.body(), stage.epilogue()}) {
    for (const ExprRef& part : parts(roots)) {
      indices.insert(indices.end(), part->indices.begin(), part->indices.end());
    }
  }
  for (const schedule::Store& store : stage.stores) indices.push_back(store.coordinates[0]);
  return indices;
}

/// A size at which to split the axis, so that a division in the index no longer cuts through it.
std::optional<std::int64_t> split_point(const Index& index, const Axis& axis) {
  for (const Index::Term& term : index.terms()) {
    const Index::Atom& atom = *term.atom;
    if (const auto inner = split_point(atom.operand, axis)) return inner;
    const std::int64_t factor = atom.operand.factor_of(axis.variable);
    const std::int64_t size = std::gcd(atom.divisor / std::gcd(factor, atom.divisor), axis.extent);
    if (size > 1 && size < axis.extent && size * factor % atom.divisor == 0) return size;
  }
  return std::nullopt;
}

bool split_one(Stage& stage, Axes& axes, Program& program) {
  const std::vector<Index> indices = indices_of(stage);
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (axis->ordered) continue;
    for (const Index& index : indices) {
      const auto size = split_point(index, *axis);
      if (!size) continue;
      Axis inner = *axis;
      Substitution substitution;
      const Axis outer = cut(inner, *size, program.variable_count, substitution);
      if (!std::ranges::all_of(axis->limits,
                               [&](const Index& limit) { return limit % *size == 0; }))
        continue;
      ++program.variable_count;
      inner.limits.clear();
      *axis = inner;
      axes.insert(axis, outer);
      stage.substitute(substitution);
      return true;
    }
  }
  return false;
}

/// If every index steps through the two as through one, `inner` takes the place of both.
bool join_pair(Stage& stage, const Axis& outer, Axis& inner, const std::vector<Index>& indices) {
  const auto steps_as_one = [&](const Index& index) {
    return index.is_linear_in(outer.variable) && index.is_linear_in(inner.variable) &&
           index.factor_of(outer.variable) == index.factor_of(inner.variable) * inner.extent;
  };
  if (outer.ordered || inner.ordered || !inner.limits.empty() || outer.extent == 1 ||
      !std::ranges::all_of(indices, steps_as_one))
    return false;
  for (const Index& limit : outer.limits) inner.limits.push_back(limit * inner.extent);
  inner.extent *= outer.extent;
  stage.substitute({{outer.variable, 0}, {inner.variable, inner.index()}});
  return true;
}

/// Joins axes that are up to `reach` places apart.
void join_within(Stage& stage, Axes& axes, std::ptrdiff_t reach) {
  // Joining two axes changes no other axis's factors, so these stay good.
  const std::vector<Index> indices = indices_of(stage);
  for (std::ptrdiff_t outer = std::ssize(axes) - 1; outer-- > 0;) {
    for (auto inner = outer + 1; inner <= outer + reach && inner < std::ssize(axes); ++inner) {
      if (!join_pair(stage, axes[outer], axes[inner], indices)) continue;
      axes.erase(axes.begin() + outer);
      break;
    }
  }
}

}  // namespace

Sizes extents(std::span<const Axis> axes) {
  Sizes sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.extent);
  return sizes;
}

std::int64_t product(std::span<const std::int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

int number_in(std::vector<int>& items, int item) {
  const auto position = std::ranges::find(items, item) - items.begin();
  if (position == std::ssize(items)) items.push_back(item);
  return static_cast<int>(position);
}

std::string describe_sizes(const Sizes& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

bool is_multiple_of(const Axis& axis, std::int64_t size) {
  return axis.extent % size == 0 &&
         std::ranges::all_of(axis.limits, [&](const Index& limit) { return limit % size == 0; });
}

bool is_consecutive(const Index& address, const Axis& axis) {
  return address.factor_of(axis.variable) == 1 && address.is_linear_in(axis.variable);
}

void flatten(Stage& stage, const Program& program) {
  Rewriter rewriter([&](Expr expr) {
    if (expr.kind != Expr::Kind::Load) return make(std::move(expr));
    const schedule::Array& array = program.arrays[expr.id];
    ExprRef inside;
    for (std::size_t dim = 0; dim < array.shape.size(); ++dim) {
      inside = both(inside, within(expr.indices[dim], array.shape[dim]));
    }
    if (inside) expr.args = {inside};
    expr.indices = {array.address(expr.indices)};
    return make(std::move(expr));
  });
  stage.rewrite(rewriter);
  for (schedule::Store& store : stage.stores) {
    store.coordinates = {program.arrays[store.array].address(store.coordinates)};
  }
}

ExprRef guarded(const ExprRef& value, const Index& index, const Index& bound) {
  const ExprRef inside = within(index, bound);
  if (!inside) return value;
  if (inside->kind == Expr::Kind::Constant) return schedule::constant(value->dtype, 0);
  const std::vector<int> variables = index.variables();
  // A load that the index's variables do not move reads what it would read inside.
  const auto moves = [&](const Expr& load) {
    return std::ranges::any_of(variables,
                               [&](int variable) { return load.indices[0].uses(variable); });
  };
  const ExprRef masked = Rewriter([&](Expr expr) {
    if (expr.kind == Expr::Kind::Load && (moves(expr) || !expr.args.empty())) {
      expr.args = {both(expr.args.empty() ? nullptr : expr.args[0], inside)};
    }
    return make(std::move(expr));
  })(value);
  const bool is_zero_outside = masked->kind == Expr::Kind::Load && !masked->args.empty();
  return is_zero_outside ? masked : schedule::where(inside, masked, 0);
}

ExprRef value_at(const Factor& factor, const Substitution& coordinates) {
  // Guards go on first, while each coordinate is one variable. Their bounds are widened so that
  // they are not taken for granted.
  ExprRef value = factor.value;
  for (const Factor::Dim& dim : factor.dims) {
    if (dim.bound) value = guarded(value, Index::variable(dim.variable, -1, dim.size), *dim.bound);
  }
  return Rewriter(coordinates)(value);
}

void expand_contraction(Stage& stage) {
  if (!stage.is_contraction()) return;
  const auto value = [&](int side) {
    return value_at(stage.factors[side], stage.factors[side].coordinates());
  };
  stage.reductions = {{.fold = Fold::Sum, .value = value(0), .factor = value(1)}};
  stage.factors.clear();
}

void split_divided_axes(Stage& stage, Program& program) {
  for (Axes* axes : {&stage.axes, &stage.reduce_axes}) {
    while (split_one(stage, *axes, program)) {
    }
    std::erase_if(*axes, [](const Axis& axis) { return axis.extent == 1 && axis.limits.empty(); });
  }
}

void join_axes(Stage& stage) {
  join_within(stage, stage.axes, 1);
  join_within(stage, stage.reduce_axes, 1);
}

void simplify_contraction(Stage& stage, Program& program) {
  // For the while it is a plain sum, in which the axes of windows and paddings are `ordered`.
  const Axes all = stage.all_axes();
  std::vector<Factor> factors = std::exchange(stage.factors, {});
  std::set<int> fixed;
  for (const Factor& factor : factors) {
    for (const Factor::Dim& dim : factor.dims) {
      if (!dim.bound && std::ranges::count(all, dim.coordinate, &Axis::index) > 0) continue;
      for (const int variable : dim.coordinate.variables()) fixed.insert(variable);
    }
  }
  const auto is_fixed = [&](int variable) { return fixed.contains(variable); };
  for (Factor& factor : factors) {
    Substitution to_axes;
    std::erase_if(factor.dims, [&](const Factor::Dim& dim) {
      if (dim.bound || std::ranges::any_of(dim.coordinate.variables(), is_fixed)) return false;
      to_axes[dim.variable] = dim.coordinate;
      return true;
    });
    factor.value = Rewriter(to_axes)(factor.value);
  }
  stage.reductions = {{.fold = Fold::Sum, .value = factors[0].value, .factor = factors[1].value}};
  for (Axes* axes : {&stage.axes, &stage.reduce_axes}) {
    for (Axis& axis : *axes) axis.ordered = is_fixed(axis.variable);
    while (axes == &stage.reduce_axes && split_one(stage, *axes, program)) {
    }
    join_within(stage, *axes, std::ssize(*axes));
    for (Axis& axis : *axes) axis.ordered = false;
  }

  const Reduction sum = std::exchange(stage.reductions, {}).front();
  for (Factor& factor : factors) {
    const ExprRef& value = &factor == factors.data() ? sum.value : sum.factor;
    Substitution to_own;
    for (const Axis& axis : stage.all_axes()) {
      if (is_fixed(axis.variable) || !depends_on(value, axis.variable)) continue;
      const Axis own = program.new_axis(axis.extent);
      factor.dims.push_back({own.variable, own.extent, axis.index()});
      to_own[axis.variable] = own.index();
    }
    factor.value = Rewriter(to_own)(value);
  }
  stage.factors = std::move(factors);
}

Axis cut(Axis& axis, std::int64_t size, int variable, Substitution& substitution) {
  Axis tiles{variable, ceil_div(axis.extent, size)};
  for (const Index& limit : axis.limits) tiles.limits.push_back((limit + (size - 1)) / size);
  const Index start = tiles.index() * size;
  if (axis.extent % size != 0) axis.limits.emplace_back(axis.extent);
  for (Index& limit : axis.limits) limit = limit - start;
  // No tile is empty, so one of size 1 is whole.
  std::erase_if(axis.limits, [&](const Index& limit) { return size == 1 || limit.min() >= size; });
  axis.extent = size;
  substitution[axis.variable] = start + axis.index();
  return tiles;
}

Tiles tile(Stage& stage, const Sizes& sizes, Program& program) {
  Tiles tiles;
  auto size = sizes.begin();
  for (Axes* axes : {&stage.axes, &stage.reduce_axes}) {
    for (Axis& axis : *axes) {
      if (*size < axis.extent) {
        tiles.axes.push_back(cut(axis, *size, program.variable_count++, tiles.substitution));
      }
      ++size;
    }
  }
  if (!tiles.axes.empty()) stage.substitute(tiles.substitution);
  return tiles;
}

Panels in_panels(const ExprRef& value, const Axis& axis, std::int64_t width, Program& program) {
  Panels panels{.lanes = axis};
  Substitution substitution;
  panels.count = cut(panels.lanes, width, program.variable_count++, substitution);
  panels.value = schedule::Rewriter(substitution)(value);
  for (const Index& limit : std::exchange(panels.lanes.limits, {})) {
    if (limit % width != 0) panels.value = guarded(panels.value, panels.lanes.index(), limit);
  }
  return panels;
}

void grow(Sizes& sizes, const Sizes& limits, std::span<const int> order,
          const std::function<bool(const Sizes&)>& fits) {
  for (auto position = order.rbegin(); position != order.rend(); ++position) {
    std::int64_t& size = sizes[*position];
    const std::int64_t granule = size;
    const std::int64_t limit = limits[*position];
    const std::int64_t granules = ceil_div(limit, granule);
    size = limit;
    if (granules == 1 || fits(sizes)) continue;
    std::int64_t low = 1;
    for (std::int64_t high = granules; high - low > 1;) {
      const std::int64_t middle = (low + high) / 2;
      size = middle * granule;
      (fits(sizes) ? low : high) = middle;
    }
    size = ceil_div(granules, ceil_div(granules, low)) * granule;
    return;
  }
}

Sizes grown(Sizes granules, const Sizes& limits, std::int64_t budget) {
  std::vector<int> order(limits.size());
  std::iota(order.begin(), order.end(), 0);
  for (const int i : order) granules[i] = std::min(granules[i], limits[i]);
  grow(granules, limits, order, [&](const Sizes& sizes) { return product(sizes) <= budget; });
  return granules;
}

namespace {

/// Adds a store of `value` to a new array, and returns the load that reads it back.
ExprRef pass_on(const ExprRef& value, const Index& address, std::int64_t elements, Stage& stage,
                Program& program) {
  const int array = program.new_array(value->dtype, elements);
  stage.stores.push_back({array, {address}, value});
  return schedule::load(value->dtype, array, {address});
}

}  // namespace

void append(Axes& axes, const Axes& more) { axes.insert(axes.end(), more.begin(), more.end()); }

std::optional<Stage> split_reduction(Stage& stage, Sizes sizes, int innermost, Axes& tasks,
                                     Program& program) {
  std::ranges::copy(extents(stage.axes), sizes.begin());
  const Axes tiles = tile(stage, sizes, program).axes;
  if (tiles.empty()) return std::nullopt;
  append(tasks, tiles);
  Stage finish{.axes = stage.axes, .reduce_axes = tiles};
  finish.lookups = std::exchange(stage.lookups, {});
  finish.stores = std::exchange(stage.stores, {});

  Axes layout = finish.all_axes();
  std::ranges::rotate(layout, layout.begin() + std::ssize(stage.axes));
  std::ranges::stable_partition(layout,
                                [&](const Axis& axis) { return axis.variable != innermost; });
  Index address;
  for (const Axis& axis : layout) address = address * axis.extent + axis.index();
  const auto partial = [&](DType dtype, std::size_t reduction) {
    return pass_on(schedule::result(dtype, static_cast<int>(reduction)), address, volume(layout),
                   stage, program);
  };

  if (stage.is_contraction())
    finish.reductions = {{Fold::Sum, partial(stage.factors[0].value->dtype, 0)}};
  for (std::size_t i = 0, count = stage.reductions.size(); i < count; ++i) {
    const Reduction reduction = stage.reductions[i];
    finish.reductions.push_back({reduction.fold, partial(reduction.dtype(), i)});
    if (!reduction.position) continue;
    stage.reductions.push_back(
        {reduction.fold == Fold::ArgMax ? Fold::Max : Fold::Min, reduction.value});
    finish.reductions.back().position =
        std::exchange(finish.reductions.back().value,
                      partial(reduction.value->dtype, stage.reductions.size() - 1));
  }
  return finish;
}

}  // namespace tg::lower

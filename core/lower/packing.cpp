#include "lower/packing.hpp"

#include <algorithm>
#include <utility>

namespace tg::lower {
namespace {

bool is_packable(const Factor& factor, const Stage& stage, const Program& program) {
  const std::vector<ExprRef> all = schedule::parts({value_at(factor, factor.coordinates())});
  const auto load = std::ranges::find(all, Expr::Kind::Load, &Expr::kind);
  if (load == all.end() || !program.arrays[(*load)->id].keeps_packed) return false;
  const auto is_fixed = [](const Index& index) {
    return std::ranges::all_of(index.variables(), [](int variable) { return variable >= 0; });
  };
  for (const ExprRef& part : all) {
    if (part->kind == Expr::Kind::Parameter || !std::ranges::all_of(part->indices, is_fixed) ||
        (part->kind == Expr::Kind::Load && part->id != (*load)->id))
      return false;
  }
  Axes used = stage.all_axes();
  std::erase_if(used, [&](const Axis& axis) { return !factor.uses(axis.variable); });
  // Windows and wider dtypes would make the copy larger than the weight.
  return std::ranges::all_of(used, [](const Axis& axis) { return axis.limits.empty(); }) &&
         volume(used) * element_size(factor.value->dtype) <= program.arrays[(*load)->id].bytes();
}

}  // namespace

std::array<bool, 2> packable_sides(const Stage& stage, const Program& program) {
  if (!stage.is_contraction()) return {};
  return {is_packable(stage.factors[0], stage, program),
          is_packable(stage.factors[1], stage, program)};
}

Stage pack_columns(Stage& stage, const RegisterTile& tile, Program& program,
                   const tg_target& target) {
  Factor& factor = stage.factors[tile.vector_side];
  const Axes all = stage.all_axes();
  const Axis& columns = all[tile.vector_axis];
  const auto [panels, lanes, value] =
      in_panels(value_at(factor, factor.coordinates()), columns, tile.width(), program);

  // The copy is in the order of the product's loops.
  Stage copy;
  const auto add_if_used = [&](const Axis& axis) {
    if (&axis != &columns && factor.uses(axis.variable)) copy.axes.push_back(axis);
  };
  for (const Axis& axis : std::span(all).first(stage.axes.size())) add_if_used(axis);
  copy.axes.push_back(panels);
  for (const int axis : choose_blocking(stage, tile, target).reduce_order) add_if_used(all[axis]);
  copy.axes.push_back(lanes);
  Index address;
  for (const Axis& axis : copy.axes) address = address * axis.extent + axis.index();
  const int packed = program.new_array(value->dtype, volume(copy.axes));
  copy.stores.push_back({packed, {address}, value});

  Factor read;
  Substitution to_own;
  for (const Axis& axis : all) {
    if (!factor.uses(axis.variable)) continue;
    const Axis own = program.new_axis(axis.extent);
    read.dims.push_back({own.variable, own.extent, axis.index()});
    to_own[axis.variable] = &axis == &columns ? own.index() % tile.width() : own.index();
    if (&axis == &columns) to_own[panels.variable] = own.index() / tile.width();
  }
  read.value = schedule::load(value->dtype, packed, {address.substituted(to_own)});
  factor = std::move(read);
  return copy;
}

}  // namespace tg::lower

// An intermediate is laid out as its stage would best write it. A convolution works on vectors of
// output channels, so it stores channels last, and the stages after it follow what they read.
#include <algorithm>
#include <limits>
#include <numeric>

#include "schedule/schedule.hpp"

namespace tg::schedule {
namespace {

constexpr double enough_lanes_used = 0.6;

/// The size of the only factor that uses the axis, unless a window slides along it; else 0.
double size_of_owner(const Stage& stage, const Axis& axis) {
  double size = 0;
  for (const Factor& factor : stage.factors) {
    double elements = 1;
    bool owns = false;
    for (const Factor::Dim& dim : factor.dims) {
      elements *= static_cast<double>(dim.size);
      if (!dim.coordinate.uses(axis.variable)) continue;
      owns = true;
      for (const Axis& inner : stage.reduce_axes) {
        if (dim.coordinate.uses(inner.variable)) return 0;
      }
    }
    if (owns && size > 0) return 0;
    if (owns) size = elements;
  }
  return size;
}

/// Whether the axis is one of several places of an image whose memory does not run along it.
bool lies_across_image(const Stage& stage, const Axis& axis, const Program& program) {
  const auto side = stage.factors[0].uses(axis.variable) ? 0 : 1;
  const auto is_place = [&](const Axis& other) {
    return stage.factors[side].uses(other.variable) &&
           !stage.factors[1 - side].uses(other.variable);
  };
  return std::ranges::count_if(stage.axes, is_place) > 1 &&
         std::ranges::none_of(accesses(stage), [&](const Access& access) {
           return access.in_body &&
                  program.arrays[access.array].address(access.coordinates).step(axis.variable) == 1;
         });
}

/// The last axis if it fills vectors well; else such an axis of the factor that is cheaper to pack.
Axes contraction_order(const Stage& stage, const Program& program, const tg_target& target) {
  const int lanes = lanes_for(stage.factors[0].value->dtype, target);
  Axes axes = stage.axes;
  auto best = axes.end();
  double smallest = std::numeric_limits<double>::max();
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    const double size = size_of_owner(stage, *axis);
    const double used = static_cast<double>(axis->extent) /
                        static_cast<double>(graph::round_up(axis->extent, lanes));
    if (size == 0 || used < enough_lanes_used) continue;
    if (best != axes.end() && lies_across_image(stage, *axis, program)) continue;
    if (size <= smallest || axis + 1 == axes.end()) {
      smallest = size;
      best = axis;
    }
  }
  if (best != axes.end()) std::rotate(best, best + 1, axes.end());
  return axes;
}

/// The axes that the largest load uses take its order. The others keep their places.
Axes reading_order(const Stage& stage, const Program& program) {
  const Index address = main_address(stage, program, true);
  const auto step = [&](const Axis& axis) { return address.step(axis.variable); };
  Axes used = stage.axes;
  std::erase_if(used, [&](const Axis& axis) { return step(axis) == 0; });
  std::ranges::stable_sort(used, std::greater(), step);
  Axes axes = stage.axes;
  auto next = used.begin();
  for (Axis& axis : axes) {
    if (step(axis) != 0) axis = *next++;
  }
  return axes;
}

void lay_out(Array& array, const std::vector<Index>& coordinates, const Axes& axes) {
  std::vector<int> depth(coordinates.size(), -1);
  for (std::size_t dim = 0; dim < coordinates.size(); ++dim) {
    for (int i = 0; i < std::ssize(axes); ++i) {
      if (coordinates[dim].uses(axes[i].variable)) depth[dim] = i;
    }
  }
  std::vector<int> order(coordinates.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int dim) { return depth[dim]; });
  array.lay_out(order);
}

}  // namespace

void choose_layouts(const std::vector<Stage>& stages, const tg_target& target, Program& program) {
  std::vector<bool> chosen(program.arrays.size());
  for (const Stage& stage : stages) {
    const Axes axes = stage.is_contraction() ? contraction_order(stage, program, target)
                                             : reading_order(stage, program);
    for (const Store& store : stage.stores) {
      Array& array = program.arrays[store.array];
      if (array.root || chosen[store.array]) continue;
      chosen[store.array] = true;
      lay_out(array, store.coordinates, axes);
      // A copy with the very strides of its source may take over its memory.
      const Expr& value = *store.value;
      if (stage.sealed && value.kind == Expr::Kind::Load && value.indices == store.coordinates) {
        const Array& source = program.arrays[value.id];
        if (source.shape == array.shape && source.bytes() == array.bytes())
          array.strides = source.strides;
      }
    }
  }
}

}  // namespace tg::schedule

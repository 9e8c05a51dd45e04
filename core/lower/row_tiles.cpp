#include "lower/row_tiles.hpp"

#include <algorithm>
#include <numeric>

namespace tg::lower {
namespace {

auto& axis_named(auto& stage, int variable) {
  return *std::ranges::find(stage.axes, variable, &Axis::variable);
}

}  // namespace

Axes row_axes(const schedule::Kernel& kernel) {
  Axes axes;
  for (const int variable : kernel.rows[0]) axes.push_back(axis_named(kernel.stages[0], variable));
  return axes;
}

RowTiles::RowTiles(const schedule::Kernel& kernel, Sizes sizes, Program& program)
    : kernel_(kernel), program_(program), sizes_(std::move(sizes)) {
  for (Axis& axis : row_axes(kernel)) {
    Substitution unused;
    axes_.push_back(cut(axis, sizes_[axes_.size()], program.variable_count++, unused));
  }
}

schedule::Array RowTiles::tile_of(int array) const {
  const schedule::Array& whole = program_.arrays[array];
  schedule::Array tile = whole;
  std::vector<Index> origin(whole.shape.size());
  for (std::size_t i = 0; i < kernel_.stages.size(); ++i) {
    const Stage& stage = kernel_.stages[i];
    const auto store = std::ranges::find(stage.stores, array, &schedule::Store::array);
    for (std::size_t row = 0; store != stage.stores.end() && row < axes_.size(); ++row) {
      const Index index = axis_named(stage, kernel_.rows[i][row]).index();
      const auto dim = std::ranges::find(store->coordinates, index) - store->coordinates.begin();
      tile.shape[dim] = sizes_[row];
      origin[dim] = axes_[row].index() * -sizes_[row];
    }
  }
  std::vector<int> order(whole.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int dim) { return whole.strides[dim]; });
  tile.lay_out(order);
  tile.origin = tile.address(origin);
  return tile;
}

std::vector<Stage> RowTiles::cut_stages() const {
  std::vector<Stage> stages = kernel_.stages;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    flatten(stages[i], program_);
    Substitution substitution;
    for (std::size_t row = 0; row < axes_.size(); ++row) {
      cut(axis_named(stages[i], kernel_.rows[i][row]), sizes_[row], axes_[row].variable,
          substitution);
    }
    stages[i].substitute(substitution);
  }
  return stages;
}

}  // namespace tg::lower

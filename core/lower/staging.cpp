#include "lower/staging.hpp"

#include <algorithm>
#include <utility>

#include "lower/loops.hpp"

namespace tg::lower {
namespace {

/// One dimension of the staged copy.
struct Side {
  /// What the copy loops over.
  Axis axis;
  /// The place along it, in terms of the stage's axes.
  Index place;
  /// The highest is innermost.
  double rank = 0;
};

class Stager {
 public:
  Stager(Emitter& emitter, const Stage& stage, int side, const RegisterTile& tile,
         const std::vector<int>& reduce_order)
      : emitter_(emitter),
        axes_(stage.all_axes()),
        factor_(stage.factors[side]),
        tile_(tile),
        reduce_order_(reduce_order),
        holds_vectors_(side == tile.vector_side) {}

  Source emit() {
    std::vector<bool> in_window(axes_.size());
    for (const Factor::Dim& dim : factor_.dims) {
      const std::vector<int> members = axes_in(dim);
      coordinates_[dim.variable] = dim.coordinate;
      if (!is_window(dim, members)) continue;
      add_window(dim, members);
      for (const int axis : members) in_window[axis] = true;
    }
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      const bool is_vector_axis = holds_vectors_ && axis == tile_.vector_axis;
      if (!in_window[axis] && !is_vector_axis && dims_using(axis) > 0) {
        sides_.push_back({axes_[axis], axes_[axis].index(), loop_rank(axis)});
      }
    }
    ExprRef value = value_at(factor_, coordinates_);
    if (holds_vectors_) {
      value = add_panels(value);
    } else {
      rank_as_stored(value);
    }
    return copy(value);
  }

 private:
  std::vector<int> axes_in(const Factor::Dim& dim) const {
    std::vector<int> members;
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      if (dim.coordinate.uses(axes_[axis].variable)) members.push_back(axis);
    }
    return members;
  }

  std::int64_t dims_using(int axis) const {
    return std::ranges::count_if(factor_.dims, [&](const Factor::Dim& dim) {
      return dim.coordinate.uses(axes_[axis].variable);
    });
  }

  /// The part of the coordinate that moves within the block, counted from its lowest value.
  Index place_in(const Factor::Dim& dim, const std::vector<int>& members) const {
    Index place;
    for (const int axis : members)
      place = place + axes_[axis].index() * dim.coordinate.factor_of(axes_[axis].variable);
    return place - place.min();
  }

  /// Whether the axes overlap along the dimension, so that it is smaller than they are together.
  bool is_window(const Factor::Dim& dim, const std::vector<int>& members) const {
    std::int64_t points = 1;
    for (const int axis : members) {
      const bool start_varies =
          dim.coordinate.factor_of(axes_[axis].variable) < 0 && !axes_[axis].limits.empty();
      if (start_varies || dims_using(axis) > 1 || (holds_vectors_ && axis == tile_.vector_axis))
        return false;
      points *= axes_[axis].extent;
    }
    return place_in(dim, members).max() + 1 < points;
  }

  double loop_rank(int axis) const {
    const auto found = std::ranges::find(reduce_order_, axis);
    return found == reduce_order_.end() ? -1 : static_cast<double>(found - reduce_order_.begin());
  }

  void add_window(const Factor::Dim& dim, const std::vector<int>& members) {
    Side side{.place = place_in(dim, members), .rank = -1};
    side.axis = emitter_.program().new_axis(side.place.max() + 1);
    const Index start = dim.coordinate - side.place;
    if (!dim.bound && start.max() + side.axis.extent > dim.size)
      side.axis.limits.push_back(dim.size - start);
    for (const int axis : members) side.rank = std::max(side.rank, loop_rank(axis));
    coordinates_[dim.variable] = start + side.axis.index();
    sides_.push_back(std::move(side));
  }

  ExprRef add_panels(const ExprRef& whole) {
    const Axis& axis = axes_[tile_.vector_axis];
    const std::int64_t width = tile_.width();
    const auto [panels, lanes, value] = in_panels(whole, axis, width, emitter_.program());
    sides_.push_back({panels, axis.index() / width, -2});
    sides_.push_back({lanes, axis.index() % width, static_cast<double>(axes_.size())});
    return value;
  }

  void rank_as_stored(const ExprRef& value) {
    const std::vector<ExprRef> parts = schedule::parts({value});
    const auto load = std::ranges::find(parts, Expr::Kind::Load, &Expr::kind);
    if (load == parts.end()) return;
    for (Side& side : sides_) side.rank = -(*load)->indices[0].step(side.axis.variable);
  }

  Source copy(const ExprRef& value) {
    std::ranges::stable_sort(sides_, {}, &Side::rank);
    const std::int64_t line =
        std::max<std::int64_t>(emitter_.target().cache_line_bytes, 64) / element_size(value->dtype);
    Stage stage;
    Source source;
    Index written;
    std::int64_t stride = 1;
    for (auto side = sides_.rbegin(); side != sides_.rend(); ++side) {
      // Rows that are a large power of two apart would evict each other.
      if (stride % (16 * line) == 0) stride += line;
      source.address = source.address + side->place * stride;
      written = written + side->axis.index() * stride;
      stage.axes.insert(stage.axes.begin(), side->axis);
      stride *= side->axis.extent;
    }
    source.array = emitter_.new_private(value->dtype, stride);
    stage.stores.push_back({source.array, {written}, value});
    emit_loops(emitter_, std::move(stage));
    return source;
  }

  Emitter& emitter_;
  Axes axes_;
  const Factor& factor_;
  const RegisterTile& tile_;
  const std::vector<int>& reduce_order_;
  bool holds_vectors_;
  std::vector<Side> sides_;
  /// From the factor's own coordinates to the axes of the copy.
  Substitution coordinates_;
};

}  // namespace

Source source_in_place(const Factor& factor) {
  return {factor.value->id, factor.value->indices[0].substituted(factor.coordinates())};
}

Source stage_factor(Emitter& emitter, const Stage& stage, int side, const RegisterTile& tile,
                    const std::vector<int>& reduce_order) {
  return Stager(emitter, stage, side, tile, reduce_order).emit();
}

}  // namespace tg::lower

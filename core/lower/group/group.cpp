#include "lower/group/group.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "graph/check.hpp"
#include "lower/accumulator.hpp"
#include "lower/group/vectors.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

using schedule::within;

/// Larger groups leave each thread fewer registers, and gain nothing.
constexpr std::int64_t threads_per_group = 256;
/// The partial results that one thread joins between two barriers.
constexpr std::int64_t joined_at_once = 16;

/// Leaves an axis that counts vectors, and returns the variable of the lanes.
int take_lanes(Stage& stage, Axis& axis, int lanes, Emitter& emitter) {
  const int variable = axis.variable;
  if (lanes == 1) return variable;
  Substitution substitution;
  Axis inner = axis;
  axis = cut(inner, lanes, emitter.program().variable_count++, substitution);
  stage.substitute(substitution);
  schedule::Rewriter masks = whole_masks(inner);
  stage.rewrite(masks);
  emitter.bind(variable, {});
  return variable;
}

void emit_map(const Group& group, Stage& stage) {
  Emitter& emitter = group.emitter();
  const int lanes = whole_lanes(stage, stage.axes.back(), emitter.target());
  const int variable = take_lanes(stage, stage.axes.back(), lanes, emitter);
  Axes shared;
  Axes ordered;
  for (const Axis& axis : stage.axes) (axis.ordered ? ordered : shared).push_back(axis);
  group.spread(shared, group.thread(), group.size(), [&] {
    emitter.loops(ordered, [&] { Point(emitter, variable, lanes).finish(stage, {}); });
  });
}

/// Teams of threads fold the results, as many at a time as there are teams.
class TeamFold {
 public:
  TeamFold(const Group& group, Stage& stage, const Team& team)
      : group_(group),
        emitter_(group.emitter()),
        builder_(emitter_.builder()),
        stage_(stage),
        team_(team.size),
        teams_(group.size() / team_),
        is_along_(folds_along_memory(stage)),
        member_(is_along_ ? group.thread() % team_ : group.thread() / teams_) {
    Axis& axis = is_along_ ? stage.reduce_axes.back() : stage.axes.back();
    lanes_ = whole_lanes(stage, axis, emitter_.target());
    if (!is_along_) lanes_ = std::min(lanes_, team.most_results);
    variable_ = take_lanes(stage, axis, lanes_, emitter_);
    result_lanes_ = is_along_ ? 1 : lanes_;
  }

  void emit() {
    const std::int64_t points = volume(stage_.axes);
    const Axis round = emitter_.program().new_axis(ceil_div(points, teams_));
    const Index point =
        round.index() * teams_ + (is_along_ ? group_.thread() / team_ : group_.thread() % teams_);
    // Every thread takes every round, since all must reach the barriers.
    emitter_.loops({&round, 1}, [&] {
      std::vector<Accumulator> sums;
      for (const schedule::Reduction& reduction : stage_.reductions) {
        sums.emplace_back(emitter_, reduction, lanes_, team_ == 1 && lanes_ == result_lanes_);
      }
      at(point, nullptr, [&] {
        group_.spread(stage_.reduce_axes, member_, team_, [&] {
          Point term(emitter_, variable_, lanes_);
          for (Accumulator& sum : sums) sum.add(term, {});
        });
      });
      if (is_along_) std::ranges::for_each(sums, &Accumulator::fold_lanes);
      const bool used_shared_memory = join(sums);
      at(point, within(member_, 1), [&] {
        std::vector<Value> results;
        for (const Accumulator& sum : sums) results.push_back(sum.result());
        Point(emitter_, variable_, result_lanes_).finish(stage_, results);
      });
      if (used_shared_memory && round.extent > 1) builder_.barrier();
    });
  }

 private:
  void at(const Index& point, const ExprRef& condition, const std::function<void()>& body) {
    emitter_.when(schedule::both(within(point, volume(stage_.axes)), condition),
                  [&] { emitter_.at_position(stage_.axes, point, body); });
  }

  /// Brings each team's results to its first member. Returns whether that took shared memory.
  bool join(std::vector<Accumulator>& sums) {
    const std::int64_t spacing = is_along_ ? 1 : teams_;
    const std::int64_t subgroup = emitter_.target().subgroup_size;
    std::int64_t joined = 1;
    for (; joined < team_ && joined * spacing < subgroup && group_.size() % subgroup == 0;
         joined *= 2) {
      for (Accumulator& sum : sums) {
        sum.absorb([&](Value part, int) {
          return builder_.subgroup_xor(part, static_cast<int>(joined * spacing));
        });
      }
    }
    if (joined == team_) return false;
    for (; joined < team_; joined *= joined_at_once) {
      join_in_shared_memory(sums, joined, spacing, std::min(joined_at_once, team_ / joined));
    }
    return true;
  }

  /// Every `joined`th member holds a partial result. Each `count`th of those takes in the next
  /// ones.
  void join_in_shared_memory(std::vector<Accumulator>& sums, std::int64_t joined,
                             std::int64_t spacing, std::int64_t count) {
    // Places are packed, so that a later level needs less memory.
    const std::int64_t holders = team_ / joined;
    const Index place =
        is_along_ ? group_.thread() / joined : member_ / joined * teams_ + group_.thread() % teams_;
    std::vector<std::vector<Value>> memories;
    for (const Accumulator& sum : sums) {
      std::vector<Value>& parts = memories.emplace_back();
      for (const Value& part : sum.state())
        parts.push_back(builder_.shared_memory(part.dtype, holders * teams_ * result_lanes_));
    }
    emitter_.when(within(member_ % joined, 1), [&] {
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const std::vector<Value> state = sums[i].state();
        for (std::size_t part = 0; part < state.size(); ++part)
          builder_.store(memories[i][part], emitter_.index(place * result_lanes_), state[part]);
      }
    });
    builder_.barrier();
    const Axis other = emitter_.program().new_axis(count - 1);
    emitter_.when(within(member_ % (joined * count), 1), [&] {
      emitter_.loops({&other, 1}, [&] {
        const Value theirs =
            emitter_.index((place + (other.index() + 1) * spacing) * result_lanes_);
        for (std::size_t i = 0; i < sums.size(); ++i) {
          sums[i].absorb([&](Value, int part) {
            return builder_.load(memories[i][part], theirs, result_lanes_);
          });
        }
      });
    });
  }

  const Group& group_;
  Emitter& emitter_;
  ir::Builder& builder_;
  Stage& stage_;
  std::int64_t team_;
  std::int64_t teams_;
  /// Whether a team's members are neighbours. Otherwise neighbours are in different teams.
  bool is_along_;
  Index member_;
  int variable_ = 0;
  int lanes_ = 1;
  int result_lanes_ = 1;
};

}  // namespace

std::int64_t most_threads(const tg_target& target) {
  std::int64_t most = std::min<std::int64_t>(threads_per_group, target.max_group_invocations);
  if (target.max_group_size[0] != 0) most = std::min<std::int64_t>(most, target.max_group_size[0]);
  return power_below(most);
}

Group::Group(Emitter& emitter, int size)
    : emitter_(emitter), thread_(emitter.program().new_axis(size)) {
  emitter.bind(thread_.variable, emitter.builder().local_id(emitter.integer(0).dtype, 0));
}

std::array<std::uint32_t, 3> Group::for_groups(const Axes& axes,
                                               const std::function<void()>& body) const {
  const std::int64_t groups = volume(axes);
  std::array<std::uint32_t, 3> grid{};
  Index position;
  std::int64_t covered = 1;
  for (int side = 0; side < 3; ++side) {
    const std::uint32_t limit = emitter_.target().max_grid[side];
    const std::int64_t left = ceil_div(groups, covered);
    const Axis axis =
        emitter_.program().new_axis(ceil_div(left, ceil_div(left, limit != 0 ? limit : INT32_MAX)));
    emitter_.bind(axis.variable, emitter_.builder().group_id(emitter_.integer(0).dtype, side));
    position = position + axis.index() * covered;
    covered *= axis.extent;
    grid[side] = static_cast<std::uint32_t>(axis.extent);
  }
  if (covered < groups)
    fail("a tensor is too large for this device, which cannot run {} groups at once", groups);
  emitter_.when(within(position, groups), [&] { emitter_.at_position(axes, position, body); });
  return grid;
}

void Group::spread(const Axes& axes, const Index& member, std::int64_t count,
                   const std::function<void()>& body) const {
  if (count == 1) return emitter_.loops(axes, body);
  // The fewest inner axes that keep most threads busy are shared. Each thread loops over the
  // others.
  const std::span<const Axis> all = axes;
  std::size_t outer = all.size();
  while (outer > 0 &&
         8 * volume(all.subspan(outer)) < 7 * round_up(volume(all.subspan(outer)), count))
    --outer;
  const std::span<const Axis> inner = all.subspan(outer);
  const std::int64_t points = volume(inner);
  Axis round = emitter_.program().new_axis(ceil_div(points, count));
  if (!inner.empty()) {
    for (const Index& limit : inner.front().limits) {
      round.limits.push_back((limit * volume(inner.subspan(1)) + (count - 1)) / count);
    }
  }
  const Index point = round.index() * count + member;
  emitter_.loops(all.first(outer), [&] {
    emitter_.loops({&round, 1}, [&] {
      emitter_.when(within(point, points), [&] { emitter_.at_position(inner, point, body); });
    });
  });
}

bool folds_along_memory(const Stage& stage) {
  if (stage.reduce_axes.empty()) return false;
  if (volume(stage.axes) == 1) return true;
  int along = 0;
  for (const Access& access : accesses(stage)) {
    const double inner = access.coordinates[0].step(stage.reduce_axes.back().variable);
    const double across = access.coordinates[0].step(stage.axes.back().variable);
    if (access.in_body && inner > 0 && across > 0) along += inner < across ? 1 : -1;
  }
  return along > 0;
}

std::string emit_group_loops(const Group& group, Stage stage, const Team& team) {
  std::string text = "threads over " + describe_sizes(extents(stage.axes));
  if (stage.is_map()) {
    emit_map(group, stage);
    return text;
  }
  text += fmt::format(" folding {} in teams of {}", describe_sizes(extents(stage.reduce_axes)),
                      team.size);
  TeamFold(group, stage, team).emit();
  return text;
}

}  // namespace tg::lower

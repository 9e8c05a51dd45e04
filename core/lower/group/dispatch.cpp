// Cuts a structured kernel into groups of threads.
#include <algorithm>
#include <iterator>
#include <utility>

#include "lower/dispatch.hpp"
#include "lower/group/vectors.hpp"
#include "lower/loops.hpp"
#include "lower/row_tiles.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

/// Neighbouring threads whose accesses a device joins.
constexpr std::int64_t coalesced_threads = 32;
constexpr std::int64_t busy_threads_per_core = 1024;
/// Terms for one thread: enough to repay joining a team, and few enough to keep rounding small.
constexpr std::int64_t fewest_terms = 8;
constexpr std::int64_t most_terms = 1024;

std::int64_t busy_threads(const tg_target& target) {
  return busy_threads_per_core * schedule::cores_of(target);
}

/// The largest team whose partial results fit in the shared memory that is left for them.
/// Each thread has so many `shares` of them: one for each stage, or for each lane.
std::int64_t largest_team(const Stage& stage, std::int64_t threads, std::int64_t shares,
                          const tg_target& target) {
  std::int64_t bytes = 0;
  for (const schedule::Reduction& reduction : stage.reductions) {
    bytes += element_size(reduction.value->dtype) +
             (reduction.position ? element_size(reduction.dtype()) : 0);
  }
  const bool fits = bytes * (threads + threads / 8) * shares <=
                    static_cast<std::int64_t>(target.shared_bytes / 2);
  return fits ? std::min(threads, power_below(volume(stage.reduce_axes) / fewest_terms)) : 1;
}

/// An axis other than the last along which the load is consecutive, if both are worth a square.
const Axis* crossing_axis(const Expr& load, const Axes& axes) {
  if (load.kind != Expr::Kind::Load || axes.back().extent < 8 ||
      load.indices[0].step(axes.back().variable) <= 2)
    return nullptr;
  const auto axis = std::ranges::find_if(axes, [&](const Axis& other) {
    return other.extent >= 8 && is_consecutive(load.indices[0], other);
  });
  return axis == axes.end() ? nullptr : &*axis;
}

/// If a load crosses the order of the stores, each group passes a square of it through shared
/// memory.
bool transpose_in_squares(Stage& stage, Dispatch& dispatch, Program& program,
                          const tg_target& target) {
  const auto crosses = [&](const ExprRef& part) {
    return crossing_axis(*part, stage.axes) != nullptr;
  };
  std::vector<ExprRef> loads = parts(stage.epilogue());
  const auto first = std::ranges::find_if(loads, crosses);
  constexpr std::int64_t pitch = coalesced_threads + 1;
  constexpr std::int64_t elements = coalesced_threads * pitch;
  if (first == loads.end() || !stage.lookups.empty()) return false;
  const int across = crossing_axis(**first, stage.axes)->variable;
  std::ranges::stable_partition(std::span(stage.axes).first(stage.axes.size() - 1),
                                [&](const Axis& axis) { return axis.variable != across; });
  Sizes sizes(stage.axes.size(), 1);
  std::fill(sizes.end() - 2, sizes.end(), coalesced_threads);
  append(dispatch.tasks, tile(stage, sizes, program).axes);

  Stage copy{.axes = stage.axes};
  std::swap(copy.axes[copy.axes.size() - 2], copy.axes.back());
  const Index place = copy.axes.back().index() * pitch + stage.axes.back().index();
  auto room = static_cast<std::int64_t>(target.shared_bytes);
  schedule::Rewriter through_squares([&](Expr expr) {
    const Axis* axis = crossing_axis(expr, stage.axes);
    const std::int64_t bytes = elements * element_size(expr.dtype);
    if (axis == nullptr || axis->variable != across || bytes > room)
      return schedule::make(std::move(expr));
    room -= bytes;
    const int square = program.new_array(expr.dtype, elements);
    dispatch.scratch[square] = elements;
    copy.stores.push_back({square, {place}, schedule::make(std::move(expr))});
    return schedule::load(copy.stores.back().value->dtype, square, {place});
  });
  stage.rewrite(through_squares);
  dispatch.threads = static_cast<int>(most_threads(target));
  dispatch.parts.push_back({std::move(copy)});
  return true;
}

void group_map(Stage& stage, Dispatch& dispatch, Program& program, const tg_target& target) {
  if (transpose_in_squares(stage, dispatch, program, target)) return;
  const int lanes = whole_lanes(stage, stage.axes.back(), target);
  Sizes granules;
  std::int64_t serial = 1;
  for (const Axis& axis : stage.axes) {
    granules.push_back(axis.ordered                  ? axis.extent
                       : &axis == &stage.axes.back() ? coalesced_threads * lanes
                                                     : 1);
    if (axis.ordered) serial *= axis.extent;
  }
  const std::int64_t vectors = volume(stage.axes) / serial / lanes;
  const std::int64_t each = std::clamp<std::int64_t>(vectors / (4 * busy_threads(target)), 1, 4);
  const Sizes sizes =
      grown(granules, extents(stage.axes), most_threads(target) * each * lanes * serial);
  append(dispatch.tasks, tile(stage, sizes, program).axes);
  dispatch.threads = static_cast<int>(
      std::min(most_threads(target), power_above(volume(stage.axes) / serial / lanes)));
}

std::optional<Stage> group_reduction(Part& part, Dispatch& dispatch, Program& program,
                                     const tg_target& target) {
  Stage& stage = part.stage;
  const std::int64_t threads = most_threads(target);
  const bool along = folds_along_memory(stage);
  int lanes = along ? 1 : whole_lanes(stage, stage.axes.back(), target);
  if (largest_team(stage, threads, lanes, target) < largest_team(stage, threads, 1, target))
    lanes = 1;
  const std::int64_t points = volume(stage.axes) / lanes;
  const std::int64_t depth = volume(stage.reduce_axes);
  const std::int64_t lacking = power_above(ceil_div(busy_threads(target), points));
  const std::int64_t wanted =
      along
          ? std::max(lacking, coalesced_threads)
          : std::min(lacking, ceil_div(threads, std::min(coalesced_threads, power_above(points))));
  const std::int64_t team = std::min(wanted, largest_team(stage, threads, 1, target));
  part.team = {static_cast<int>(team), lanes};

  const std::int64_t terms =
      std::clamp(ceil_div(depth, ceil_div(lacking, team) * team), 8 * fewest_terms, most_terms);
  Sizes granules(stage.reduce_axes.size(), 1);
  if (along) granules.back() = team * whole_lanes(stage, stage.reduce_axes.back(), target);
  Sizes sizes = extents(stage.axes);
  for (const std::int64_t size : grown(granules, extents(stage.reduce_axes),
                                       depth <= 2 * terms * team ? depth : terms * team)) {
    sizes.push_back(size);
  }
  std::optional<Stage> finish =
      split_reduction(stage, sizes, stage.axes.back().variable, dispatch.tasks, program);

  Sizes least(stage.axes.size(), 1);
  least.back() = std::min(threads / team, coalesced_threads) * lanes;
  std::ranges::copy(grown(least, extents(stage.axes), threads / team * lanes), sizes.begin());
  append(dispatch.tasks, tile(stage, sizes, program).axes);
  dispatch.threads =
      static_cast<int>(std::min(threads, team * power_above(volume(stage.axes) / lanes)));
  return finish;
}

std::optional<Stage> group_product(Stage& stage, const GroupTile& tiling, Dispatch& dispatch,
                                   Program& program) {
  Sizes sizes(stage.axes.size() - 2, 1);
  sizes.insert(sizes.end(), {tiling.block.rows(), tiling.block.columns(), tiling.task_depth});
  std::optional<Stage> finish =
      split_reduction(stage, sizes, stage.axes.back().variable, dispatch.tasks, program);
  append(dispatch.tasks, tile(stage, sizes, program).axes);
  dispatch.threads = tiling.block.threads();
  return finish;
}

/// A scatter's thread takes all of its ordered axis. Where loops are limited, kernels take turns.
std::vector<Stage> in_turns(const Stage& stage, const tg_target& target) {
  const auto ordered = std::ranges::find_if(stage.axes, &Axis::ordered);
  const auto turn = static_cast<std::int64_t>(target.max_loop_iterations / 8);
  if (ordered == stage.axes.end() || turn == 0 || ordered->extent <= turn) return {stage};
  std::vector<Stage> turns;
  for (std::int64_t start = 0; start < ordered->extent; start += turn) {
    Axis& axis = turns.emplace_back(stage).axes[ordered - stage.axes.begin()];
    axis.extent = std::min(turn, ordered->extent - start);
    for (Index& limit : axis.limits) limit = limit - start;
    turns.back().substitute({{axis.variable, axis.index() + start}});
  }
  return turns;
}

/// What one stage stores for another is kept in shared memory, and in a buffer too if others read
/// it.
Dispatch group_rows(schedule::Kernel& kernel, Program& program, const tg_target& target) {
  const Axes axes = row_axes(kernel);
  const std::int64_t rows = volume(axes);
  std::vector<int> passed;
  std::int64_t bytes = 1;
  std::int64_t longest = 1;
  for (const Stage& stage : kernel.stages) {
    longest = std::max(longest, volume(stage.all_axes()) / rows);
    for (const schedule::Store& store : stage.stores) {
      const auto reads = [&](const Stage& other) {
        return std::ranges::binary_search(arrays_read(other), store.array);
      };
      if (std::ranges::none_of(kernel.stages, reads)) continue;
      passed.push_back(store.array);
      bytes += program.arrays[store.array].bytes() / rows;
    }
  }
  const std::int64_t threads = std::min(most_threads(target), power_above(longest * rows));
  const std::int64_t wanted =
      std::min(std::max(fewest_terms * threads / longest, kernel.least_rows),
               static_cast<std::int64_t>(target.shared_bytes / 2) / bytes);
  const RowTiles tiles(kernel, grown(Sizes(axes.size(), 1), extents(axes), wanted), program);
  Dispatch dispatch{.tasks = tiles.axes(), .threads = static_cast<int>(threads)};

  std::map<int, int> mirrors;
  for (const int array : passed) {
    mirrors[array] = static_cast<int>(program.arrays.size());
    // Only strides and origin are the tile's, since bounds are checked in the whole array's terms.
    schedule::Array mirror = tiles.tile_of(array);
    dispatch.scratch[mirrors[array]] =
        product(std::exchange(mirror.shape, program.arrays[array].shape));
    program.arrays.push_back(std::move(mirror));
  }
  schedule::Rewriter read_mirrors([&](Expr expr) {
    if (expr.kind == Expr::Kind::Load && mirrors.contains(expr.id)) expr.id = mirrors[expr.id];
    return schedule::make(std::move(expr));
  });
  for (Stage& stage : kernel.stages) {
    stage.rewrite(read_mirrors);
    for (const schedule::Store& store : std::exchange(stage.stores, {})) {
      if (mirrors.contains(store.array))
        stage.stores.push_back({mirrors[store.array], store.coordinates, store.value});
      if (std::ranges::count(kernel.internal, store.array) == 0) stage.stores.push_back(store);
    }
  }
  for (Stage& stage : tiles.cut_stages()) {
    simplify_axes(stage, program);
    const std::int64_t idle = ceil_div(threads, power_above(volume(stage.axes)));
    const std::int64_t team =
        std::min(idle, largest_team(stage, threads, std::ssize(kernel.stages), target));
    dispatch.parts.push_back({.stage = std::move(stage), .team = {static_cast<int>(team)}});
  }
  return dispatch;
}

/// Those of a flattened stage: any that pack its factors, its own, and any that join its parts.
void add_dispatches(Stage stage, const char* suffix, std::vector<Dispatch>& dispatches,
                    Program& program, const tg_target& target) {
  Dispatch dispatch{.suffix = suffix};
  Part part{std::move(stage)};
  std::optional<Stage> join;
  part.group_tile = make_matrix_product(part.stage, program, target);
  if (part.group_tile) {
    for (Stage& copy : pack_scattered_factors(part.stage, *part.group_tile, program))
      add_dispatches(std::move(copy), "_pack", dispatches, program, target);
    join = group_product(part.stage, *part.group_tile, dispatch, program);
  } else {
    simplify_axes(part.stage, program);
    if (part.stage.is_map()) {
      group_map(part.stage, dispatch, program, target);
    } else {
      join = group_reduction(part, dispatch, program, target);
    }
  }
  dispatch.parts.push_back(std::move(part));
  dispatches.push_back(std::move(dispatch));
  if (join) add_dispatches(std::move(*join), "_join", dispatches, program, target);
}

/// One dispatch if it fits the Target, and else the stages one after another.
std::vector<Dispatch> group_attention(const schedule::Kernel& kernel, Program& program,
                                      const tg_target& target) {
  Dispatch fused;
  fused.attention = plan_attention(kernel, fused.tasks, program, target);
  if (fused.attention) {
    fused.threads = fused.attention->tile.scores.threads();
    return {std::move(fused)};
  }
  std::vector<Dispatch> dispatches;
  for (const Stage& stage : kernel.stages) {
    std::ranges::move(make_group_dispatches({.stages = {stage}}, program, target),
                      std::back_inserter(dispatches));
  }
  return dispatches;
}

}  // namespace

std::vector<Dispatch> make_group_dispatches(schedule::Kernel kernel, Program& program,
                                            const tg_target& target) {
  if (kernel.stages.size() > 1 && kernel.stages.back().is_contraction())
    return group_attention(kernel, program, target);
  if (kernel.stages.size() > 1) return {group_rows(kernel, program, target)};
  std::vector<Dispatch> dispatches;
  flatten(kernel.stages.front(), program);
  for (Stage& stage : in_turns(kernel.stages.front(), target))
    add_dispatches(std::move(stage), "", dispatches, program, target);
  return dispatches;
}

}  // namespace tg::lower

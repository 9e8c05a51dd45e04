#include "lower/dispatch.hpp"

#include <algorithm>

#include "lower/causal.hpp"
#include "lower/loops.hpp"
#include "lower/packing.hpp"
#include "lower/row_tiles.hpp"
#include "lower/sweep.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

using schedule::cores_of;

/// Instructions on single elements that repay handing them to another thread.
constexpr std::int64_t least_task_work = 1 << 17;
constexpr std::int64_t tasks_per_core = 8;
/// Additions in a row to one accumulator. Rounding error grows with them.
constexpr std::int64_t longest_chain = 1024;
/// Rows far apart that are read side by side. Prefetchers follow only so many.
constexpr std::int64_t most_streams = 32;
/// Rows in a tile that holds a contraction, which stages its other factor for each tile.
constexpr std::int64_t rows_with_contraction = 128;
constexpr std::int64_t most_scratch_bytes = 16 << 20;

std::int64_t work_per_point(const Stage& stage) {
  return volume(stage.reduce_axes) * (cost(stage.body()) + std::ssize(stage.reductions)) +
         cost(stage.epilogue()) + 2 * std::ssize(stage.stores);
}

class LoopSharer {
 public:
  LoopSharer(Stage& stage, Program& program, const tg_target& target)
      : stage_(stage),
        program_(program),
        target_(target),
        plan_(plan_loops(stage, program, target)) {}

  std::optional<Stage> share(Dispatch& dispatch) {
    std::optional<Stage> finish;
    if (!stage_.is_map()) {
      Sizes sizes = extents(stage_.axes);
      for (const std::int64_t size :
           grown(granules(stage_.reduce_axes), extents(stage_.reduce_axes), part_depth())) {
        sizes.push_back(size);
      }
      finish = split_reduction(stage_, sizes, plan_.variable, dispatch.tasks, program_);
    }
    const std::int64_t wanted = ceil_div(
        cores_of(target_) == 1 ? 1 : tasks_per_core * cores_of(target_), volume(dispatch.tasks));
    const std::int64_t points =
        std::max(ceil_div(volume(stage_.axes), wanted), least_task_work / work_per_point(stage_));
    Sizes sizes = grown(granules(stage_.axes), extents(stage_.axes), points);
    for (const Axis& axis : stage_.reduce_axes) sizes.push_back(axis.extent);
    append(dispatch.tasks, tile(stage_, sizes, program_).axes);
    return finish;
  }

 private:
  Sizes granules(const Axes& axes) const {
    Sizes sizes;
    for (const Axis& axis : axes) {
      const bool is_turned = !plan_.transposed.empty() && &axis + 1 == &axes.back();
      sizes.push_back(axis.ordered                      ? axis.extent
                      : axis.variable == plan_.variable ? std::int64_t{plan_.lanes} * plan_.unroll
                      : is_turned                       ? plan_.lanes
                                                        : 1);
    }
    if (&axes == &stage_.axes)
      std::ranges::copy(plan_.abreast, sizes.end() - std::ssize(plan_.abreast));
    return sizes;
  }

  /// How many terms one task folds into each result.
  std::int64_t part_depth() const {
    const std::int64_t depth = volume(stage_.reduce_axes);
    const std::int64_t chains = plan_.is_reduced ? std::int64_t{plan_.lanes} * plan_.unroll : 1;
    std::int64_t most = longest_chain * chains;
    if (plan_.strides_through_pages) {
      // Parts of the depth, unlike parts of the rows, leave each task one run of memory.
      const std::int64_t share = ceil_div(depth, tasks_per_core * cores_of(target_));
      most = can_sweep(stage_) ? std::clamp(share, 2 * most_streams, most) : most_streams;
    }
    if (depth <= 2 * most) most = depth;

    const std::int64_t tasks =
        volume(stage_.axes) / std::min(product(granules(stage_.axes)), volume(stage_.axes));
    const std::int64_t cores = cores_of(target_);
    if (cores == 1 || tasks >= 2 * cores) return most;
    const std::int64_t work_per_term =
        ceil_div(work_per_point(stage_), depth) * volume(stage_.axes) / tasks;
    const std::int64_t worthwhile = std::max(2 * least_task_work / work_per_term, 16 * chains);
    return std::min(most, std::max(worthwhile, ceil_div(depth * tasks, tasks_per_core * cores)));
  }

  Stage& stage_;
  Program& program_;
  const tg_target& target_;
  LoopPlan plan_;
};

std::optional<Stage> share_product(Part& part, const RegisterTile& registers, Dispatch& dispatch,
                                   Program& program, const tg_target& target) {
  Stage& stage = part.stage;
  const Sizes task = choose_sharing(stage, registers, target).task;
  std::optional<Stage> finish = split_reduction(
      stage, task, stage.axes[registers.vector_axis].variable, dispatch.tasks, program);
  append(dispatch.tasks, tile(stage, task, program).axes);
  return finish;
}

Sizes row_tile_sizes(const schedule::Kernel& kernel, const Program& program,
                     const tg_target& target) {
  const Axes axes = row_axes(kernel);
  const std::int64_t rows = volume(axes);
  std::int64_t bytes = 0;
  std::int64_t work = 0;
  for (const Stage& stage : kernel.stages) {
    work += volume(stage.axes) / rows * work_per_point(stage);
    for (const schedule::Store& store : stage.stores)
      bytes += program.arrays[store.array].bytes() / rows;
  }
  const bool multiplies = kernel.stages.front().is_contraction();
  // A third of what is in the first cache is the row being read.
  const auto room = static_cast<std::int64_t>(multiplies ? target.cache_bytes[1] * 3 / 5
                                                         : target.cache_bytes[0] / 3);
  std::int64_t wanted =
      std::min(room / std::max<std::int64_t>(bytes, 1), multiplies ? rows_with_contraction : rows);
  if (cores_of(target) > 1 && work * rows > 2 * least_task_work) {
    wanted = std::min(wanted, ceil_div(rows, 2 * cores_of(target)));
  }
  wanted = std::max(wanted, kernel.least_rows);
  Sizes granules(axes.size(), 1);
  if (!granules.empty() && wanted >= 16) granules.back() = multiplies ? 24 : 16;
  return grown(granules, extents(axes), wanted);
}

Dispatch share_rows(schedule::Kernel& kernel, Program& program, const tg_target& target,
                    int tile_rank) {
  const RowTiles tiles(kernel, row_tile_sizes(kernel, program, target), program);
  Dispatch dispatch{.tasks = tiles.axes()};
  const auto limit = static_cast<std::int64_t>(target.max_private_bytes / 2);
  std::int64_t room = limit != 0 ? std::min(limit, most_scratch_bytes) : most_scratch_bytes;
  for (const int array : kernel.internal) {
    const schedule::Array tile = tiles.tile_of(array);
    if (tile.bytes() > room) continue;
    room -= tile.bytes();
    dispatch.scratch[array] = product(tile.shape);
    program.arrays[array].strides = tile.strides;
    program.arrays[array].origin = tile.origin;
  }
  std::vector<Stage> stages = tiles.cut_stages();
  skip_hidden_keys(kernel, tiles, stages);
  for (Stage& stage : stages) {
    const std::optional<RegisterTile> tile = choose_register_tile(stage, target, {}, tile_rank);
    dispatch.parts.push_back({std::move(stage), tile});
  }
  return dispatch;
}

Dispatch share_packing(Stage stage, Program& program, const tg_target& target) {
  Dispatch dispatch{.suffix = "_pack", .packs = true};
  LoopSharer(stage, program, target).share(dispatch);
  dispatch.parts.push_back({std::move(stage)});
  return dispatch;
}

}  // namespace

std::vector<Dispatch> make_dispatches(schedule::Kernel kernel, Program& program,
                                      const tg_target& target, int tile_rank) {
  if (kernel.stages.size() > 1) return {share_rows(kernel, program, target, tile_rank)};
  std::vector<Dispatch> dispatches;
  std::optional<Stage> next = std::move(kernel.stages.front());
  flatten(*next, program);
  if (next->is_contraction()) simplify_contraction(*next, program);
  for (bool joins = false; next; joins = true) {
    Part part{std::move(*next)};
    part.tile =
        choose_register_tile(part.stage, target, packable_sides(part.stage, program), tile_rank);
    if (part.tile && part.tile->is_packed)
      dispatches.push_back(
          share_packing(pack_columns(part.stage, *part.tile, program, target), program, target));
    Dispatch& dispatch = dispatches.emplace_back();
    if (joins) dispatch.suffix = "_join";
    next = part.tile ? share_product(part, *part.tile, dispatch, program, target)
                     : LoopSharer(part.stage, program, target).share(dispatch);
    dispatch.parts.push_back(std::move(part));
  }
  return dispatches;
}

}  // namespace tg::lower

#include "lower/dispatch.hpp"

#include <algorithm>
#include <numeric>

#include "lower/loops.hpp"

namespace tg::lower {
namespace {

/// Instructions on single elements that repay handing them to another thread.
constexpr std::int64_t least_task_work = 1 << 17;
constexpr std::int64_t tasks_per_core = 8;
/// Additions in a row to one accumulator. Rounding error grows with them.
constexpr std::int64_t longest_chain = 1024;
/// Rows far apart that are read side by side. Prefetchers follow only so many.
constexpr std::int64_t most_streams = 32;
constexpr std::int64_t page_bytes = 4096;
/// Rows in a tile that holds a contraction, which stages its other factor for each tile.
constexpr std::int64_t rows_with_contraction = 128;
constexpr std::int64_t most_scratch_bytes = 16 << 20;

std::int64_t cores_of(const tg_target& target) { return std::max<std::int64_t>(target.cores, 1); }

std::int64_t work_per_point(const Stage& stage) {
  return volume(stage.reduce_axes) * (cost(stage.body()) + std::ssize(stage.reductions)) +
         cost(stage.epilogue()) + 2 * std::ssize(stage.stores);
}

void append(Axes& axes, const Axes& more) { axes.insert(axes.end(), more.begin(), more.end()); }

/// Cuts the reduce axes to `sizes` (one for every axis), and returns the stage that joins the
/// parts.
std::optional<Stage> split(Stage& stage, Sizes sizes, int innermost, Dispatch& dispatch,
                           Program& program) {
  std::ranges::copy(extents(stage.axes), sizes.begin());
  const Tiles parts = tile(stage, sizes, program);
  if (parts.axes.empty()) return std::nullopt;
  append(dispatch.tasks, parts.axes);
  return split_reduction(stage, parts.axes, innermost, program);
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
      finish = split(stage_, sizes, plan_.variable, dispatch, program_);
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
    return sizes;
  }

  /// Whether the fold reads a little of each of many pages, from further away than the cache.
  bool strides_through_pages() const {
    if (plan_.is_reduced || stage_.reduce_axes.empty()) return false;
    return std::ranges::any_of(accesses(stage_), [&](const Access& access) {
      const Index& address = access.coordinates[0];
      const auto size = static_cast<double>(element_size(access.dtype));
      return address.step(stage_.reduce_axes.back().variable) * size >= page_bytes &&
             address.step(plan_.variable) == 1 &&
             static_cast<double>(stage_.axes.back().extent) * size >= page_bytes / 2.0 &&
             program_.arrays[access.array].bytes() >
                 2 * static_cast<std::int64_t>(target_.cache_bytes[1]);
    });
  }

  /// How many terms one task folds into each result.
  std::int64_t part_depth() const {
    const std::int64_t depth = volume(stage_.reduce_axes);
    const std::int64_t chains = plan_.is_reduced ? std::int64_t{plan_.lanes} * plan_.unroll : 1;
    std::int64_t most = strides_through_pages() ? most_streams : longest_chain * chains;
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
  std::optional<Stage> finish =
      split(stage, task, stage.axes[registers.vector_axis].variable, dispatch, program);
  append(dispatch.tasks, tile(stage, task, program).axes);
  return finish;
}

class RowSharer {
 public:
  RowSharer(schedule::Kernel& kernel, Program& program, const tg_target& target)
      : kernel_(kernel), program_(program), target_(target) {
    for (const int variable : kernel.rows[0]) rows_.push_back(row_axis(0, variable));
  }

  Dispatch share() {
    const Sizes sizes = tile_sizes();
    Dispatch dispatch;
    std::vector<Index> starts;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      Substitution unused;
      Axis axis = rows_[row];
      dispatch.tasks.push_back(cut(axis, sizes[row], program_.variable_count++, unused));
      starts.push_back(dispatch.tasks.back().index() * sizes[row]);
    }
    for (std::size_t i = 0; i < kernel_.stages.size(); ++i)
      shrink_internal_arrays(i, sizes, starts, dispatch);
    for (std::size_t i = 0; i < kernel_.stages.size(); ++i) {
      Stage& stage = kernel_.stages[i];
      flatten(stage, program_);
      Substitution substitution;
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        cut(row_axis(i, kernel_.rows[i][row]), sizes[row], dispatch.tasks[row].variable,
            substitution);
      }
      stage.substitute(substitution);
      dispatch.parts.push_back({stage, choose_register_tile(stage, target_)});
    }
    return dispatch;
  }

 private:
  Axis& row_axis(std::size_t stage, int variable) {
    return *std::ranges::find(kernel_.stages[stage].axes, variable, &Axis::variable);
  }

  Sizes tile_sizes() const {
    const std::int64_t rows = volume(rows_);
    std::int64_t bytes = 0;
    std::int64_t work = 0;
    for (const Stage& stage : kernel_.stages) {
      work += volume(stage.axes) / rows * work_per_point(stage);
      for (const schedule::Store& store : stage.stores)
        bytes += program_.arrays[store.array].bytes() / rows;
    }
    const bool multiplies = kernel_.stages.front().is_contraction();
    const auto cache = static_cast<std::int64_t>(multiplies ? target_.cache_bytes[1] * 3 / 5
                                                            : target_.cache_bytes[0] / 2);
    // The row that is read counts as much as the largest that is written.
    std::int64_t wanted =
        std::min(cache / std::max<std::int64_t>(multiplies ? bytes : bytes * 3 / 2, 1),
                 multiplies ? rows_with_contraction : rows);
    if (cores_of(target_) > 1 && work * rows > 2 * least_task_work)
      wanted = std::min(wanted, ceil_div(rows, 2 * cores_of(target_)));
    wanted = std::max(wanted, kernel_.least_rows);
    Sizes granules(rows_.size(), 1);
    if (!granules.empty() && wanted >= 16) granules.back() = multiplies ? 24 : 16;
    return grown(granules, extents(rows_), wanted);
  }

  /// Only one tile of an internal array exists at a time, in each task's own memory.
  void shrink_internal_arrays(std::size_t writer, const Sizes& sizes,
                              const std::vector<Index>& starts, Dispatch& dispatch) {
    for (const schedule::Store& store : kernel_.stages[writer].stores) {
      if (std::ranges::count(kernel_.internal, store.array) == 0) continue;
      schedule::Array& array = program_.arrays[store.array];
      schedule::Array tile = array;
      std::vector<Index> origin(array.shape.size());
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        const Index index = row_axis(writer, kernel_.rows[writer][row]).index();
        const auto dim = std::ranges::find(store.coordinates, index) - store.coordinates.begin();
        tile.shape[dim] = sizes[row];
        origin[dim] = starts[row] * -1;
      }
      std::vector<int> order(array.shape.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater(), [&](int dim) { return array.strides[dim]; });
      tile.lay_out(order);

      const auto limit = static_cast<std::int64_t>(target_.max_private_bytes / 2);
      if (scratch_bytes_ + tile.bytes() >
          (limit != 0 ? std::min(limit, most_scratch_bytes) : most_scratch_bytes))
        continue;
      scratch_bytes_ += tile.bytes();
      dispatch.scratch[store.array] = product(tile.shape);
      array.strides = tile.strides;
      array.origin = tile.address(origin);
    }
  }

  schedule::Kernel& kernel_;
  Program& program_;
  const tg_target& target_;
  Axes rows_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace

std::vector<Dispatch> make_dispatches(schedule::Kernel kernel, Program& program,
                                      const tg_target& target) {
  if (kernel.stages.size() > 1) return {RowSharer(kernel, program, target).share()};
  std::vector<Dispatch> dispatches;
  std::optional<Stage> next = std::move(kernel.stages.front());
  flatten(*next, program);
  while (next) {
    Dispatch& dispatch = dispatches.emplace_back();
    Part part{std::move(*next)};
    part.tile = choose_register_tile(part.stage, target);
    next = part.tile ? share_product(part, *part.tile, dispatch, program, target)
                     : LoopSharer(part.stage, program, target).share(dispatch);
    dispatch.parts.push_back(std::move(part));
  }
  return dispatches;
}

}  // namespace tg::lower

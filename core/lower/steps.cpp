#include "lower/steps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "graph/check.hpp"
#include "lower/dispatch.hpp"
#include "lower/loops.hpp"
#include "lower/structured.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

/// A group runs neighbouring tasks, so that a core reads memory in long runs.
constexpr std::int64_t groups_per_core = 32;
constexpr std::size_t longest_name = 60;

std::int64_t flops_of(const schedule::Kernel& kernel) {
  const auto operations = [](const std::vector<ExprRef>& roots) {
    return std::ranges::count(parts(roots), Expr::Kind::Apply, &Expr::kind);
  };
  double total = 0;
  for (const Stage& stage : kernel.stages) {
    const std::int64_t per_term =
        stage.is_contraction() ? 2 : operations(stage.body()) + std::ssize(stage.reductions);
    total +=
        static_cast<double>(volume(stage.axes)) *
        static_cast<double>(volume(stage.reduce_axes) * per_term + operations(stage.epilogue()));
  }
  return static_cast<std::int64_t>(std::min(total, 1e18));
}

/// Runs `body` for the group's share of the tasks, and returns the number of groups.
std::int64_t for_tasks(Emitter& emitter, const Axes& axes, const std::function<void()>& body) {
  const tg_target& target = emitter.target();
  const std::int64_t tasks = volume(axes);
  std::int64_t groups = target.cores > 1 ? groups_per_core * target.cores : 1;
  if (target.max_grid[0] != 0) groups = std::min<std::int64_t>(groups, target.max_grid[0]);
  const std::int64_t share = ceil_div(tasks, groups);
  groups = ceil_div(tasks, share);

  const Axis group = emitter.program().new_axis(groups);
  emitter.bind(group.variable, emitter.builder().group_id(emitter.integer(0).dtype, 0));
  Axis turn = emitter.program().new_axis(share);
  if (tasks % share != 0) turn.limits.push_back(tasks - group.index() * share);
  emitter.loops({&turn, 1},
                [&] { emitter.at_position(axes, group.index() * share + turn.index(), body); });
  return groups;
}

void emit_for_cores(Emitter& emitter, const Dispatch& dispatch, Step& step) {
  for (const auto& [array, elements] : dispatch.scratch) emitter.make_private(array, elements);
  step.schedule = fmt::format("{} tasks", volume(dispatch.tasks));
  step.grid[0] = static_cast<std::uint32_t>(for_tasks(emitter, dispatch.tasks, [&] {
    for (const Part& part : dispatch.parts) {
      step.schedule += "; " + (part.tile ? emit_product(emitter, part.stage, *part.tile)
                                         : emit_loops(emitter, part.stage));
    }
  }));
}

void emit_for_groups(Emitter& emitter, const Dispatch& dispatch, Step& step) {
  for (const auto& [array, elements] : dispatch.scratch) emitter.make_shared(array, elements);
  step.schedule = fmt::format("{} groups of {}", volume(dispatch.tasks), dispatch.threads);
  Group group(emitter, dispatch.threads);
  step.grid = group.for_groups(dispatch.tasks, [&] {
    if (dispatch.attention)
      step.schedule += "; " + emit_group_attention(group, *dispatch.attention);
    for (const Part& part : dispatch.parts) {
      if (&part != &dispatch.parts.front()) emitter.builder().barrier();
      step.schedule +=
          "; " + (part.group_tile ? emit_group_product(group, part.stage, *part.group_tile)
                                  : emit_group_loops(group, part.stage, part.team));
    }
  });
}

void complete(Step& step, const Program& program, const tg_target& target) {
  // Those at the end that turned out to be unused still count.
  step.kernel.binding_access.resize(step.slots.size(), TG_READ);
  step.kernel.scalar_count = static_cast<std::uint32_t>(step.parameters.size());
  ir::verify(step.kernel, target);
  for (const int array : step.slots) step.bytes += array >= 0 ? program.arrays[array].bytes() : 0;
}

/// The step's `slots` are arrays for now.
Step emit(const Dispatch& dispatch, const std::string& name, Program& program,
          const tg_target& target, const Options& options) {
  if (schedule::has_groups(target) && target.index_bits == 64) {
    // A GPU takes several instructions for each on 64 bits.
    tg_target narrow = target;
    narrow.index_bits = 32;
    try {
      return emit(dispatch, name, program, narrow, options);
    } catch (const IndexOverflow&) {  // NOLINT(bugprone-empty-catch): it is tried again below
    }
  }
  Emitter emitter(program, target);
  Step step;
  (schedule::has_groups(target) ? emit_for_groups : emit_for_cores)(emitter, dispatch, step);
  if (target.max_loop_iterations != 0 &&
      emitter.iterations() > static_cast<double>(target.max_loop_iterations)) {
    fail("the kernel {} is too long for this device, whose loops end after {} iterations", name,
         target.max_loop_iterations);
  }
  ir::Kernel kernel = emitter.builder().finish(name);
  kernel.group_size[0] = dispatch.threads;
  if (options.keep_stages) step.scheduled_text = ir::to_text(kernel);
  step.kernel = ir::legalize(kernel, target);
  step.slots = emitter.bindings();
  step.parameters = emitter.parameters();
  complete(step, program, target);
  return step;
}

}  // namespace

std::string name_of(const schedule::Kernel& kernel) {
  const Stage& first = kernel.stages.front();
  std::string name = kernel.stages.size() > 1 ? "rows"
                     : first.is_contraction() ? "contract"
                     : first.is_map()         ? "map"
                                              : "reduce";
  for (const Axis& axis : first.axes) name += fmt::format("_{}", axis.extent);
  if (!first.reduce_axes.empty()) name += "_over";
  for (const Axis& axis : first.reduce_axes) name += fmt::format("_{}", axis.extent);
  return name.substr(0, longest_name - 5);
}

std::vector<Step> scheduled_steps(const schedule::Kernel& kernel, Program& program,
                                  const tg_target& target, const Options& options,
                                  const Tuning& tuning) {
  const tg_target tuned = tuned_target(target, tuning);
  std::vector<Step> steps;
  std::int64_t flops = flops_of(kernel);
  for (const Dispatch& dispatch : schedule::has_groups(tuned)
                                      ? make_group_dispatches(kernel, program, tuned)
                                      : make_dispatches(kernel, program, tuned, tuning[TileRank])) {
    steps.push_back(emit(dispatch, name_of(kernel) + dispatch.suffix, program, tuned, options));
    steps.back().packs = dispatch.packs;
    if (dispatch.suffix.empty()) steps.back().flops = std::exchange(flops, 0);
  }
  return steps;
}

std::vector<Step> structured_steps(const schedule::Kernel& kernel, Program& program,
                                   const tg_target& target, const Options& options) {
  std::vector<Step> steps;
  for (const Stage& stage : kernel.stages) {
    const schedule::Kernel alone{.stages = {stage}};
    std::optional<Step> step = make_structured(alone, name_of(alone), program, target);
    if (!step) return {};
    complete(*step, program, target);
    step->flops = flops_of(alone);
    if (options.keep_stages) step->structured_text = to_text(alone);
    steps.push_back(std::move(*step));
  }
  return steps;
}

}  // namespace tg::lower

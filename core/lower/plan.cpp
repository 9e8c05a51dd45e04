#include "lower/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "graph/check.hpp"
#include "lower/dispatch.hpp"
#include "lower/loops.hpp"
#include "lower/structured.hpp"
#include "schedule/memory.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

/// A group runs neighbouring tasks, so that a core reads memory in long runs.
constexpr std::int64_t groups_per_core = 32;
constexpr std::size_t longest_name = 60;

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

std::vector<Step> scheduled_steps(const schedule::Kernel& kernel, Program& program,
                                  const tg_target& target, const Options& options) {
  std::vector<Step> steps;
  const auto cut_up = schedule::has_groups(target) ? make_group_dispatches : make_dispatches;
  std::int64_t flops = flops_of(kernel);
  for (const Dispatch& dispatch : cut_up(kernel, program, target)) {
    steps.push_back(emit(dispatch, name_of(kernel) + dispatch.suffix, program, target, options));
    if (dispatch.suffix.empty()) steps.back().flops = std::exchange(flops, 0);
  }
  return steps;
}

/// One for each stage, or none if a stage has no structured form.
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

/// For each kernel, a step for each of its stages if the plugin claims them all, or else none.
std::vector<std::vector<Step>> claimed_steps(Program& program, const tg_target& target,
                                             const Options& options) {
  std::vector<std::vector<Step>> claimed(program.kernels.size());
  if (!options.offer) return claimed;
  std::vector<Step> offers;
  std::vector<std::size_t> origins;
  for (std::size_t i = 0; i < program.kernels.size(); ++i) {
    std::vector<Step> steps = structured_steps(program.kernels[i], program, target, options);
    origins.insert(origins.end(), steps.size(), i);
    std::ranges::move(steps, std::back_inserter(offers));
  }
  const std::vector<std::optional<tg_claim>> claims = options.offer(offers);
  for (std::size_t i = 0; i < offers.size(); ++i) {
    const std::optional<tg_claim>& claim = claims[i];
    if (!claim) continue;
    std::ranges::copy(claim->grid, offers[i].grid.begin());
    offers[i].workspace_bytes = claim->workspace_bytes;
    claimed[origins[i]].push_back(std::move(offers[i]));
  }
  for (std::size_t i = 0; i < claimed.size(); ++i) {
    if (claimed[i].size() < program.kernels[i].stages.size()) claimed[i].clear();
  }
  return claimed;
}

/// The twin of a kernel, whose own steps are `originals`. `program` is as the scheduler left it.
Twin make_twin(const schedule::Kernel& kernel, std::span<const Step> originals, Program program,
               const schedule::MemoryPlan& memory, const tg_target& reference) {
  const auto shared_arrays = std::ssize(program.arrays);
  Twin twin{name_of(kernel), static_cast<int>(originals.size())};
  // Stage by stage, since rows that were fused for one Target may not fit another.
  for (const Stage& stage : kernel.stages) {
    std::ranges::move(scheduled_steps({.stages = {stage}}, program, reference, {}),
                      std::back_inserter(twin.steps));
  }
  const auto operand_for = [&](int id, std::uint32_t access) -> Operand {
    if (id == Emitter::status_array) return {.dtype = DType::UInt32, .bytes = 4};
    const schedule::Array& array = program.arrays[id];
    Operand operand{array.dtype, array.shape, array.strides, array.bytes()};
    const auto user = std::ranges::find_if(
        originals, [&](const Step& step) { return std::ranges::count(step.slots, id) > 0; });
    if (id >= shared_arrays || user == originals.end() ||
        std::ranges::count(kernel.internal, id) > 0)
      return operand;
    operand.slot = memory.buffer_of[id];
    operand.first_use = static_cast<int>(user - originals.begin());
    operand.read = (access & TG_READ) != 0;
    operand.compared = (access & TG_WRITE) != 0;
    return operand;
  };
  std::map<int, std::uint32_t> access_of;
  for (const Step& step : twin.steps) {
    for (std::size_t i = 0; i < step.slots.size(); ++i)
      access_of[step.slots[i]] |= step.kernel.binding_access[i];
  }
  for (const auto& [id, access] : access_of) twin.operands.push_back(operand_for(id, access));
  for (Step& step : twin.steps) {
    for (int& slot : step.slots)
      slot = static_cast<int>(std::distance(access_of.begin(), access_of.find(slot)));
  }
  return twin;
}

Plan assign_slots(std::vector<Step> steps, const schedule::MemoryPlan& memory,
                  const Program& program) {
  Plan plan;
  for (const auto& [input, bytes, overwritten] : memory.buffers) {
    plan.slots.push_back(
        {input >= 0 ? Slot::Kind::Input : Slot::Kind::Allocated, input, bytes, overwritten});
  }
  const int status = static_cast<int>(plan.slots.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (memory.skipped[i]) continue;
    for (int& slot : steps[i].slots) {
      slot = slot == Emitter::status_array ? status : memory.buffer_of[slot];
      if (slot == std::ssize(plan.slots)) plan.slots.push_back({Slot::Kind::Status});
    }
    plan.steps.push_back(std::move(steps[i]));
  }
  for (const int node : memory.kept)
    plan.results.push_back({node, memory.buffer_of[node], program.arrays[node].strides});
  return plan;
}

}  // namespace

Plan make_plan(const graph::FlatGraph& graph, const tg_target& target, const Options& options) {
  Program program = schedule::make_program(graph, target, options.fuse);
  // Lowering adds arrays, and lays out internal ones for its own tiles.
  const Program unlowered = options.reference != nullptr
                                ? Program{program.arrays, {}, program.variable_count}
                                : Program{};
  std::vector<Step> steps;
  std::vector<schedule::Usage> usages;
  std::vector<std::vector<Step>> steps_of = claimed_steps(program, target, options);
  for (std::size_t i = 0; i < program.kernels.size(); ++i) {
    const schedule::Kernel& kernel = program.kernels[i];
    if (steps_of[i].empty()) steps_of[i] = scheduled_steps(kernel, program, target, options);
    const std::size_t first = steps.size();
    for (Step& step : steps_of[i]) {
      step.reduces = !std::ranges::all_of(kernel.stages, &Stage::is_map);
      step.contracts = std::ranges::any_of(kernel.stages, &Stage::is_contraction);
      steps.push_back(std::move(step));
      usages.push_back({steps.back().slots});
      std::erase(usages.back().arrays, Emitter::status_array);
    }
    if (options.keep_stages) steps[first].structured_text = to_text(kernel);
    usages[first].copied_from = copied_array(kernel.stages.front(), program);
    usages[first].copied_to = kernel.stages.front().stores.front().array;
  }
  const schedule::MemoryPlan memory = plan_memory(graph, program.arrays, usages);
  std::vector<Twin> twins;
  for (std::size_t i = 0, first = 0; options.reference != nullptr && i < steps_of.size(); ++i) {
    const auto originals = std::span(steps).subspan(first, steps_of[i].size());
    if (!memory.skipped[first]) {
      twins.push_back(
          make_twin(program.kernels[i], originals, unlowered, memory, *options.reference));
    }
    first += originals.size();
  }
  Plan plan = assign_slots(std::move(steps), memory, program);
  plan.twins = std::move(twins);
  return plan;
}

}  // namespace tg::lower

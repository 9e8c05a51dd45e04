#include "lower/plan.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "lower/emitter.hpp"
#include "lower/known_kernels.hpp"
#include "lower/twin.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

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

/// The array of a packing step's that it reads, or that it writes.
int array_with(const Step& pack, std::uint32_t access) {
  const std::vector<std::uint32_t>& all = pack.kernel.binding_access;
  return pack.slots[std::ranges::find(all, access) - all.begin()];
}

Plan assign_slots(std::vector<Step> steps, std::vector<Step> packs,
                  const schedule::MemoryPlan& memory, const Program& program) {
  Plan plan;
  for (const auto& [input, bytes, overwritten] : memory.buffers) {
    plan.slots.push_back(
        {input >= 0 ? Slot::Kind::Input : Slot::Kind::Allocated, input, bytes, overwritten});
  }
  std::vector<int> slot_of = memory.buffer_of;
  for (Step& pack : packs) {
    const int packed = array_with(pack, TG_WRITE);
    slot_of[packed] = static_cast<int>(plan.slots.size());
    plan.slots.push_back(
        {Slot::Kind::Packed, array_with(pack, TG_READ), program.arrays[packed].bytes()});
    pack.slots = {pack.slots[0] == packed ? 1 : 0, pack.slots[1] == packed ? 1 : 0};
  }
  plan.packs = std::move(packs);
  const int status = static_cast<int>(plan.slots.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (memory.skipped[i]) continue;
    for (int& slot : steps[i].slots) {
      slot = slot == Emitter::status_array ? status : slot_of[slot];
      if (slot == std::ssize(plan.slots)) plan.slots.push_back({Slot::Kind::Status});
    }
    plan.steps.push_back(std::move(steps[i]));
  }
  for (const int node : memory.kept)
    plan.results.push_back({node, memory.buffer_of[node], program.arrays[node].strides});
  return plan;
}

std::vector<Step> tuned_steps(const schedule::Kernel& kernel, Program& program,
                              const tg_target& target, const Options& options) {
  const auto trial = [&](const Tuning& tuning) {
    return make_trial(kernel, program, target, tuning);
  };
  return scheduled_steps(kernel, program, target, options,
                         options.tune ? options.tune(trial) : Tuning{});
}

/// Adds what is known of a kernel to its steps, of which there is at least one.
void annotate(std::span<Step> steps, const schedule::Kernel& kernel, const Options& options) {
  for (Step& step : steps) {
    step.reduces = !std::ranges::all_of(kernel.stages, &Stage::is_map);
    step.contracts = std::ranges::any_of(kernel.stages, &Stage::is_contraction);
  }
  if (!options.keep_stages) return;
  steps.front().structured_text = to_text(kernel);
  for (const Stage& stage : kernel.stages) {
    for (const schedule::Store& store : stage.stores) steps.front().nodes.push_back(store.array);
  }
}

}  // namespace

Plan make_plan(const graph::FlatGraph& graph, const tg_target& target, const Options& options) {
  Program program = schedule::make_program(graph, target, options.fuse);
  Program unlowered;
  if (options.reference != nullptr) {
    // A twin reads the arrays that its kernel binds.
    for (schedule::Array& array : program.arrays) array.keeps_packed = false;
    unlowered = {program.arrays, {}, program.variable_count};
  }
  std::vector<Step> steps;
  std::vector<Step> packs;
  KnownKernels known(program);
  std::vector<schedule::Usage> usages;
  std::vector<std::vector<Step>> steps_of = claimed_steps(program, target, options);
  for (std::size_t i = 0; i < program.kernels.size(); ++i) {
    const schedule::Kernel& kernel = program.kernels[i];
    std::vector<Step>& own = steps_of[i];
    if (own.empty())
      own = known.steps_of(kernel, [&] { return tuned_steps(kernel, program, target, options); });
    std::vector<int> unplanned{Emitter::status_array};
    for (; own.front().packs; own.erase(own.begin())) {
      unplanned.push_back(array_with(own.front(), TG_WRITE));
      packs.push_back(std::move(own.front()));
    }
    annotate(own, kernel, options);
    const std::size_t first = steps.size();
    for (Step& step : own) {
      usages.push_back({step.slots});
      for (const int array : unplanned) std::erase(usages.back().arrays, array);
      steps.push_back(std::move(step));
    }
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
  Plan plan = assign_slots(std::move(steps), std::move(packs), memory, program);
  plan.twins = std::move(twins);
  return plan;
}

}  // namespace tg::lower

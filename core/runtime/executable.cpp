#include "runtime/executable.hpp"

#include <algorithm>

#include "graph/check.hpp"
#include "runtime/debug.hpp"
#include "runtime/lone_command.hpp"
#include "runtime/open_device.hpp"
#include "runtime/search/search.hpp"
#include "runtime/settings.hpp"
#include "runtime/smaller_target.hpp"
#include "runtime/status.hpp"
#include "runtime/unlocked.hpp"

namespace tg::runtime {
namespace {

/// Guards against a fault of the planner's that would change a user's tensor unnoticed.
void check_overwrites(const graph::FlatGraph& graph, const lower::Plan& plan) {
  std::vector<bool> stored(graph.size());
  for (const lower::Result& result : plan.results) stored[result.node] = true;
  std::vector<bool> needed(graph.size());
  for (std::size_t i = graph.size(); i-- > 0;) {
    ensure(stored[i] || !graph[i].root, "a plan stores every root");
    needed[i] = needed[i] || graph[i].held;
    if (!needed[i] || stored[i]) continue;
    for (const int source : graph[i].sources) needed[source] = true;
  }
  for (const lower::Slot& slot : plan.slots) {
    ensure(!slot.overwritten || !needed[slot.node],
           "a plan overwrites nothing that is still needed");
  }
}

}  // namespace

Executable::Executable(OpenDevice& device, const graph::FlatGraph& graph,
                       std::span<const std::uint64_t> parameters, bool fuse,
                       std::unique_lock<std::mutex>& lock)
    : device_(device), replayer_(device.driver) {
  lower::Options options{fuse, logs(Level::Structured) || profile::shows_plans()};
  options.tune = searched_tunings(device, parameters, lock);
  if (device.reference) options.reference = &device.reference->driver.info().target;
  std::vector<ProgramRef> claimed;  // Keeps them loaded until the plan asks for them.
  if (device.driver.can_claim()) {
    options.offer = [&](std::span<const lower::Step> steps) {
      const std::scoped_lock relocked(lock);
      claimed = device.programs.get(steps, lock);
      std::vector<std::optional<tg_claim>> claims(steps.size());
      for (std::size_t i = 0; i < steps.size(); ++i) {
        if (claimed[i]) claims[i] = claimed[i]->claim;
      }
      return claims;
    };
  }
  lower::Plan plan = plan_and_load(graph, options, lock);
  if (device.reference) comparison_ = std::make_unique<Comparison>(device, std::move(plan.twins));
  shown_ = profile::show(device.driver.name(), graph, plan.steps, programs_);
  take(std::move(plan));
  ++device.counts.plans_made;
}

Executable::Executable(OpenDevice& device, lower::Plan plan, std::vector<ProgramRef> programs)
    : device_(device), programs_(std::move(programs)), replayer_(device.driver) {
  take(std::move(plan));
}

void Executable::take(lower::Plan plan) {
  write_commands(plan.steps);
  slots_ = std::move(plan.slots);
  packs_ = std::move(plan.packs);
  // Kernels run one after another, so they share a workspace.
  std::uint64_t workspace_bytes = 0;
  for (const lower::Step& step : plan.steps) {
    workspace_bytes = std::max(workspace_bytes, step.workspace_bytes);
  }
  has_workspace_ = workspace_bytes > 0;
  if (has_workspace_) {
    slots_.push_back(
        {lower::Slot::Kind::Allocated, -1, static_cast<std::int64_t>(workspace_bytes)});
  }
  results_ = std::move(plan.results);
  std::ranges::sort(results_, {}, &lower::Result::node);
}

lower::Plan Executable::plan_and_load(const graph::FlatGraph& graph, lower::Options options,
                                      std::unique_lock<std::mutex>& lock) {
  tg_target target = device_.driver.info().target;
  for (;;) {
    lower::Plan plan;
    {
      const Unlocked unlocked(lock);
      const profile::Span span("plan");
      plan = lower::make_plan(graph, target, options);
      check_overwrites(graph, plan);
    }
    try {
      programs_ = device_.programs.get(plan.steps, lock);
      pack_programs_ = device_.programs.get(plan.packs, lock);
      return plan;
    } catch (const Refusal& refusal) {
      options.tune = {};
      if (!shrink(target, *refusal.kernel)) {
        if (!options.fuse) fail("{}, even in its smallest schedule", refusal.what());
        options.fuse = false;
        target = device_.driver.info().target;
      }
      log(Level::Devices, fmt::format("{}; trying a smaller schedule", refusal.what()));
    }
  }
}

void Executable::write_commands(const std::vector<lower::Step>& steps) {
  for (const lower::Step& step : steps) {
    for (const std::uint32_t access : step.kernel.binding_access) {
      bindings_.push_back({.access = access});
    }
    binding_slots_.insert(binding_slots_.end(), step.slots.begin(), step.slots.end());
    scalar_parameters_.insert(scalar_parameters_.end(), step.parameters.begin(),
                              step.parameters.end());
    costs_.push_back({step.flops, step.bytes});
  }
  ensure(bindings_.size() == binding_slots_.size(), "a step has a slot for each binding");
  scalars_.resize(scalar_parameters_.size());

  const tg_binding* bindings = bindings_.data();
  const std::uint64_t* scalars = scalars_.data();
  for (const lower::Step& step : steps) {
    commands_.push_back({.size = sizeof(tg_command),
                         .kind = TG_COMMAND_DISPATCH,
                         .bindings = bindings,
                         .scalars = scalars,
                         .binding_count = static_cast<std::uint32_t>(step.slots.size()),
                         .scalar_count = static_cast<std::uint32_t>(step.parameters.size()),
                         .program = programs_[commands_.size()]->handle,
                         .workspace = {.bytes = step.workspace_bytes},
                         .grid = {step.grid[0], step.grid[1], step.grid[2]}});
    bindings += step.slots.size();
    scalars += step.parameters.size();
  }
}

std::shared_ptr<Buffer> Executable::acquire(const lower::Slot& slot) {
  if (slot.kind == lower::Slot::Kind::Status) return lend_status_word(device_);
  return device_.pool.acquire(slot.bytes);
}

std::shared_ptr<Buffer> Executable::packed_copy(const Stored& weight, const lower::Slot& slot,
                                                std::size_t pack) {
  constexpr std::size_t most_copies = 3;
  const ProgramRef& maker = pack_programs_[pack];
  const auto known = std::ranges::find(weight.packed, maker, &PackedCopy::maker);
  if (known != weight.packed.end()) return known->buffer;
  if (weight.packed.size() == most_copies) weight.packed.erase(weight.packed.begin());
  weight.buffer->refuse_if_spoiled();
  const std::array buffers{weight.buffer, device_.pool.acquire(slot.bytes)};
  run_alone(device_.driver, packs_[pack], maker->handle, buffers, {});
  ++device_.counts.kernels_launched;
  weight.packed.push_back({maker, buffers[1]});
  return buffers[1];
}

void Executable::bind_workspace() {
  for (tg_command& command : commands_) {
    const std::uint64_t bytes = command.workspace.bytes;
    if (bytes == 0) continue;
    command.workspace = buffers_.back()->binding(TG_READ | TG_WRITE);
    command.workspace.bytes = bytes;
  }
}

void Executable::submit(std::span<const std::uint64_t> parameters) {
  for (const auto& buffer : buffers_) buffer->refuse_if_spoiled();
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    bindings_[i] = buffers_[binding_slots_[i]]->binding(bindings_[i].access);
  }
  for (std::size_t i = 0; i < scalars_.size(); ++i) scalars_[i] = parameters[scalar_parameters_[i]];
  if (has_workspace_) bind_workspace();

  const bool singly = logs(Level::Launches) || comparison_ || profile::is_on();
  try {
    if (singly) {
      run_each(parameters);
    } else {
      replayer_.submit(commands_);
    }
  } catch (...) {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i].overwritten) buffers_[i]->spoil();
    }
    throw;
  }
  device_.counts.kernels_launched += std::ssize(commands_);
  for (const auto& buffer : buffers_) buffer->set_ticket(device_.driver.last_ticket());
}

void Executable::run_each(std::span<const std::uint64_t> parameters) {
  Launch total;
  const auto run_timed = [&](int i) {
    const Launch launch{programs_[i]->name, costs_[i].flops, costs_[i].bytes,
                        device_.driver.run_timed(commands_[i])};
    log_launch(device_.driver, device_.counts.kernels_launched + i + 1, launch);
    profile::add_launch(device_.driver.name(), launch, shown_.get(), i);
    total.flops += launch.flops;
    total.bytes += launch.bytes;
    total.seconds += launch.seconds;
  };
  if (comparison_) {
    comparison_->run(buffers_, parameters, run_timed);
  } else {
    for (int i = 0; i < std::ssize(commands_); ++i) run_timed(i);
  }
  if (commands_.size() > 1) log_plan_total(device_.driver, commands_.size(), total);
}

}  // namespace tg::runtime

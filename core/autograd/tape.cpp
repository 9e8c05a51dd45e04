#include "autograd/tape.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "graph/check.hpp"
#include "tg/autograd.hpp"

namespace tg {
namespace {
thread_local bool grad_enabled = true;
}

bool GradMode::is_enabled() { return grad_enabled; }
void GradMode::set_enabled(bool enabled) { grad_enabled = enabled; }

namespace autograd {
namespace {

std::atomic<std::uint64_t> entries_made = 0;

/// One pass over the part of the tape that its seeds reach.
class Pass {
 public:
  Pass(const std::vector<Arrival>& seeds, const std::vector<EntryRef>& targets,
       std::uint64_t start) {
    for (const Arrival& seed : seeds) reach(seed.entry);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows
    for (std::size_t i = 0; i < order_.size(); ++i) {
      if (order_[i]->entry->sequence < start) continue;
      for (const EntryRef& input : order_[i]->entry->inputs) reach(input);
    }
    std::ranges::sort(order_, {}, [](const State* state) { return state->entry->sequence; });
    for (const EntryRef& target : targets) states_[target.get()].collects = true;
    for (State* state : order_) {
      const std::lock_guard lock(state->entry->mutex);
      if (targets.empty()) state->collects = !state->entry->owner.expired();
      state->passes_on = state->entry->sequence >= start &&
                         std::ranges::any_of(state->entry->inputs,
                                             [&](const EntryRef& input) { return wants(input); });
    }
    for (const Arrival& seed : seeds) deliver(seed.entry, seed.grad);
  }

  void run(bool keep_saved) {
    for (auto next = order_.rbegin(); next != order_.rend(); ++next) {
      State& state = **next;
      const bool is_reached = state.grad.defined() || !state.output_grads.empty();
      if (state.passes_on && is_reached) pass_on(state, keep_saved);
      if (!state.collects) state.grad = {};
    }
  }

  Arrival at(const EntryRef& target) const { return {target, states_.at(target.get()).grad}; }

  std::vector<Arrival> collected() const {
    std::vector<Arrival> arrivals;
    for (const State* state : order_) {
      if (state->grad.defined()) arrivals.push_back({state->entry, state->grad});
    }
    return arrivals;
  }

 private:
  struct State {
    EntryRef entry;
    Value grad;
    std::vector<Value> output_grads;
    bool collects = false;
    bool passes_on = false;
  };

  void reach(const EntryRef& entry) {
    if (!entry) return;
    const auto [state, is_new] = states_.try_emplace(entry.get(), State{entry});
    if (is_new) order_.push_back(&state->second);
  }

  bool wants(const EntryRef& entry) const {
    if (!entry) return false;
    const State& state = states_.at(entry.get());
    return state.collects || state.passes_on;
  }

  void deliver(const EntryRef& entry, const Value& grad, int output_number = -1) {
    if (!grad.defined()) return;
    State& state = states_.at(entry.get());
    if (output_number >= std::ssize(state.output_grads))
      state.output_grads.resize(output_number + 1);
    Value& total = output_number < 0 ? state.grad : state.output_grads[output_number];
    total = total.defined() ? total + grad : grad;
  }

  static Backward unpack(const State& state, bool keep_saved) {
    Entry& entry = *state.entry;
    const std::lock_guard lock(entry.mutex);
    if (entry.released) {
      fail(
          "backward: an earlier backward() or grad() has freed the values that this graph saved; "
          "pass retain_graph = true to that one");
    }
    Backward backward{state.grad, entry.step.saved, {entry.output, state.entry}};
    if (!keep_saved && (entry.output || !entry.step.saved.empty())) {
      entry.released = true;
      entry.step.saved.clear();
      entry.output.reset();
    }
    return backward;
  }

  void pass_on(State& state, bool keep_saved) {
    const std::vector<EntryRef>& inputs = state.entry->inputs;
    Backward backward = unpack(state, keep_saved);
    backward.output_grads = std::move(state.output_grads);
    for (const EntryRef& input : inputs) backward.wants.push_back(wants(input));
    backward.grads.resize(inputs.size());
    Value unwanted;
    Value& received = backward.wants[0] ? states_.at(inputs[0].get()).grad : unwanted;
    backward.earlier = std::move(received);
    state.entry->step.rule(backward);
    received = std::move(backward.earlier);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (backward.wants[i]) deliver(inputs[i], backward.grads[i], state.entry->step.output_number);
    }
  }

  std::unordered_map<const Entry*, State> states_;
  /// Inputs come before their users.
  std::vector<State*> order_;
};

}  // namespace

Entry::Entry() : sequence(entries_made.fetch_add(1, std::memory_order_relaxed)) {}

Entry::~Entry() {
  // The outermost destructor on this thread frees what the nested ones hand to it.
  static thread_local std::vector<EntryRef>* orphans = nullptr;
  step.saved.clear();  // Their entries are among the inputs.
  if (orphans != nullptr) {
    for (EntryRef& input : inputs) orphans->push_back(std::move(input));
    return;
  }
  orphans = &inputs;
  while (!inputs.empty()) {
    const EntryRef last = std::move(inputs.back());
    inputs.pop_back();
  }
  orphans = nullptr;
}

bool is_recorded(Sources inputs) {
  return std::ranges::any_of(inputs, [](const Value* input) { return input->entry != nullptr; }) &&
         grad_enabled;
}

Value record(graph::NodeRef output, Sources inputs, Step step) {
  if (!is_recorded(inputs)) return {std::move(output), nullptr};
  auto entry = std::make_shared<Entry>();
  entry->inputs.reserve(inputs.size());
  for (const Value* input : inputs) entry->inputs.push_back(input->entry);
  if (step.saves_output) entry->output = output;
  entry->step = std::move(step);
  return {std::move(output), std::move(entry)};
}

std::vector<Value> record_several(std::vector<Value> outputs, std::vector<EntryRef> inputs,
                                  Step step) {
  if (!grad_enabled || std::ranges::count(inputs, nullptr) == std::ssize(inputs)) return outputs;
  auto entry = std::make_shared<Entry>();
  entry->inputs = std::move(inputs);
  entry->step = std::move(step);
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i] = output_of(entry, i, outputs[i].node);
  return outputs;
}

Value output_of(const EntryRef& step, int number, graph::NodeRef node) {
  if (!build::is_differentiable(node->dtype)) return {std::move(node), nullptr};
  const Value whole{nullptr, step};
  return record(std::move(node), {&whole},
                {.rule = [](Backward& b) { b.grads[0] = b.grad; }, .output_number = number});
}

std::vector<EntryRef> entries_of(const std::vector<Value>& values) {
  std::vector<EntryRef> entries;
  entries.reserve(values.size());
  for (const Value& value : values) entries.push_back(value.entry);
  return entries;
}

std::uint64_t next_sequence() { return entries_made.load(std::memory_order_relaxed); }

std::vector<EntryRef> sources_before(std::uint64_t start, std::vector<EntryRef> outputs) {
  std::vector<EntryRef> sources;
  std::unordered_set<const Entry*> met{nullptr};
  while (!outputs.empty()) {
    const EntryRef entry = std::move(outputs.back());
    outputs.pop_back();
    if (!met.insert(entry.get()).second) continue;
    if (entry->sequence < start) {
      sources.push_back(entry);
    } else {
      outputs.insert(outputs.end(), entry->inputs.begin(), entry->inputs.end());
    }
  }
  return sources;
}

std::vector<Arrival> propagate(const std::vector<Arrival>& seeds,
                               const std::vector<EntryRef>& targets, bool keep_saved,
                               std::uint64_t start) {
  Pass pass(seeds, targets, start);
  pass.run(keep_saved);
  if (targets.empty()) return pass.collected();
  std::vector<Arrival> arrivals;
  arrivals.reserve(targets.size());
  for (const EntryRef& target : targets) arrivals.push_back(pass.at(target));
  return arrivals;
}

}  // namespace autograd
}  // namespace tg

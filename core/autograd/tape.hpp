#pragma once

// The record of how values were computed, kept apart from the graph that computes them.

#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <vector>

#include "tensor/value.hpp"

namespace tg {
struct TensorImpl;
}

namespace tg::autograd {

using build::Value;
/// The inputs of a step. One that is absent is an undefined Value.
using Sources = std::initializer_list<const Value*>;

/// What a rule works from and fills in. When gradients are themselves recorded, so is its work.
struct Backward {
  /// With respect to the step's output.
  Value grad;
  std::vector<Value> saved;
  Value output;
  std::vector<bool> wants;
  /// With respect to each input. One that stays undefined adds nothing.
  std::vector<Value> grads;
  /// What the first input has received from other steps, if anything. A rule that can add to it
  /// cheaply takes it, and includes it in `grads[0]`.
  Value earlier;
  /// In place of `grad`, if the step has several outputs. Those past its end are undefined too.
  std::vector<Value> output_grads;
};

/// How to differentiate one operation. The rule itself holds no Value, so that they can be freed.
struct Step {
  std::function<void(Backward&)> rule;
  std::vector<Value> saved;
  bool saves_output = false;
  /// If not negative, this only stands for that output of its one input, a step with several.
  int output_number = -1;
};

/// One step on the tape, or a leaf, which has no rule.
struct Entry {
  Entry();
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  /// Frees a chain of any depth without recursion.
  ~Entry();

  bool is_leaf() const { return !step.rule; }

  /// Higher than that of each of its inputs.
  std::uint64_t sequence;
  std::vector<EntryRef> inputs;
  /// Set once a tensor has it, so that no two tensors share one.
  std::atomic<bool> claimed = false;

  /// Guards the step's saved values and all that follows.
  std::mutex mutex;
  Step step;
  graph::NodeRef output;
  bool released = false;
  /// The tensor whose `grad()` collects what arrives here.
  std::weak_ptr<TensorImpl> owner;
};

/// Whether an operation on these would go on the tape.
bool is_recorded(Sources inputs);

/// The value with a new entry, or with none if it is not to be recorded. A composite with a rule
/// of its own computes `output` from detached inputs, and then calls this.
Value record(graph::NodeRef output, Sources inputs, Step step);

/// As `record`, for a step with any number of inputs and outputs. Integers get no entry.
std::vector<Value> record_several(std::vector<Value> outputs, std::vector<EntryRef> inputs,
                                  Step step);
/// Output `number` of such a step.
Value output_of(const EntryRef& step, int number, graph::NodeRef node);
std::vector<EntryRef> entries_of(const std::vector<Value>& values);

/// Every entry that is made from now on has at least this number.
std::uint64_t next_sequence();
/// The entries numbered below `start` that `outputs` reach through no other such entry.
std::vector<EntryRef> sources_before(std::uint64_t start, std::vector<EntryRef> outputs);

struct Arrival {
  EntryRef entry;
  Value grad;
};

/// Sends gradients back from `seeds`. It returns those that reach `targets`, in their order, or
/// with no targets those that reach an entry with an owner. Entries below `start` pass nothing on.
std::vector<Arrival> propagate(const std::vector<Arrival>& seeds,
                               const std::vector<EntryRef>& targets, bool keep_saved,
                               std::uint64_t start = 0);

}  // namespace tg::autograd

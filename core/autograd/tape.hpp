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
  /// With respect to each input. Those that are not wanted may stay undefined.
  std::vector<Value> grads;
  /// What the first input has received from other steps, if anything. A rule that can add to it
  /// cheaply takes it, and includes it in `grads[0]`.
  Value earlier;
};

/// How to differentiate one operation. The rule itself holds no Value, so that they can be freed.
struct Step {
  std::function<void(Backward&)> rule;
  std::vector<Value> saved;
  bool saves_output = false;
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

struct Arrival {
  EntryRef entry;
  Value grad;
};

/// Sends gradients back from `seeds`. It returns those that reach `targets`, in their order, or
/// with no targets those that reach an entry with an owner.
std::vector<Arrival> propagate(const std::vector<Arrival>& seeds,
                               const std::vector<EntryRef>& targets, bool keep_saved);

}  // namespace tg::autograd

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/symbol.hpp"
#include "jit/inputs.hpp"
#include "jit/recording.hpp"
#include "tg/jit.hpp"
#include "tg/random.hpp"

namespace tg::replay {

/// Where a replay finds a node.
struct Value {
  enum class Kind : std::uint8_t {
    Slot,      ///< in a slot's cell, when the call begins
    Constant,  ///< host data that the function uploaded
    Output,    ///< of the recording
  };
  Kind kind{};
  int index = 0;
  bool operator==(const Value&) const = default;
};

/// A cell that the function reads, writes or returns.
struct Slot {
  enum class Kind : std::uint8_t {
    Given,     ///< cell `given` of the call's Inputs
    Captured,  ///< the same cell in every call
    Made,      ///< new in each call
  };
  Kind kind{};
  int given = -1;
  /// Of a Captured cell, or a Made one that outlived the function.
  std::weak_ptr<Cell> cell;
  std::uint32_t epoch = 0;
  /// What the cell holds afterwards, if that is something new.
  std::optional<Value> result;
  /// The function changes the cell or its tensor's gradient, so no other slot may be this cell.
  bool exclusive = false;
};

/// A tensor that a call hands out: one that it was given, a view of a slot, or else undefined.
struct Outcome {
  int given = -1;
  int slot = -1;
  LayoutRef layout;
};

/// A tensor whose `grad()` the function looks at or sets.
struct Gradient {
  /// The owner is tensor `given` of the call's Inputs, or else the same in every call.
  int given = -1;
  std::weak_ptr<TensorImpl> owner;
  /// Whether the function found a gradient there, if it looked. One is added to the Inputs.
  std::optional<bool> found;
  std::optional<Outcome> result;
};

/// One call's own objects for the parts of a Capture.
struct Binding {
  Inputs inputs;
  /// Null for a slot that is still to be made.
  std::vector<CellRef> cells;
  std::vector<std::shared_ptr<TensorImpl>> owners;
  /// One for each draw.
  std::vector<std::int64_t> keys;
};

/// What one run of a function did, and what that depended on. It holds no tensor of the user's
/// alive, and never changes, so threads may share it.
struct Capture {
  /// Completes a binding that has the arguments' Inputs. If the capture does not fit the call, it
  /// returns the reason instead of null, and the binding is spoiled.
  const char* bind(Binding& binding) const;
  /// Whether it can never fit a call again.
  bool is_obsolete() const;
  /// Advances the generators as the function did.
  void draw(Binding& binding) const;
  /// Has the function's effects, and returns its results.
  detail::Packed run(Binding& binding) const;
  /// Names the first thing that two captures do differently in one call, or returns null.
  const char* difference(const Capture& other, const Binding& binding) const;

  Substitution substitution(const Binding& binding) const;

  // What it depends on.
  runtime::Key argument_key;
  /// The rest of the Inputs' key, from the gradients.
  runtime::Key gradient_key;
  std::string argument_bytes;
  std::vector<std::pair<std::shared_ptr<const std::atomic<bool>>, bool>> flags;
  std::vector<graph::Guard> guards;
  /// What the function saw for the variables of the Inputs, and then for the keys of the draws.
  std::vector<SymInt> variables;
  std::unordered_map<const graph::Symbol*, int> variable_numbers;

  // What it does.
  std::vector<Slot> slots;
  std::unordered_map<const Cell*, int> captured_slots;
  std::vector<Gradient> gradients;
  std::vector<Generator> draws;
  std::vector<graph::NodeRef> constants;
  std::optional<Recording> recording;
  std::vector<Value> recording_inputs;
  std::vector<Outcome> tensors;
  /// The results that are not tensors.
  detail::Packed plain_results;

  /// Why it holds only for the call that made it, whose results are then its constants; or null.
  const char* obstacle = nullptr;
};

}  // namespace tg::replay

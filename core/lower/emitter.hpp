// Writes indices and expressions as kernel IR.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <unordered_map>

#include "lower/ir/builder.hpp"
#include "lower/transforms.hpp"
#include "tg/error.hpp"

namespace tg::lower {

using ir::Value;

struct IndexOverflow : Error {
  IndexOverflow() : Error("a tensor is too large for this device, whose indices have 32 bits") {}
};

/// The kernel being written: its bindings, its scalars, and the values of the variables in scope.
class Emitter {
 public:
  /// In `bindings`, the status word.
  static constexpr int status_array = -1;

  Emitter(Program& program, const tg_target& target);

  ir::Builder& builder() { return builder_; }
  Program& program() { return program_; }
  const tg_target& target() const { return target_; }
  /// The array of each binding, and the graph's parameter for each scalar.
  const std::vector<int>& bindings() const { return bindings_; }
  const std::vector<int>& parameters() const { return parameters_; }

  Value memory(int array);
  /// Keeps an array in the invocation's own memory, instead of a buffer.
  void make_private(int array, std::int64_t elements);
  int new_private(DType dtype, std::int64_t elements);
  /// Keeps an array in the memory that a group shares.
  void make_shared(int array, std::int64_t elements);
  int new_shared(DType dtype, std::int64_t elements);
  Value parameter(DType dtype, int position);

  /// From now on the variable is `value` + `offset`, or just `offset` if the value is absent.
  void bind(int variable, Value value, std::int64_t offset = 0);
  Value integer(std::int64_t value);
  Value index(const Index& index);
  /// Floor division or modulo, as the atom says, of its operand's value.
  Value divide(const Index::Atom& atom, Value operand);
  /// How many values the axis has.
  Value count(const Axis& axis);
  /// The mask of the lanes below `count`.
  Value first_lanes(Value count, int lanes);

  /// The most iterations that all the `loops` so far take together.
  double iterations() const { return iterations_; }
  /// Nested loops, outermost first, with the axes' variables bound.
  void loops(std::span<const Axis> axes, const std::function<void()>& body);
  /// The body at one row-major position among the axes, unless that is past a limit.
  void at_position(std::span<const Axis> axes, const Index& position,
                   const std::function<void()>& body);
  /// The body where the condition holds. A null one always does.
  void when(const ExprRef& condition, const std::function<void()>& body);
  /// Like `loops`, with the body repeated for each value. The axes have no limits.
  void unrolled(std::span<const Axis> axes, const std::function<void()>& body);
  /// The body is given the counter, which is absent where it is always 0.
  void loop(Value end, std::int64_t step, const std::function<void(Value)>& body);

 private:
  struct Binding {
    Value value;
    std::int64_t offset = 0;
  };
  Binding lookup(int variable);

  ir::Builder builder_;
  Program& program_;
  const tg_target& target_;
  DType index_type_;
  std::vector<int> bindings_;
  std::vector<int> parameters_;
  /// The arrays that are not in buffers.
  std::map<int, Value> near_;
  std::unordered_map<int, Binding> variables_;
  double iterations_ = 0;
  /// How often the present point may be reached.
  double repeats_ = 1;
};

/// Evaluates expressions at the emitter's present point, or at `lanes` points in a row along one
/// variable. A value that is the same at all of them has one lane.
class Point {
 public:
  /// Lanes where `active` is false touch no memory. The first lane is always active.
  Point(Emitter& emitter, int variable, int lanes, Value active = {})
      : emitter_(emitter), variable_(variable), lanes_(lanes), active_(active) {}

  Value value(const ExprRef& expr);
  void assume(const ExprRef& expr, Value value) { known_[expr.get()] = value; }
  /// The stage's lookups and stores, given its reductions' results.
  void finish(const Stage& stage, std::span<const Value> results);

 private:
  bool varies(const Index& index) const;
  bool is_consecutive(const Index& address) const;
  /// The elements from lane to lane, if those are few; else 0.
  int close_step(const Index& address, DType dtype) const;
  Value index(const Index& index);
  Value lane_indices(const Index& index, DType dtype);
  Value within(const Index& index, const Index& bound);
  Value load(const Expr& expr);
  Value compute(const Expr& expr);
  void look_up(const schedule::Lookup& lookup);
  Value both(Value a, Value b);

  Emitter& emitter_;
  int variable_;
  int lanes_;
  Value active_;
  std::span<const Value> results_;
  std::unordered_map<const Expr*, Value> known_;
  /// The lookups whose values differ from lane to lane.
  std::map<int, Value> data_;
};

}  // namespace tg::lower

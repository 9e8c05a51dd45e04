#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "lower/ir/ir.hpp"
#include "tg/dtype.hpp"

namespace tg::ir {

/// An instruction's result. The default is an absent operand.
struct Value {
  std::uint32_t id = TG_NO_VALUE;
  DType dtype{};
  int lanes = 1;

  explicit operator bool() const { return id != TG_NO_VALUE; }
  bool operator==(const Value&) const = default;
};

/// Appends instructions to a kernel. It shares equal pure instructions that are in scope, and folds
/// one-lane integer and Bool arithmetic on constants and identities (x + 0, x * 1, x * 0, x / 1,
/// x & true, a constant Select). Where operands differ in lanes, the one-lane ones are splat.
class Builder {
 public:
  Builder();
  ~Builder();

  Value constant_bits(DType dtype, std::uint64_t bits);
  /// `value` converted to any dtype.
  Value integer(DType dtype, std::int64_t value);
  /// `value` rounded to a floating dtype.
  Value real(DType dtype, double value);
  /// The value of an integer or Bool constant, splat or not.
  std::optional<std::int64_t> known(Value value) const;
  Value scalar(DType dtype, int word);
  Value group_id(DType dtype, int axis);
  Value local_id(DType dtype, int axis);

  /// Memory may be declared at any point: it is moved to the kernel's start.
  Value buffer(DType dtype, int binding);
  Value private_memory(DType dtype, std::int64_t elements);
  Value shared_memory(DType dtype, std::int64_t elements);
  /// A mask that is known to be true is dropped.
  Value load(Value memory, Value index, int lanes = 1, Value mask = {});
  void store(Value memory, Value index, Value value, Value mask = {});
  /// Whether the value is what a STAGE takes: consecutive elements, straight from a buffer.
  bool can_stage(Value value) const;
  void stage(Value memory, Value index, Value value);
  void prefetch(Value memory, Value index);

  Value variable(Value initial);
  Value get(Value variable);
  void set(Value variable, Value value);

  /// Returns the counter.
  Value begin_loop(Value begin, Value end, std::int64_t step = 1);
  void begin_if(Value condition);
  /// Closes the innermost block.
  void end();
  void barrier();
  Value subgroup_xor(Value value, int distance);

  /// Returns a value that has these lanes already as it is.
  Value splat(Value value, int lanes);
  Value iota(DType dtype, int lanes);
  Value shuffle(Value first, Value second, std::span<const std::uint32_t> picks);
  Value extract(Value value, int lane);

  /// Any arithmetic opcode but the two casts.
  Value apply(int opcode, Value a, Value b = {}, Value c = {});
  /// Each returns a value that has this dtype already as it is.
  Value cast(Value value, DType dtype);
  Value bitcast(Value value, DType dtype);

  /// Appends an instruction as it is, with no folding. Its operands are ids of this builder's
  /// values.
  Value append(const tg_inst& inst);

  /// Drops unused values, and works out the counts and each binding's access. Bindings and scalars
  /// keep their numbers; a binding that is never used counts as read.
  Kernel finish(std::string name);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tg::ir

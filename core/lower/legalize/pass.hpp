// What the passes of `legalize` share.
#pragma once

#include <vector>

#include "lower/ir/expression.hpp"

namespace tg::ir {

/// Copies a kernel through `rewrite`, and keeps its signature.
class LegalizePass {
 public:
  LegalizePass(const Kernel& kernel, const tg_target& target) : kernel_(kernel), target_(target) {}
  LegalizePass(const LegalizePass&) = delete;
  LegalizePass& operator=(const LegalizePass&) = delete;
  virtual ~LegalizePass() = default;

  Kernel run();

 protected:
  /// Returns what stands for the instruction's value from now on.
  virtual Value rewrite(const tg_inst& inst) = 0;

  const tg_inst& original(const tg_inst& inst, int slot) const {
    return kernel_.insts.at(inst.args[slot]);
  }
  /// What an operand became. An absent one stays absent.
  Expr operand(const tg_inst& inst, int slot);
  /// The same instruction with another dtype, on other operands or on what its own became.
  Value copy(const tg_inst& inst, int dtype, const std::array<Value, 4>& operands);
  Value copy(const tg_inst& inst, int dtype);
  /// The index of each lane of a LOAD or STORE.
  Expr element_indices(const tg_inst& access);

  const Kernel& kernel_;
  const tg_target& target_;
  Builder builder_;

 private:
  std::vector<Value> values_;
};

/// Whether the instruction has a value or memory of the kind that the pass below it replaces.
bool is_missing_narrow(const tg_inst& inst, const tg_target& target);
/// Holds 8- and 16-bit integers in 32 bits, and packs them and Bool into words of memory.
Kernel legalize_narrow(const Kernel& kernel, const tg_target& target);

bool is_missing_wide(const tg_inst& inst, const tg_target& target);
/// Holds 64-bit integers as two words.
Kernel legalize_wide(const Kernel& kernel, const tg_target& target);

}  // namespace tg::ir

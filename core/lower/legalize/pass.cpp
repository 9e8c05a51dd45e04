#include "lower/legalize/pass.hpp"

namespace tg::ir {

Kernel LegalizePass::run() {
  for (const tg_inst& inst : kernel_.insts) values_.push_back(rewrite(inst));
  Kernel legal = builder_.finish(kernel_.name);
  legal.binding_access = kernel_.binding_access;
  legal.scalar_count = kernel_.scalar_count;
  legal.group_size = kernel_.group_size;
  return legal;
}

Expr LegalizePass::operand(const tg_inst& inst, int slot) {
  return {&builder_, inst.args[slot] == TG_NO_VALUE ? Value{} : values_.at(inst.args[slot])};
}

Value LegalizePass::copy(const tg_inst& inst, int dtype, const std::array<Value, 4>& operands) {
  if (inst.op == TG_OP_SHUFFLE) {
    const auto picks = std::span(kernel_.table).subspan(inst.imm, inst.lanes);
    return builder_.shuffle(operands[0], operands[1], picks);
  }
  tg_inst changed = inst;
  changed.dtype = static_cast<std::uint8_t>(dtype);
  for (int slot = 0; slot < 4; ++slot) changed.args[slot] = operands[slot].id;
  return builder_.append(changed);
}

Value LegalizePass::copy(const tg_inst& inst, int dtype) {
  std::array<Value, 4> operands;
  for (int slot = 0; slot < 4; ++slot) operands[slot] = operand(inst, slot).value;
  return copy(inst, dtype, operands);
}

Expr LegalizePass::element_indices(const tg_inst& access) {
  const Expr index = operand(access, 1);
  const int lanes = access.op == TG_OP_STORE ? original(access, 2).lanes : access.lanes;
  return index.value.lanes == lanes ? index
                                    : index + index.with(builder_.iota(index.dtype(), lanes));
}

}  // namespace tg::ir

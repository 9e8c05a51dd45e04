#include "tg/sdk/alignment.hpp"

#include <algorithm>
#include <bit>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::sdk {

std::vector<std::uint64_t> known_multiples(const tg_kernel& kernel) {
  // Every integer type wraps at a multiple of this.
  constexpr std::uint64_t most = 256;
  const auto of_number = [](std::uint64_t number) {
    return std::uint64_t{1} << std::countr_zero(number | most);
  };
  std::vector<std::uint64_t> multiples;
  const auto multiple_of = [&](const tg_inst& inst) -> std::uint64_t {
    if (!is_integer(inst.dtype)) return 1;
    const auto operand = [&](int slot) { return multiples[inst.args[slot]]; };
    switch (inst.op) {
      case TG_OP_CONST: return of_number(inst.imm);
      case TG_OP_LOOP: return std::min(operand(0), of_number(inst.imm));
      case TG_OP_CAST:
      case TG_OP_NEG: return operand(0);
      case TG_OP_MUL: return std::min(operand(0) * operand(1), most);
      case TG_OP_AND: return std::max(operand(0), operand(1));
      case TG_OP_SHL: {
        const tg_inst& count = kernel.insts[inst.args[1]];
        return of_number(operand(0)
                         << (count.op == TG_OP_CONST ? count.imm % bit_size(inst.dtype) : 0));
      }
      case TG_OP_ADD:
      case TG_OP_SUB:
      case TG_OP_REM:
      case TG_OP_MIN:
      case TG_OP_MAX: return std::min(operand(0), operand(1));
      default: return 1;
    }
  };
  for (const tg_inst& inst : instructions(kernel)) multiples.push_back(multiple_of(inst));
  return multiples;
}

}  // namespace tg::sdk

#include "tg/sdk/known_bits.hpp"

#include <algorithm>
#include <bit>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::sdk {

std::vector<int> known_zero_bits(const tg_kernel& kernel) {
  std::vector<int> zeros;
  for (const tg_inst& inst : instructions(kernel)) {
    const auto of = [&](int slot) { return zeros.at(inst.args[slot]); };
    int known = 0;
    switch (is_integer(inst.dtype) ? inst.op : -1) {
      case TG_OP_CONST: known = std::countr_zero(inst.imm); break;
      case TG_OP_LOOP: known = std::min(of(0), std::countr_zero(inst.imm)); break;
      case TG_OP_NEG:
      case TG_OP_CAST: known = of(0); break;
      case TG_OP_ADD:
      case TG_OP_SUB:
      case TG_OP_MIN:
      case TG_OP_MAX:
      case TG_OP_REM: known = std::min(of(0), of(1)); break;
      case TG_OP_MUL: known = std::min(of(0) + of(1), 64); break;
      case TG_OP_AND: known = std::max(of(0), of(1)); break;
      case TG_OP_SHL: {
        const tg_inst& count = kernel.insts[inst.args[1]];
        const auto least = count.op == TG_OP_CONST ? count.imm % bit_size(inst.dtype) : 0;
        known = std::min(of(0) + static_cast<int>(least), 64);
        break;
      }
      default: break;
    }
    zeros.push_back(known);
  }
  return zeros;
}

}  // namespace tg::sdk

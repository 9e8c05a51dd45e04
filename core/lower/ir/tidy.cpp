#include "lower/ir/tidy.hpp"

#include <algorithm>

namespace tg::ir {
namespace {

bool writes_memory(int opcode) {
  return opcode == TG_OP_STORE || opcode == TG_OP_STORE_BITS || opcode == TG_OP_STAGE ||
         opcode == TG_OP_FRAGMENT_STORE;
}

bool reads_memory(int opcode) {
  return opcode == TG_OP_LOAD || opcode == TG_OP_FRAGMENT_LEFT || opcode == TG_OP_FRAGMENT_RIGHT;
}

bool has_effect(int opcode) {
  return writes_memory(opcode) || opcode == TG_OP_PREFETCH || opcode == TG_OP_BARRIER ||
         opcode == TG_OP_AXIS;
}

/// An instruction needs its operands and its block, a block its END, and a variable its SETs.
std::vector<bool> find_needed(const std::vector<tg_inst>& insts) {
  std::vector<std::uint32_t> block_of(insts.size(), TG_NO_VALUE);
  std::vector<std::vector<std::uint32_t>> companions(insts.size());
  std::vector<std::uint32_t> pending;
  std::uint32_t block = TG_NO_VALUE;
  for (std::uint32_t id = 0; id < insts.size(); ++id) {
    const tg_inst& inst = insts[id];
    if (!is_declaration(inst.op)) block_of[id] = block;
    if (inst.op == TG_OP_SET || inst.op == TG_OP_END) companions[inst.args[0]].push_back(id);
    if (inst.op == TG_OP_END) block = block_of[block];
    if (sdk::opens_block(inst.op)) block = id;
    if (has_effect(inst.op)) pending.push_back(id);
  }
  std::vector<bool> needed(insts.size());
  while (!pending.empty()) {
    const std::uint32_t id = pending.back();
    pending.pop_back();
    if (id == TG_NO_VALUE || needed[id]) continue;
    needed[id] = true;
    pending.push_back(block_of[id]);
    pending.insert(pending.end(), std::begin(insts[id].args), std::end(insts[id].args));
    pending.insert(pending.end(), companions[id].begin(), companions[id].end());
  }
  return needed;
}

std::vector<tg_inst> keep_needed(const std::vector<tg_inst>& insts) {
  const std::vector<bool> needed = find_needed(insts);
  std::vector<std::uint32_t> moved_to(insts.size(), TG_NO_VALUE);
  std::vector<tg_inst> kept;
  for (const bool declarations : {true, false}) {
    for (std::size_t id = 0; id < insts.size(); ++id) {
      if (!needed[id] || is_declaration(insts[id].op) != declarations) continue;
      moved_to[id] = static_cast<std::uint32_t>(kept.size());
      for (std::uint32_t& operand : kept.emplace_back(insts[id]).args) {
        if (operand != TG_NO_VALUE) operand = moved_to[operand];
      }
    }
  }
  return kept;
}

std::uint32_t count_of(const Kernel& kernel, int opcode) {
  std::uint64_t count = 0;
  for (const tg_inst& inst : kernel.insts) {
    if (inst.op == opcode) count = std::max(count, inst.imm + 1);
  }
  return static_cast<std::uint32_t>(count);
}

}  // namespace

void tidy(Kernel& kernel) {
  kernel.scalar_count = count_of(kernel, TG_OP_SCALAR);
  kernel.binding_access.assign(count_of(kernel, TG_OP_BUFFER), 0);
  kernel.insts = keep_needed(kernel.insts);
  for (const tg_inst& inst : kernel.insts) {
    if (!reads_memory(inst.op) && !writes_memory(inst.op)) continue;
    const tg_inst& memory = kernel.insts[inst.args[0]];
    if (memory.op != TG_OP_BUFFER) continue;
    kernel.binding_access[memory.imm] |= reads_memory(inst.op) ? TG_READ : TG_WRITE;
  }
  std::ranges::replace(kernel.binding_access, 0U, std::uint32_t{TG_READ});
}

}  // namespace tg::ir

// Reading, printing and storing kernels.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tg/kernel.h"
#include "tg/plugin.h"

namespace tg::sdk {

struct OpInfo {
  /// In lower case; empty for an unknown opcode.
  std::string_view name;
  int required_operands = 0;
  int optional_operands = 0;
  bool has_imm = false;
};

const OpInfo& op_info(int op);

constexpr bool is_arithmetic(int op) { return op >= TG_OP_NEG && op <= TG_OP_SCALE; }
constexpr bool is_comparison(int op) { return op >= TG_OP_EQ && op <= TG_OP_LE; }
/// Whether a Target has to list the opcode to get it.
constexpr bool is_optional(int op) {
  return op == TG_OP_STAGE || (op >= TG_OP_EXP && op <= TG_OP_SCALE);
}
constexpr bool is_memory(int op) { return op >= TG_OP_BUFFER && op <= TG_OP_SHARED; }
constexpr bool opens_block(int op) { return op == TG_OP_LOOP || op == TG_OP_IF; }

constexpr bool has_dtype(const tg_target& target, int dtype) {
  return ((target.dtypes >> dtype) & 1U) != 0;
}

constexpr bool has_op(const tg_target& target, int op) {
  return !is_optional(op) || ((target.ops[op / 64] >> (op % 64)) & 1U) != 0;
}

constexpr void add_op(tg_target& target, int op) {
  target.ops[op / 64] |= std::uint64_t{1} << (op % 64);
}

inline std::span<const tg_inst> instructions(const tg_kernel& kernel) {
  return {kernel.insts, kernel.inst_count};
}

/// The shortest decimal text of a constant, in any locale.
std::string constant_text(int dtype, std::uint64_t bits);
/// One instruction, such as "%7 = add f32x16 %5 %6".
std::string to_text(const tg_kernel& kernel, std::uint32_t position);
std::string to_text(const tg_kernel& kernel);

/// The owner of a kernel.
struct Kernel {
  std::string name;
  std::vector<tg_inst> insts;
  std::vector<std::uint32_t> table;
  std::vector<std::uint32_t> binding_access;
  std::uint32_t scalar_count = 0;
  std::array<std::uint32_t, 3> group_size{1, 1, 1};
  std::uint32_t form = TG_KERNEL_SCHEDULED;

  /// Points into this kernel.
  tg_kernel view() const;
};

}  // namespace tg::sdk

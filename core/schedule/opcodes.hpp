#pragma once

#include <array>

#include "graph/op.hpp"
#include "tg/kernel.h"

namespace tg::schedule {

constexpr int opcode_of(graph::Alu alu) {
  constexpr auto opcodes = std::to_array<int>(
      {TG_OP_NEG,  TG_OP_ABS,  TG_OP_NOT,     TG_OP_SQRT, TG_OP_FLOOR, TG_OP_CEIL,  TG_OP_TRUNC,
       TG_OP_RINT, TG_OP_CAST, TG_OP_BITCAST, TG_OP_EXP,  TG_OP_LOG,   TG_OP_SIN,   TG_OP_COS,
       TG_OP_TANH, TG_OP_ERF,  TG_OP_ADD,     TG_OP_SUB,  TG_OP_MUL,   TG_OP_DIV,   TG_OP_REM,
       TG_OP_MAX,  TG_OP_MIN,  TG_OP_AND,     TG_OP_OR,   TG_OP_XOR,   TG_OP_SHL,   TG_OP_SHR,
       TG_OP_POW,  TG_OP_EQ,   TG_OP_NE,      TG_OP_LT,   TG_OP_LE,    TG_OP_SELECT});
  static_assert(opcodes.size() == static_cast<std::size_t>(graph::Alu::Select) + 1);
  return opcodes[static_cast<std::size_t>(alu)];
}

}  // namespace tg::schedule

#pragma once

#include "lower/ir/ir.hpp"

namespace tg::ir {

/// Whether the instruction depends on nothing, and so stands at the kernel's start.
constexpr bool is_declaration(int opcode) { return opcode <= TG_OP_SHARED; }

/// Moves declarations to the start, drops what has no effect, and works out how many bindings and
/// scalars there are and how each binding is used.
void tidy(Kernel& kernel);

}  // namespace tg::ir

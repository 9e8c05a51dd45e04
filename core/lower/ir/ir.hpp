#pragma once

#include <string>

#include "tg/kernel.h"
#include "tg/plugin.h"
#include "tg/sdk/kernel.hpp"

namespace tg::ir {

using Kernel = sdk::Kernel;

/// Whether a structured kernel may have the opcode.
constexpr bool is_structured(int op) {
  return op == TG_OP_CONST || op == TG_OP_SCALAR || op == TG_OP_BUFFER || op == TG_OP_LOAD ||
         op == TG_OP_STORE || sdk::is_arithmetic(op) || (op >= TG_OP_AXIS && op <= TG_OP_CONTRACT);
}

/// Rewrites the opcodes and dtypes that the target lacks in terms of those that it has.
Kernel legalize(const Kernel& kernel, const tg_target& target);
/// Whether that would pack or split integers, and so change the indices of their elements.
bool lacks_integers(const Kernel& kernel, const tg_target& target);

/// Whether it is a C identifier of at most 63 characters.
bool is_kernel_name(const std::string& name);

/// Throws an Error that names the first instruction that breaks tg/kernel.h or exceeds the target.
void verify(const Kernel& kernel, const tg_target& target);
/// Likewise for a kernel that a user wrote in a vendor's language, of which tg sees no instruction.
void verify_source_signature(const Kernel& signature, const tg_target& target);

inline std::string to_text(const Kernel& kernel) { return sdk::to_text(kernel.view()); }

}  // namespace tg::ir

#pragma once

#include "lower/ir/expression.hpp"

namespace tg::ir {

/// An optional opcode on Float32 or Float64, in terms of those that every target has. It uses no
/// type wider than its operands'. `b` is absent for a function of one value.
Value expand_function(Builder& builder, const tg_target& target, int opcode, Value a, Value b);

}  // namespace tg::ir

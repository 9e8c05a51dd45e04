// Algebra on expressions: the rules that need an operation which the graph has no node for.
#pragma once

#include "schedule/expr.hpp"

namespace tg::schedule {

/// An Apply whose operands are simple already, or an expression that takes less work.
ExprRef simplified(ExprRef applied);

}  // namespace tg::schedule

// Running an operator's own kernels.
#pragma once

#include <vector>

#include "graph/node.hpp"
#include "tg/operators.hpp"

namespace tg::dsl {

/// A stored node for each of the call's outputs, or none if no kernel serves the call.
std::vector<graph::NodeRef> run_native(const Operator& op, const OperatorCall& call);

}  // namespace tg::dsl

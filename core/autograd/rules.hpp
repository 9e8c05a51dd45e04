#pragma once

#include "autograd/tape.hpp"

namespace tg::autograd {

/// The rule for a primitive, with just the values that it will need.
Step step_of(const graph::Node& node, Sources sources);

}  // namespace tg::autograd

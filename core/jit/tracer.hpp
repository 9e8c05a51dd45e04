#pragma once

#include <memory>

#include "jit/capture.hpp"

namespace tg::replay {

/// Runs the function for a binding that has the arguments' Inputs, and completes the binding. The
/// tensors and gradients are left as they were, so the capture is still to be run.
std::shared_ptr<Capture> trace(const detail::Packed& arguments,
                               const detail::Captures::Function& function, Binding& binding);

}  // namespace tg::replay

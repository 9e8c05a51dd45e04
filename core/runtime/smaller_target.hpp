#pragma once

#include "lower/ir/ir.hpp"
#include "tg/plugin.h"

namespace tg::runtime {

/// Halves what the kernel takes of a Target: threads, memory and registers. What is
/// legal for the result is legal for the original. Returns false if it was as small as it gets.
bool shrink(tg_target& target, const ir::Kernel& refused);

}  // namespace tg::runtime

#pragma once

#include "lower/ir.hpp"
#include "tg/plugin.h"

namespace tg::runtime {

/// Leaves a Target about half of the threads, memory and registers that the kernel took. What is
/// legal for the result is legal for the original. Returns false if it was as small as it gets.
bool shrink(tg_target& target, const ir::Kernel& refused);

}  // namespace tg::runtime

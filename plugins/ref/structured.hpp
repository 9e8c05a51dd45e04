#pragma once

#include "tg/plugin.h"
#include "tg/sdk/kernel.hpp"

namespace tg::ref {

/// The plainest scheduled kernel that means the same: a loop for each axis, and a variable for each
/// fold. The first kept axis goes to the claim's grid, if it fits.
sdk::Kernel schedule(const tg_kernel& structured, const tg_target& target, tg_claim& claim);

}  // namespace tg::ref

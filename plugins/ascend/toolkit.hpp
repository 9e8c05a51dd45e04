#pragma once

#include <string>

#include "chips.hpp"

namespace tg::ascend {

/// From Ascend C to a binary that AscendCL loads: by aclrtc where that supports the chip, and else
/// by the toolkit's compiler and linker. Throws with their messages.
std::string build_binary(const std::string& source, const Chip& chip);

}  // namespace tg::ascend

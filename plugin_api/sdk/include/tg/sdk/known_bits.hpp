// What can be told of an index without running the kernel.
#pragma once

#include <vector>

#include "tg/kernel.h"

namespace tg::sdk {

/// For each integer of one lane, how many of its low bits are known to be zero.
std::vector<int> known_zero_bits(const tg_kernel& kernel);

}  // namespace tg::sdk

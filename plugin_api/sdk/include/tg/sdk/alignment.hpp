// Tells which vector accesses a GPU can make with one instruction.
#pragma once

#include <cstdint>
#include <vector>

#include "tg/kernel.h"

namespace tg::sdk {

/// For each instruction of a verified kernel, a power of two that its value is always a multiple
/// of; 1 if nothing is known. An access whose one-lane index is a multiple of its lanes is aligned
/// to its own size, if its memory is.
std::vector<std::uint64_t> known_multiples(const tg_kernel& kernel);

}  // namespace tg::sdk

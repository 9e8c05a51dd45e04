#pragma once

#include <string_view>

#include "tg/sdk/kernel.hpp"

namespace tg::faulty {

/// The kernel as a compiler with this fault would understand it.
sdk::Kernel miscompiled(const tg_kernel& kernel, std::string_view fault);

}  // namespace tg::faulty

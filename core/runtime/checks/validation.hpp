// TG_VALIDATE: a layer between the runtime and any plugin.
#pragma once

#include <memory>

#include "runtime/driver.hpp"

namespace tg::runtime {

/// A driver that checks what crosses the ABI in either direction, fills new buffers with NaN, and
/// guards their ends. It runs commands one at a time, so that an Error can name the kernel at
/// fault.
std::unique_ptr<Driver> open_validated(const loader::Candidate& candidate, std::uint32_t threads);

}  // namespace tg::runtime

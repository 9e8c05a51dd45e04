#pragma once

#include "runtime/driver.hpp"

namespace tg::runtime {

/// When the process exits, it first waits for this driver's work. Otherwise static
/// destructors would run beneath the driver's own threads. The Driver is never destroyed.
void finish_at_exit(Driver& driver);

}  // namespace tg::runtime

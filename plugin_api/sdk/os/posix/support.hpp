#pragma once

#include <cerrno>

#include "os/error.hpp"
#include "os/handle.hpp"

namespace tg::os {

[[noreturn]] inline void fail_with(int code) { throw SystemError(error_text(code)); }

inline int descriptor(const Handle& handle) { return static_cast<int>(handle.value()); }

}  // namespace tg::os

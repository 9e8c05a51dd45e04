#pragma once

#include <fmt/core.h>

#include <utility>

#include "tg/error.hpp"

namespace tg {

/// Reports a mistake of the user's.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a fault of tg's own.
inline void ensure(bool holds, const char* expectation) {
  if (!holds) fail("internal error in tg, please report it: expected that {}", expectation);
}

}  // namespace tg

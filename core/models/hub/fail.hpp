#pragma once

#include <fmt/core.h>

#include "tg/error.hpp"

namespace tg::models {

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tg::models

// How a reader refuses its input.
#pragma once

#include <new>
#include <string>
#include <string_view>

#include "graph/check.hpp"

namespace tg::io {

/// What is wrong with a file, without its path.
struct Flaw : Error {
  using Error::Error;
};

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Flaw(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `read`, and adds to a flaw that it finds what was being read.
template <typename Read>
auto reading(std::string_view path, std::string_view kind, const Read& read) {
  try {
    return read();
  } catch (const Flaw& flaw) {
    fail("cannot read '{}' as {}: {}", path, kind, flaw.what());
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(fmt::format("cannot read '{}': the host has no room for it", path));
  }
}

/// A clause on what a file with these first bytes is, for one that has not the expected format.
std::string guess_kind(std::string_view start);

}  // namespace tg::io

#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <string>
#include <string_view>

#include "os/error.hpp"
#include "os/handle.hpp"

namespace tg::os {

[[noreturn]] inline void fail_with(DWORD code) {
  throw SystemError(error_text(static_cast<int>(code)));
}

inline void check(BOOL succeeded) {
  if (succeeded == FALSE) fail_with(GetLastError());
}

/// Some calls fail with null, and others with INVALID_HANDLE_VALUE.
inline Handle own(HANDLE handle) {
  return handle == nullptr ? Handle() : Handle(reinterpret_cast<std::intptr_t>(handle));
}

inline Handle own_or_fail(HANDLE handle) {
  check(handle != nullptr && handle != INVALID_HANDLE_VALUE);
  return own(handle);
}

inline HANDLE native(const Handle& handle) { return reinterpret_cast<HANDLE>(handle.value()); }

/// A byte that is not UTF-8 becomes a question mark, which no file's name may hold.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// For a call that fills a buffer and returns its length, or else the size that it needs, or 0.
std::wstring text_from(const auto& fill) {
  std::wstring text(MAX_PATH, L'\0');
  for (;;) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    const bool fits = length < text.size();
    text.resize(fits ? length : length + 1);
    if (fits) return text;
  }
}

/// A name that nothing else has, most likely.
std::wstring unique_name();

}  // namespace tg::os

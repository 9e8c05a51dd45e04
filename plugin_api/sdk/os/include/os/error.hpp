// This folder hides how POSIX and Windows differ. It is not installed. Text is UTF-8.
#pragma once

#include <stdexcept>
#include <string>

namespace tg::os {

/// Its text is the cause alone, in the system's words.
class SystemError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The words for an errno, or on Windows for a code of GetLastError.
std::string error_text(int code);

}  // namespace tg::os

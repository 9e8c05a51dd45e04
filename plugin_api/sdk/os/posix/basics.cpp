// Handles, text and the environment.
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "os/environment.hpp"
#include "os/path.hpp"
#include "support.hpp"

namespace tg::os {

Handle::~Handle() {
  if (*this) close(descriptor(*this));
}

std::string error_text(int code) { return std::generic_category().message(code); }

std::filesystem::path to_path(std::string_view text) { return text; }
std::string to_utf8(const std::filesystem::path& path) { return path.native(); }

std::filesystem::path absolute_path(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::absolute(path, error);
  return error ? path : whole;
}

std::optional<std::string> variable(const char* name) {
#ifdef __APPLE__
  const char* value = issetugid() != 0 ? nullptr : std::getenv(name);
#else
  const char* value = secure_getenv(name);
#endif
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool is_stderr_a_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace tg::os

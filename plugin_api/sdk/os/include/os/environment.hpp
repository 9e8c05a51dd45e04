#pragma once

#include <optional>
#include <string>

namespace tg::os {

/// An empty one counts as unset. So do all in a set-user-ID program, whose caller is not trusted.
std::optional<std::string> variable(const char* name);

bool is_stderr_a_terminal();

}  // namespace tg::os

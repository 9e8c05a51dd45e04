#pragma once

#include <cstdint>
#include <string>

namespace tg::models {

/// Draws one line again and again, if stderr is a terminal. The line ends when all is done.
void show_progress(const std::string& label, std::int64_t done, std::int64_t total);

}  // namespace tg::models

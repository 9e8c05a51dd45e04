#include "hub/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace tg::models {

void show_progress(const std::string& label, std::int64_t done, std::int64_t total) {
  if (total <= 0 || isatty(STDERR_FILENO) == 0) return;
  const std::int64_t percent = std::clamp<std::int64_t>(100 * done / total, 0, 100);
  thread_local std::int64_t shown = -1;
  if (std::exchange(shown, done >= total ? -1 : percent) == percent) return;
  fmt::print(stderr, "\r[{:<25}] {:3}% {:.44}{}", std::string(percent / 4, '#'), percent, label,
             done >= total ? "\n" : "");
}

}  // namespace tg::models

// The environment variables of Hugging Face's hub, with its client's defaults.
#pragma once

#include <filesystem>
#include <string>

namespace tg::models {

struct HubEnvironment {
  HubEnvironment();

  std::string endpoint;
  std::filesystem::path cache;
  /// These may be empty.
  std::string token, certificates;
  bool is_offline;
  bool shows_progress;
  long answer_seconds, stall_seconds;
};

/// With no white space at its ends. Empty if there is no such file.
std::string first_word_of(const std::filesystem::path& file);

}  // namespace tg::models

#include "hub/environment.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iomanip>

namespace tg::models {
namespace {

/// The first of them that is set.
std::string variable(std::initializer_list<const char*> names, const std::string& fallback = "") {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool is_on(std::initializer_list<const char*> names) {
  std::string value = variable(names);
  for (char& c : value) c = static_cast<char>(c >= 'a' ? c - 'a' + 'A' : c);
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

std::filesystem::path path_in(std::initializer_list<const char*> names,
                              const std::filesystem::path& fallback) {
  std::string path = variable(names, fallback.string());
  if (path.starts_with("~/")) path.replace(0, 1, variable({"HOME", "USERPROFILE"}, "."));
  return path;
}

long seconds_in(const char* name) {
  return std::clamp(std::strtol(variable({name}, "10").c_str(), nullptr, 10), 1L, 3600L);
}

}  // namespace

std::string first_word_of(const std::filesystem::path& file) {
  constexpr int longest_word = 1 << 16;
  std::string word;
  std::ifstream(file) >> std::setw(longest_word) >> word;
  return word;
}

HubEnvironment::HubEnvironment()
    : endpoint(variable({"HF_ENDPOINT"}, "https://huggingface.co")),
      certificates(variable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"})),
      is_offline(is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
      shows_progress(!is_on({"HF_HUB_DISABLE_PROGRESS_BARS"})),
      answer_seconds(seconds_in("HF_HUB_ETAG_TIMEOUT")),
      stall_seconds(seconds_in("HF_HUB_DOWNLOAD_TIMEOUT")) {
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const auto home = path_in({"HF_HOME"}, path_in({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  cache = path_in({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub");
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return;
  token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"},
                   first_word_of(path_in({"HF_TOKEN_PATH"}, home / "token")));
  std::erase_if(token, [](char c) { return c <= ' '; });
}

}  // namespace tg::models

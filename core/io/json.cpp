#include "io/json.hpp"

#include <algorithm>

#include "io/flaw.hpp"

namespace tg::io {
namespace {

constexpr int deepest_nesting = 16;

/// Refuses deep nesting before the parser spends memory on it. The parser would also keep only the
/// last of two equal keys, so they are counted here.
std::size_t keys_in_text(std::string_view text, std::string_view subject) {
  std::size_t keys = 0;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == ':') ++keys;
    if (c == '}' || c == ']') --depth;
    if (c == '{' || c == '[') ++depth;
    if (depth > deepest_nesting) refuse("{} nests more than {} deep", subject, deepest_nesting);
  }
  return keys;
}

std::size_t keys_in_value(const nlohmann::json& value) {
  if (!value.is_structured()) return 0;
  std::size_t keys = value.is_object() ? value.size() : 0;
  for (const nlohmann::json& item : value) keys += keys_in_value(item);
  return keys;
}

}  // namespace

nlohmann::json parse_json_object(std::string_view text, std::string_view subject) {
  const std::size_t keys = keys_in_text(text, subject);
  nlohmann::json parsed;
  try {
    parsed = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    refuse("{} is cut off or is not JSON: {:.200}", subject, error.what());
  }
  if (!parsed.is_object()) refuse("{} is not a JSON object", subject);
  if (keys_in_value(parsed) != keys) refuse("{} has a name twice", subject);
  return parsed;
}

bool is_object_of_strings(const nlohmann::json& value) {
  return value.is_object() &&
         std::all_of(value.begin(), value.end(), [](const auto& item) { return item.is_string(); });
}

}  // namespace tg::io

#include "io/json.hpp"

#include <algorithm>

#include "io/flaw.hpp"
#include "tg/detail/whole_file.hpp"

namespace tg::io {
namespace {

constexpr int deepest_nesting = 64;

/// Calls `visit` with the position of each character that is in no string. It refuses deep nesting
/// before a parser spends memory on it.
template <typename Visit>
void scan_json(std::string_view text, std::string_view subject, const Visit& visit) {
  std::ptrdiff_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++at;
      continue;
    }
    if (c == '}' || c == ']') --depth;
    if (c == '{' || c == '[') ++depth;
    if (depth > deepest_nesting) refuse("{} nests more than {} deep", subject, deepest_nesting);
    visit(at);
  }
}

std::size_t keys_in_value(const nlohmann::json& value) {
  if (!value.is_structured()) return 0;
  std::size_t keys = value.is_object() ? value.size() : 0;
  for (const nlohmann::json& item : value) keys += keys_in_value(item);
  return keys;
}

}  // namespace

nlohmann::json parse_json_object(std::string_view text, std::string_view subject) {
  // The parser would keep only the last of two equal keys.
  std::size_t keys = 0;
  scan_json(text, subject, [&](std::size_t at) { keys += text[at] == ':' ? 1 : 0; });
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

std::string tg::detail::plain_json(std::string text, const std::string& path) {
  io::reading(path, "JSON", [&] {
    io::scan_json(text, "it", [&](std::size_t at) {
      for (const std::string_view word : {"-Infinity", "Infinity"}) {
        if (text[at] == word[0] && text.compare(at, word.size(), word) == 0)
          std::string("null").append(word.size() - 4, ' ').copy(&text[at], word.size());
      }
    });
  });
  return text;
}

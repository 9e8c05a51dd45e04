#include "vision/labels.hpp"

#include <sstream>

#include "hub/fail.hpp"
#include "tg/models/vision.hpp"
#include "tokenizer/unicode.hpp"

namespace tg::models {
namespace {

/// The strings in what Python prints for a dictionary, such as {0: 'cat', 1: "dog's"}.
std::vector<std::string> quoted_names(std::string_view text) {
  std::vector<std::string> names;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (quote == 0 && (text[at] == '\'' || text[at] == '"')) {
      quote = text[at];
      names.emplace_back();
    } else if (text[at] == quote) {
      quote = 0;
    } else if (quote != 0) {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      names.back() += text[at];
    }
  }
  return names;
}

std::vector<std::string> own_labels(const ImageNetwork& network, std::int64_t count) {
  if (const std::string names = network.metadata("names"); !names.empty())
    return quoted_names(names);
  if (network.config.has("id2label")) return network.config.labels(count);
  return network.config.get("label_names", std::vector<std::string>());
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  const std::string text = read_text(path);
  if (repaired_utf8(text) != text) fail("cannot read '{}': it is not UTF-8", path);
  std::istringstream lines(replace_all(text, "\r", "\n"));
  std::vector<std::string> labels;
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(" \t") + 1);
    if (!line.empty()) labels.push_back(line.substr(line.find_first_not_of(" \t")));
  }
  if (labels.empty()) fail("'{}' has no labels", path);
  return labels;
}

std::vector<std::string> find_labels(const std::vector<std::string>& given,
                                     const ImageNetwork& network, std::int64_t count) {
  std::vector<std::string> labels = given.empty() ? own_labels(network, count) : given;
  if (!labels.empty() && std::ssize(labels) != count)
    fail("there are {} labels for the {} classes of '{}'", labels.size(), count, network.name);
  return labels;
}

}  // namespace tg::models

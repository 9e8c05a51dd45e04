#include "tokenizer/splitting.hpp"

#include <algorithm>
#include <array>

#include "hub/fail.hpp"
#include "tokenizer/unicode.hpp"

namespace tg::models {
namespace {

constexpr std::size_t most_steps = 64;
constexpr std::size_t longest_replacement = 256;
/// NFKD makes a text 11 times as long at most, and the byte alphabet twice.
constexpr std::size_t most_growth = 32;

std::size_t bytes_in(const std::string& text) { return text.size(); }

std::size_t bytes_in(const Words& words) {
  std::size_t bytes = 0;
  for (const std::string& word : words) bytes += word.size();
  return bytes;
}

template <typename Step>
Step one_after_another(std::vector<Step> steps) {
  return [steps = std::move(steps)](auto value) {
    const std::size_t room = most_growth * bytes_in(value) + longest_replacement;
    for (const Step& step : steps) {
      value = step(std::move(value));
      if (bytes_in(value) > room)
        fail("a tokenizer's steps make a text more than {} times as long", most_growth);
    }
    return value;
  };
}

/// Writes out the Sequences, whose lists are under `key`.
template <typename Step>
void add_steps(const Config& description, const char* key, Step (*step_of)(const Config&),
               std::vector<Step>& steps) {
  if (description.text("type", "Sequence") == "Sequence") {
    for (const Config& part : description.list(key)) add_steps(part, key, step_of, steps);
    return;
  }
  if (steps.size() == most_steps)
    fail("{} has more than {} {}", description.origin(), most_steps, key);
  steps.push_back(step_of(description));
}

template <typename Step>
Step all_steps(const Config& description, const char* key, Step (*step_of)(const Config&)) {
  std::vector<Step> steps;
  add_steps(description, key, step_of, steps);
  return one_after_another(std::move(steps));
}

Pattern pattern_of(const Config& description) {
  const Config pattern = description["pattern"];
  return pattern.has("String") ? Pattern::literal(pattern.text("String"))
                               : Pattern(pattern.get<std::string>("Regex"));
}

Normalizer replacing(const Pattern& pattern, const std::string& content) {
  return [=](const std::string& text) { return pattern.replaced(text, content); };
}

Normalizer in_form(const std::string& form) {
  return [form](const std::string& text) { return normal_form(text, form); };
}

Normalizer bert_normalizer(const Config& description) {
  std::vector<Normalizer> steps;
  if (description.get("clean_text", true)) {
    steps.push_back(replacing(Pattern(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    steps.push_back(replacing(Pattern(R"(\s)"), " "));
  }
  if (description.get("handle_chinese_chars", true)) {
    const Pattern ideograph(
        R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
        R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])");
    steps.emplace_back(
        [=](const std::string& text) { return ideograph.replaced(text, " ", true, " "); });
  }
  const bool lowers = description.get("lowercase", true);
  if (description.get("strip_accents", lowers)) {
    steps.push_back(in_form("NFD"));
    steps.push_back(replacing(Pattern(R"(\p{Mn})"), ""));
  }
  if (lowers) steps.emplace_back(lower_case);
  return one_after_another(std::move(steps));
}

/// Each match, and each stretch between two, is a word or is dropped.
PreTokenizer splitting_at(const Pattern& pattern, bool keeps_matches, bool keeps_rest) {
  return [=](const Words& words) {
    Words parts;
    for (const std::string& word : words) {
      const char* done = word.data();
      for (const std::string_view match : pattern.matches(word)) {
        if (keeps_rest && done != match.data()) parts.emplace_back(done, match.data());
        if (keeps_matches) parts.emplace_back(match);
        done = match.data() + match.size();
      }
      if (keeps_rest && done != word.data() + word.size())
        parts.emplace_back(done, word.data() + word.size());
    }
    return parts;
  };
}

PreTokenizer isolating(const std::string& expression) {
  return splitting_at(Pattern(expression), true, true);
}

/// A printable byte is its own character, and the others follow from U+0100 on.
constexpr std::array<char32_t, 256> byte_alphabet = [] {
  std::array<char32_t, 256> alphabet{};
  char32_t next = 256;
  for (char32_t byte = 0; byte < 256; ++byte)
    alphabet[byte] = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD) ? byte : next++;
  return alphabet;
}();

PreTokenizer byte_level(const Config& description) {
  const PreTokenizer split =
      description.get("use_regex", true)
          ? isolating(
                R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)")
          : PreTokenizer(std::identity());
  return [split, adds_space = description.get("add_prefix_space", true)](Words words) {
    for (std::string& word : words) {
      if (adds_space && !word.starts_with(' ')) word.insert(0, " ");
    }
    Words spelled;
    for (const std::string& word : split(std::move(words))) {
      spelled.emplace_back();
      for (const unsigned char byte : word) spelled.back() += to_utf8(byte_alphabet[byte]);
    }
    return spelled;
  };
}

Normalizer normalizing_step(const Config& description) {
  const std::string type = description.text("type");
  if (type == "BertNormalizer") return bert_normalizer(description);
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") return in_form(type);
  if (type == "Lowercase") return lower_case;
  if (type == "StripAccents") return replacing(Pattern(R"(\p{M})"), "");
  if (type != "Replace") description.refuse("type");
  if (description.text("content").size() > longest_replacement) description.refuse("content");
  return replacing(pattern_of(description), description.text("content"));
}

PreTokenizer splitting_step(const Config& description) {
  const std::string type = description.text("type");
  if (type == "ByteLevel") return byte_level(description);
  if (type == "Digits")
    return isolating(description.get("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
  if (type == "BertPreTokenizer") {
    return one_after_another<PreTokenizer>(
        {splitting_at(Pattern(R"(\s+)"), false, true), isolating(R"([!-/:-@\[-`{-~\p{P}])")});
  }
  if (type != "Split") description.refuse("type");
  const std::string behavior = description.text("behavior");
  if (behavior != "Isolated" && behavior != "Removed") description.refuse("behavior");
  const bool inverts = description.get("invert", false), isolates = behavior == "Isolated";
  return splitting_at(pattern_of(description), isolates || inverts, isolates || !inverts);
}

}  // namespace

Normalizer normalizer_of(const Config& description) {
  return all_steps(description, "normalizers", normalizing_step);
}

PreTokenizer pre_tokenizer_of(const Config& description) {
  return all_steps(description, "pretokenizers", splitting_step);
}

std::string bytes_of_token(const std::string& token) {
  std::string bytes;
  for (const char32_t point : code_points(token)) {
    const auto* const found = std::ranges::find(byte_alphabet, point);
    if (found == byte_alphabet.end()) return token;
    bytes += static_cast<char>(found - byte_alphabet.begin());
  }
  return bytes;
}

}  // namespace tg::models

// UTF-8 text, through utf8proc and PCRE2.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tg::models {

/// Throws, with the position of the first bad byte, unless the text is UTF-8.
std::u32string code_points(std::string_view text);
std::string to_utf8(char32_t point);
/// With U+FFFD for each longest run of bytes that could have begun a character, as Unicode advises.
std::string repaired_utf8(std::string_view bytes);

/// `form` is "NFC", "NFD", "NFKC" or "NFKD".
std::string normal_form(std::string_view text, std::string_view form);
/// Character by character, with no regard to what is beside each.
std::string lower_case(std::string_view text);

/// The parts between one separator and the next. It is not empty.
std::vector<std::string> split_at(std::string_view text, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view old, std::string_view with);

class Pattern {
 public:
  /// In the syntax of tokenizer.json.
  explicit Pattern(const std::string& expression);
  static Pattern literal(std::string_view text);

  /// Each is a part of the text, which must be UTF-8. None is empty.
  std::vector<std::string_view> matches(std::string_view text) const;
  /// With what `before` and `after` say around each match, and without the match unless it is
  /// `kept`.
  std::string replaced(std::string_view text, std::string_view before, bool kept = false,
                       std::string_view after = "") const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace tg::models

#include "tokenizer/unicode.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "hub/fail.hpp"

namespace tg::models {
namespace {

/// Of one try at a match. The usual patterns take a few steps for each byte.
constexpr std::uint64_t least_match_steps = 10'000, match_steps_per_byte = 64;
constexpr std::uint32_t most_match_kibibytes = 256 << 10;

const std::uint8_t* unsigned_data(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

/// Below 0 if the text begins with no character.
std::ptrdiff_t first_character(std::string_view text, std::int32_t& point) {
  return utf8proc_iterate(unsigned_data(text), std::ssize(text), &point);
}

std::string pcre2_cause(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

}  // namespace

std::u32string code_points(std::string_view text) {
  std::u32string points;
  for (std::size_t at = 0; at < text.size();) {
    std::int32_t point = 0;
    const std::ptrdiff_t length = first_character(text.substr(at), point);
    if (length < 0) fail("the text is not UTF-8: see its byte {}", at);
    points += static_cast<char32_t>(point);
    at += length;
  }
  return points;
}

std::string to_utf8(char32_t point) {
  std::array<std::uint8_t, 4> bytes{};
  return {bytes.begin(),
          bytes.begin() + utf8proc_encode_char(static_cast<std::int32_t>(point), bytes.data())};
}

std::string repaired_utf8(std::string_view bytes) {
  std::int32_t point = 0;
  const auto could_begin = [&](std::string_view start) {
    return first_character(std::string(start) + "\x80\x80", point) >= std::ssize(start);
  };
  std::string text;
  while (!bytes.empty()) {
    const std::ptrdiff_t whole = first_character(bytes, point);
    std::size_t length = whole > 0 ? whole : 1;
    while (whole < 0 && length < bytes.size() && could_begin(bytes.substr(0, length + 1))) ++length;
    text += whole > 0 ? bytes.substr(0, length) : "\uFFFD";
    bytes.remove_prefix(length);
  }
  return text;
}

std::string normal_form(std::string_view text, std::string_view form) {
  const int options = UTF8PROC_STABLE |
                      (form.ends_with('C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                      (form.starts_with("NFK") ? UTF8PROC_COMPAT : 0);
  std::uint8_t* mapped = nullptr;
  const auto length = utf8proc_map(unsigned_data(text), std::ssize(text), &mapped,
                                   static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (length < 0) fail("cannot bring a text to {}: {}", form, utf8proc_errmsg(length));
  return {mapped, mapped + length};
}

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const char32_t point : code_points(text)) {
    // The one character that becomes two.
    lower += point == U'\u0130' ? "i\u0307"
                                : to_utf8(utf8proc_tolower(static_cast<std::int32_t>(point)));
  }
  return lower;
}

std::vector<std::string> split_at(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; (at = text.find(separator)) != std::string_view::npos;
       text.remove_prefix(at + separator.size()))
    parts.emplace_back(text.substr(0, at));
  parts.emplace_back(text);
  return parts;
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (const std::string& part : split_at(text, old)) result.append(part).append(with);
  return result.erase(result.size() - with.size());
}

Pattern::Pattern(const std::string& expression) {
  // PCRE2's own \s takes U+180E too.
  std::string spelled;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    const std::string unit = expression.substr(at, expression[at] == '\\' ? 2 : 1);
    spelled += unit == "\\s" ? "\\p{White_Space}" : unit == "\\S" ? "\\P{White_Space}" : unit;
    at += unit.size() - 1;
  }
  int cause = 0;
  PCRE2_SIZE position = 0;
  pcre2_code* code =
      pcre2_compile(unsigned_data(spelled), spelled.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &cause, &position, nullptr);
  if (code == nullptr)
    fail("a tokenizer has the pattern '{:.80}': {}", expression, pcre2_cause(cause));
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

Pattern Pattern::literal(std::string_view text) {
  std::string expression;
  for (const char32_t point : code_points(text))
    expression += fmt::format("\\x{{{:x}}}", std::uint32_t{point});
  return Pattern(expression);
}

std::vector<std::string_view> Pattern::matches(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!data || !limits) throw OutOfMemory("the host has no room to match a tokenizer's pattern");
  pcre2_set_match_limit(
      limits.get(),
      std::min<std::uint64_t>(least_match_steps + match_steps_per_byte * text.size(), UINT32_MAX));
  pcre2_set_heap_limit(limits.get(), most_match_kibibytes);
  std::vector<std::string_view> found;
  for (std::size_t at = 0; at < text.size();) {
    const int outcome =
        pcre2_match(static_cast<const pcre2_code*>(code_.get()), unsigned_data(text), text.size(),
                    at, PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, data.get(), limits.get());
    if (outcome == PCRE2_ERROR_NOMATCH) break;
    if (outcome < 0) fail("a tokenizer's pattern fails on this text: {}", pcre2_cause(outcome));
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(data.get());
    found.push_back(text.substr(ends[0], ends[1] - ends[0]));
    at = ends[1];
  }
  return found;
}

std::string Pattern::replaced(std::string_view text, std::string_view before, bool kept,
                              std::string_view after) const {
  std::string result;
  for (const std::string_view match : matches(text)) {
    const std::size_t start = match.data() - text.data();
    result.append(text.substr(0, start)).append(before).append(kept ? match : "").append(after);
    text.remove_prefix(start + match.size());
  }
  return result.append(text);
}

}  // namespace tg::models

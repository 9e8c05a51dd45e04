#include "loader/dev_string.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "loader/error.hpp"

namespace tg::loader {
namespace {

constexpr std::size_t max_length = 4096;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_visible(char c) { return c > ' ' && c <= '~'; }

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes the text up to the next colon, and that colon.
std::string_view take_field(std::string_view& rest) {
  const std::string_view field = rest.substr(0, rest.find(':'));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

[[noreturn]] void refuse(std::string_view text, std::string_view reason) {
  throw LoadError(
      fmt::format("cannot read \"{:.80}\" as NAME[:INDEX][:RENDERER[:ARCH]]: {}", text, reason));
}

}  // namespace

std::string DevString::str() const {
  std::string text = name;
  if (index != 0) text += fmt::format(":{}", index);
  if (!renderer.empty() || !arch.empty()) text += ":" + renderer;
  if (!arch.empty()) text += ":" + arch;
  return text;
}

tg_request DevString::request(std::uint32_t threads) const {
  return {sizeof(tg_request), threads, name.c_str(), renderer.c_str(), arch.c_str()};
}

DevString parse_dev(std::string_view text) {
  if (text.size() > max_length) refuse(text, fmt::format("it is over {} bytes long", max_length));
  std::string_view rest = trim(text);
  DevString dev;
  dev.name = to_upper(take_field(rest));
  if (!is_name(dev.name)) refuse(text, "NAME is a letter followed by letters, digits and _");

  std::string_view field = take_field(rest);
  if (!field.empty() && std::ranges::all_of(field, is_digit)) {
    if (std::from_chars(field.data(), field.data() + field.size(), dev.index).ec != std::errc()) {
      refuse(text, "INDEX is too large");
    }
    field = take_field(rest);
  }
  if (!field.empty() && !is_name(field)) {
    refuse(text, fmt::format("\"{:.80}\" is neither an INDEX nor a RENDERER", field));
  }
  dev.renderer = to_upper(field);

  // ARCH is all the rest, since some have colons of their own: gfx90a:xnack+.
  if (!std::ranges::all_of(rest, is_visible)) refuse(text, "ARCH is ASCII with no spaces");
  dev.arch = to_lower(rest);
  return dev;
}

bool is_name(std::string_view text) {
  const auto is_letter = [](char c) { return is_upper(c) || is_lower(c); };
  return !text.empty() && is_letter(text.front()) &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
}

std::string to_upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
  return result;
}

std::string to_lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

}  // namespace tg::loader

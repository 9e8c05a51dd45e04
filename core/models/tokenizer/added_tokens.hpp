// Tokens that are found in a text as wholes, before it is split.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "tg/models/tokenizer.hpp"
#include "tokenizer/unicode.hpp"

namespace tg::models {

class AddedTokens {
 public:
  struct Token {
    std::string content;
    std::int64_t id = 0;
    /// It takes the white space before it, or after it.
    bool strips_left = false, strips_right = false;
  };

  void add(const Token& token);
  /// Appends the id of each that it finds, the leftmost and longest first. The stretches between
  /// them go to `other`.
  void split(std::string_view text, TokenIds& ids,
             const std::function<void(std::string_view)>& other) const;

 private:
  /// The longest that the text begins with, or null.
  const Token* token_at(std::string_view text) const;

  std::map<std::string, Token, std::less<>> tokens_;
  /// Those that the tokens of each first byte have, the longest first.
  std::array<std::set<std::size_t, std::greater<>>, 256> lengths_;
  Pattern leading_space_{R"(\A\s+)"}, trailing_space_{R"((?<!\s)\s+\z)"};
};

}  // namespace tg::models

// Tokens that are found in a text as wholes, before it is split.
#pragma once

#include <functional>
#include <string>
#include <vector>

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
  /// By their first byte, the longest first.
  std::vector<std::vector<Token>> tokens_{256};
  Pattern leading_space_{R"(\A\s+)"}, trailing_space_{R"((?<!\s)\s+\z)"};
};

}  // namespace tg::models

#include "tokenizer/added_tokens.hpp"

namespace tg::models {

void AddedTokens::add(const Token& token) {
  if (token.content.empty()) return;
  tokens_.try_emplace(token.content, token);
  lengths_[static_cast<unsigned char>(token.content[0])].insert(token.content.size());
}

const AddedTokens::Token* AddedTokens::token_at(std::string_view text) const {
  for (const std::size_t length : lengths_[static_cast<unsigned char>(text[0])]) {
    if (const auto found = tokens_.find(text.substr(0, length)); found != tokens_.end())
      return &found->second;
  }
  return nullptr;
}

void AddedTokens::split(std::string_view text, TokenIds& ids,
                        const std::function<void(std::string_view)>& other) const {
  const auto length_of = [](const Pattern& space, std::string_view part) {
    const std::vector<std::string_view> found = space.matches(part);
    return found.empty() ? 0 : found[0].size();
  };
  for (std::size_t at = 0; at < text.size();) {
    const Token* token = token_at(text.substr(at));
    if (token == nullptr) {
      ++at;
      continue;
    }
    std::string_view before = text.substr(0, at);
    if (token->strips_left) before.remove_suffix(length_of(trailing_space_, before));
    if (!before.empty()) other(before);
    ids.push_back(token->id);
    text.remove_prefix(at + token->content.size());
    if (token->strips_right) text.remove_prefix(length_of(leading_space_, text));
    at = 0;
  }
  if (!text.empty()) other(text);
}

}  // namespace tg::models

#include "tokenizer/vocabulary.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <queue>
#include <utility>

#include "hub/fail.hpp"
#include "tokenizer/unicode.hpp"

namespace tg::models {
namespace {

constexpr std::int64_t most_tokens = 1 << 24;

}  // namespace

Vocabulary::Vocabulary(const Config& model)
    : is_bpe_(model.has("merges")),
      takes_whole_words_(model.get("ignore_merges", false)),
      inner_prefix_(model.text("continuing_subword_prefix")),
      word_suffix_(model.text("end_of_word_suffix")),
      longest_word_(model.count("max_input_chars_per_word", 100)) {
  // Old files name no type.
  if (model.has("type") && model.text("type") != (is_bpe_ ? "BPE" : "WordPiece"))
    model.refuse("type");
  for (const char* key : {"byte_fallback", "fuse_unk"}) {
    if (model.get(key, false)) model.refuse(key);
  }
  if (model.get("dropout", 0.0) != 0) model.refuse("dropout");
  if (is_bpe_ && !inner_prefix_.empty()) model.refuse("continuing_subword_prefix");
  const Config vocabulary = model["vocab"];
  for (const auto& entry : vocabulary.json().items())
    add(entry.key(), vocabulary.get<std::int64_t>(entry.key()));
  if (model.has("unk_token")) unknown_ = id_of(model.text("unk_token"));
  if (!is_bpe_ && !unknown_) model.refuse("unk_token");
  if (is_bpe_) read_merges(model);
}

void Vocabulary::read_merges(const Config& model) {
  std::int32_t rank = 0;
  for (const nlohmann::json& entry : model.json().at("merges")) {
    std::string left, right;
    if (entry.is_string()) {
      const auto& both = entry.get_ref<const std::string&>();
      left = both.substr(0, both.find(' '));
      right = both.substr(std::min(left.size() + 1, both.size()));
    } else if (entry.is_array() && entry.size() == 2 && entry[0].is_string() &&
               entry[1].is_string()) {
      left = entry[0];
      right = entry[1];
    }
    if (!ids_.contains(left) || !ids_.contains(right) || !ids_.contains(left + right))
      fail("{} has a merge, number {}, of tokens that it lacks", model.origin(), rank + 1);
    merges_[ids_[left] * most_tokens + ids_[right]] = {rank++, ids_[left + right]};
  }
}

void Vocabulary::add(const std::string& token, std::int64_t id) {
  if (id < 0 || id >= most_tokens)
    fail("a tokenizer has the id {}, and the limit is {}", id, most_tokens - 1);
  size_ = std::max(size_, id + 1);
  longest_token_ = std::max(longest_token_, token.size());
  tokens_[id] = token;
  ids_[token] = static_cast<std::int32_t>(id);
}

std::optional<std::int64_t> Vocabulary::id_of(const std::string& token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

const std::string& Vocabulary::token_of(std::int64_t id) const {
  static const std::string none;
  const auto found = tokens_.find(id);
  return found == tokens_.end() ? none : found->second;
}

void Vocabulary::encode(const std::string& word, TokenIds& ids) const {
  if (!is_bpe_) return encode_pieces(word, ids);
  if (const auto whole = takes_whole_words_ ? id_of(word) : std::nullopt)
    return ids.push_back(*whole);
  const std::u32string points = code_points(word);
  TokenIds symbols;
  for (const char32_t& point : points) {
    const auto id = id_of(to_utf8(point) + (&point == &points.back() ? word_suffix_ : ""));
    if (id || unknown_) symbols.push_back(id ? *id : unknown_.value_or(0));
  }
  merge(symbols);
  ids.insert(ids.end(), symbols.begin(), symbols.end());
}

/// The pair of the lowest rank goes first, and of equals the leftmost.
void Vocabulary::merge(TokenIds& symbols) const {
  constexpr std::int64_t gone = -1;
  const std::int64_t count = std::ssize(symbols);
  TokenIds before(count), after(count);
  const auto merge_at = [&](std::int64_t at) -> const Merge* {
    if (at < 0 || symbols[at] == gone || after[at] == count) return nullptr;
    const auto found = merges_.find(symbols[at] * most_tokens + symbols[after[at]]);
    return found == merges_.end() ? nullptr : &found->second;
  };
  using Candidate = std::pair<std::int32_t, std::int64_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](std::int64_t at) {
    if (const Merge* found = merge_at(at)) candidates.emplace(found->rank, at);
  };
  for (std::int64_t at = 0; at < count; ++at) {
    before[at] = at - 1;
    after[at] = at + 1;
    consider(at);
  }
  while (!candidates.empty()) {
    const auto [rank, at] = candidates.top();
    candidates.pop();
    const Merge* found = merge_at(at);
    if (found == nullptr || found->rank != rank) continue;
    symbols[at] = found->result;
    symbols[after[at]] = gone;
    after[at] = after[after[at]];
    if (after[at] < count) before[after[at]] = at;
    consider(before[at]);
    consider(at);
  }
  std::erase(symbols, gone);
}

/// The longest piece that fits, each time. If none does, the whole word is unknown.
void Vocabulary::encode_pieces(const std::string& word, TokenIds& ids) const {
  const std::size_t earlier = ids.size();
  const bool is_short = std::ssize(code_points(word)) <= longest_word_;
  std::size_t start = 0;
  const auto farthest = [&](std::size_t from) {
    return std::min(word.size(), from + longest_token_);
  };
  for (std::size_t end = farthest(0); is_short && end > start; --end) {
    if (const auto id = id_of((start > 0 ? inner_prefix_ : "") + word.substr(start, end - start))) {
      ids.push_back(*id);
      start = std::exchange(end, farthest(end) + 1);
    }
  }
  if (start == word.size()) return;
  ids.resize(earlier);
  ids.push_back(unknown_.value_or(0));
}

}  // namespace tg::models

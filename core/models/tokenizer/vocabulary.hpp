// A tokenizer's model, BPE or WordPiece: from a word to its tokens.
#pragma once

#include <string>
#include <unordered_map>

#include "checkpoint/config.hpp"
#include "tg/models/tokenizer.hpp"

namespace tg::models {

class Vocabulary {
 public:
  explicit Vocabulary(const Config& model);

  /// The id must be from 0 to below 2^24.
  void add(const std::string& token, std::int64_t id);
  void encode(const std::string& word, TokenIds& ids) const;

  std::optional<std::int64_t> id_of(const std::string& token) const;
  /// Empty for an id that has none, which a model's padded table may yield.
  const std::string& token_of(std::int64_t id) const;
  std::int64_t size() const { return size_; }
  const std::string& word_suffix() const { return word_suffix_; }

 private:
  struct Merge {
    std::int32_t rank, result;
  };

  void read_merges(const Config& model);
  void merge(TokenIds& symbols) const;
  void encode_pieces(const std::string& word, TokenIds& ids) const;

  std::unordered_map<std::string, std::int32_t> ids_;
  /// Ids may have wide gaps between them.
  std::unordered_map<std::int64_t, std::string> tokens_;
  std::int64_t size_ = 0;
  std::size_t longest_token_ = 0;
  /// By the ids of their two sides.
  std::unordered_map<std::int64_t, Merge> merges_;
  bool is_bpe_;
  bool takes_whole_words_;
  std::string inner_prefix_, word_suffix_;
  std::optional<std::int64_t> unknown_;
  std::int64_t longest_word_;
};

}  // namespace tg::models

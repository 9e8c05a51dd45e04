// Whisper's special tokens, and which tokens may follow which.
#pragma once

#include <span>

#include "checkpoint/config.hpp"
#include "tg/models/speech.hpp"

namespace tg::models {

class TokenRules {
 public:
  TokenRules(const Config& settings, const Tokenizer& tokenizer, std::int64_t vocabulary);

  /// Throws unless the model can do this.
  void check(const TranscribeOptions& options) const;
  // These take the logits after `start`.
  std::string likeliest_language(const std::vector<float>& logits) const;
  double chance_of_no_speech(const std::vector<float>& logits) const;
  /// What comes between `start` and the text.
  TokenIds prompt(const std::string& language, bool translates, bool is_timed) const;
  /// Gives minus infinity to what cannot follow the text so far.
  void restrict(std::span<float> logits, const TokenIds& text, bool is_timed) const;

  bool is_time(std::int64_t token) const { return token > untimed_; }
  /// The samples before a time.
  std::int64_t offset_of(std::int64_t time) const;

  std::int64_t start, end;

 private:
  void restrict_times(std::span<float> logits, const TokenIds& text) const;

  std::int64_t transcribe_, translate_, untimed_, latest_first_time_;
  /// Empty if the model knows only English.
  std::vector<std::pair<std::string, std::int64_t>> languages_;
  TokenIds never_, never_first_;
};

double log_sum_exp(std::span<const float> logits);

}  // namespace tg::models

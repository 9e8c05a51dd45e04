// Models of text. Each is a handle: its copies share the weights, and threads may use it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tg/models/tokenizer.hpp"

namespace tg::models {

struct GenerateOptions {
  std::int64_t max_new_tokens = 256;
  /// 0 always takes the likeliest token.
  double temperature = 0;
  /// Keeps only so many of the likeliest tokens, unless it is 0; and of those the fewest that have
  /// this much of the probability.
  std::int64_t top_k = 0;
  double top_p = 1;
  /// Unset draws one.
  std::optional<std::uint64_t> seed;
  /// Is called after each token with the new text, in whole characters, and returns whether to go
  /// on. It must not call `generate` of the same model.
  std::function<bool(std::string_view text)> on_text;
  /// Another thread or a signal handler may set it to stop the work, even within a long prompt.
  const std::atomic<bool>* cancel = nullptr;
};

struct Generation {
  enum class End : std::uint8_t { StopToken, MaxNewTokens, ContextFull, Cancelled };

  /// Neither has the prompt, nor the token that ended it.
  std::string text;
  TokenIds tokens;
  End end{};
};

/// Llama, Qwen3 or GPT-2. It keeps the keys and values of its latest text, so a prompt that begins
/// with that costs only what is new. Calls of `generate` take turns.
class TG_MODELS_API CausalLM {
 public:
  static CausalLM from_pretrained(const std::string& name, const LoadOptions& options = {});

  const Tokenizer& tokenizer() const;
  /// The most tokens of a prompt and what follows it.
  std::int64_t context_length() const;
  /// float32 [tokens, vocabulary]: the scores for what follows each token.
  Tensor logits(const TokenIds& tokens) const;

  Generation generate(const TokenIds& prompt, const GenerateOptions& options = {}) const;
  Generation generate(std::string_view prompt, const GenerateOptions& options = {}) const {
    return generate(tokenizer().encode(prompt), options);
  }
  /// The assistant's next message.
  Generation chat(const std::vector<Message>& messages, const GenerateOptions& options = {}) const {
    return generate(tokenizer().encode_chat(messages), options);
  }

 private:
  class State;
  explicit CausalLM(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

struct Prediction {
  std::string label;
  /// A probability.
  double score = 0;
};

/// BERT or DistilBERT, with a head that classifies a whole text.
class TG_MODELS_API TextClassifier {
 public:
  static TextClassifier from_pretrained(const std::string& name, const LoadOptions& options = {});

  const Tokenizer& tokenizer() const;
  const std::vector<std::string>& id2label() const;
  /// float32 [texts, labels].
  Tensor logits(const Batch& batch) const;
  /// The likeliest label of each text. A text is cut off at the model's length.
  std::vector<Prediction> operator()(const std::vector<std::string>& texts) const;

 private:
  struct State;
  explicit TextClassifier(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace tg::models

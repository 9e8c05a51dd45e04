#include <algorithm>
#include <bit>
#include <mutex>

#include "hub/fail.hpp"
#include "text/decoder.hpp"
#include "text/sampler.hpp"
#include "tg/creation.hpp"
#include "tg/jit.hpp"

namespace tg::models {
namespace {

/// Tokens of a prompt that go through the model at once.
constexpr std::int64_t prompt_chunk = 128;
/// Each capacity has kernels of its own, so it is a power of two from this on. A generation starts
/// with room for no more new tokens than this, and grows if it has to.
constexpr std::int64_t least_capacity = 1024;

std::unique_ptr<Decoder> load_decoder(const Repository& repository, const Config& config,
                                      const LoadOptions& options) {
  const std::string type = config.text("model_type");
  if (type != "llama" && type != "qwen3" && type != "gpt2") config.refuse("model_type");
  return (type == "gpt2" ? load_gpt2 : load_llama)(config, Weights(repository, options));
}

std::vector<KeyValueCache> new_caches(const Decoder& decoder, std::int64_t capacity) {
  std::vector<KeyValueCache> caches;
  for (std::int64_t layer = 0; layer < decoder.layers; ++layer)
    caches.emplace_back(decoder.key_heads, capacity, decoder.head_width,
                        decoder.head.weight.device());
  return caches;
}

/// A text's keys and values, and the two captured steps that extend it: by a chunk, and by a token.
class Session {
 public:
  Session(const Decoder& decoder, std::int64_t capacity)
      : capacity(capacity),
        device_(decoder.head.weight.device()),
        step_(jit(
            [&decoder, caches = new_caches(decoder, capacity)](
                const Tensor& tokens, const SymInt& start, const SymInt& count, const SymInt& end) {
              return decoder.head(decoder.hidden(tokens.narrow(0, 0, count), {count, end, start},
                                                 caches)[count - 1]);
            })) {}

  /// The logits after the text, or none if that was cancelled.
  std::vector<float> logits_after(const TokenIds& text, const std::atomic<bool>* cancel) {
    const auto known = std::ranges::mismatch(cached_, text).in1 - cached_.begin();
    cached_.resize(std::min(known, std::ssize(text) - 1));
    std::vector<float> logits;
    while (cached_.size() < text.size()) {
      if (cancel != nullptr && *cancel) return {};
      const auto first = text.begin() + std::ssize(cached_);
      const std::int64_t count = std::min(text.end() - first, prompt_chunk);
      const std::int64_t room = count == 1 ? 1 : std::min(prompt_chunk, capacity);
      TokenIds chunk(first, first + count);
      chunk.resize(room);
      logits = step_(tensor(chunk, device_),
                     SymInt::variable("start", std::ssize(cached_), 0, capacity - 1),
                     count == 1 ? 1 : SymInt::variable("count", count, 1, room),
                     SymInt::variable("end", std::ssize(cached_) + count, 1, capacity))
                   .to_vector<float>();
      cached_.insert(cached_.end(), first, first + count);
    }
    return logits;
  }

  std::int64_t capacity;

 private:
  Device device_;
  std::function<Tensor(const Tensor&, const SymInt&, const SymInt&, const SymInt&)> step_;
  TokenIds cached_;
};

}  // namespace

class CausalLM::State {
 public:
  State(const Repository& repository, const Config& config, const LoadOptions& options)
      : tokenizer(repository),
        decoder(load_decoder(repository, config, options)),
        stop_tokens_(Config::if_present(repository, "generation_config.json")
                         .get("eos_token_id", config.get("eos_token_id", TokenIds()))) {
    if (const auto id = tokenizer.special_token_id("eos_token")) stop_tokens_.push_back(*id);
  }

  void check(const TokenIds& tokens) const {
    if (tokens.empty()) fail("the prompt is empty");
    if (std::ssize(tokens) > decoder->context_length)
      fail("the prompt has {} tokens, and the model takes at most {}", tokens.size(),
           decoder->context_length);
    for (const std::int64_t token : tokens) {
      if (token < 0 || token >= decoder->head.weight.size(0))
        fail("the model has no token {}", token);
    }
  }

  Generation generate(TokenIds text, const GenerateOptions& options) {
    using enum Generation::End;
    check(text);
    Sampler sampler(options);
    const std::scoped_lock lock(mutex_);
    reserve(std::ssize(text) + std::min(options.max_new_tokens, least_capacity));
    Generation result{.end = MaxNewTokens};
    while (result.end == MaxNewTokens && std::ssize(result.tokens) < options.max_new_tokens) {
      if (std::ssize(text) == decoder->context_length) {
        result.end = ContextFull;
        break;
      }
      reserve(std::ssize(text));
      const std::vector<float> logits = session_->logits_after(text, options.cancel);
      const std::int64_t token = logits.empty() ? -1 : sampler.pick(logits);
      if (logits.empty() || std::ranges::count(stop_tokens_, token) > 0) {
        result.end = logits.empty() ? Cancelled : StopToken;
        break;
      }
      text.push_back(token);
      result.tokens.push_back(token);
      if (!pass_on_text(result, options, false)) result.end = Cancelled;
    }
    if (result.end != Cancelled) pass_on_text(result, options, true);
    return result;
  }

  Tokenizer tokenizer;
  std::unique_ptr<const Decoder> decoder;

 private:
  void reserve(std::int64_t tokens) {
    const auto wanted =
        static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(tokens, least_capacity)));
    const std::int64_t capacity = std::min(wanted, decoder->context_length);
    if (session_ && session_->capacity >= capacity) return;
    session_.reset();
    session_ = std::make_unique<Session>(*decoder, capacity);
  }

  /// A character whose last bytes are still to come is held back, until the end.
  bool pass_on_text(Generation& result, const GenerateOptions& options, bool is_end) const {
    constexpr std::string_view replacement = "\uFFFD";
    const std::string all = tokenizer.decode(result.tokens);
    std::string_view fresh = std::string_view(all).substr(std::min(result.text.size(), all.size()));
    if (!is_end && fresh.ends_with(replacement)) fresh.remove_suffix(replacement.size());
    result.text += fresh;
    return !options.on_text || (is_end && fresh.empty()) || options.on_text(fresh);
  }

  TokenIds stop_tokens_;
  std::mutex mutex_;
  std::unique_ptr<Session> session_;
};

CausalLM CausalLM::from_pretrained(const std::string& name, const LoadOptions& options) {
  const Repository repository(name, options);
  return CausalLM(std::make_shared<State>(repository, Config(repository, "config.json"), options));
}

const Tokenizer& CausalLM::tokenizer() const { return state_->tokenizer; }
std::int64_t CausalLM::context_length() const { return state_->decoder->context_length; }

Tensor CausalLM::logits(const TokenIds& tokens) const {
  state_->check(tokens);
  const Decoder& decoder = *state_->decoder;
  const std::int64_t count = std::ssize(tokens);
  return decoder.head(decoder.hidden(tensor(tokens, decoder.head.weight.device()), {count, count},
                                     new_caches(decoder, count)));
}

Generation CausalLM::generate(const TokenIds& prompt, const GenerateOptions& options) const {
  return state_->generate(prompt, options);
}

}  // namespace tg::models

#include <algorithm>
#include <cmath>

#include "speech/token_rules.hpp"
#include "speech/whisper.hpp"
#include "speech/windows.hpp"
#include "tg/creation.hpp"
#include "tg/jit.hpp"

namespace tg::models {
namespace {

/// Whisper makes up words for silence. So a window is dropped if no sample is above the first, or
/// if it is likelier than the second to have no speech, and either is steady or has a text that is
/// less sure than the third.
constexpr float quietest_sound = 1e-4F;
constexpr double no_speech_threshold = 0.6, mean_log_chance_threshold = -1;

/// The greedy transcription of one piece of audio.
class Transcription {
 public:
  Transcription(const Whisper& whisper, const TokenRules& rules, const Tokenizer& tokenizer,
                const TranscribeOptions& options)
      : whisper_(whisper),
        rules_(rules),
        tokenizer_(tokenizer),
        options_(options),
        step_(jit([&whisper, caches = whisper.new_caches(whisper.context_length())](
                      const Tensor& token, const SymInt& end, const std::vector<Tensor>& heard) {
          return whisper.logits(token, {1, end}, heard, caches);
        })),
        result_{.language = options.language} {}

  Transcript run(const AudioSource& source) {
    AudioWindows windows(source, options_.cancel);
    bool is_timed = options_.timestamps;
    while (!is_stopped()) {
      const AudioWindows::Window window = windows.next();
      if (window.samples.empty()) break;
      // Only times tell where the last whole phrase of a window ends.
      is_timed = is_timed || !window.is_complete;
      windows.advance(add_segments(window, decode(window.samples, is_timed)));
    }
    for (const Segment& segment : result_.segments) result_.text += segment.text;
    result_.text.erase(0, result_.text.find_first_not_of(' '));
    return result_;
  }

 private:
  bool is_stopped() const {
    return is_declined_ || (options_.cancel != nullptr && *options_.cancel);
  }

  TokenIds decode(std::span<const float> samples, bool is_timed) {
    if (std::ranges::all_of(samples, [](float x) { return std::abs(x) < quietest_sound; }))
      return {};
    const std::vector<Tensor> heard = whisper_.listen(samples);
    const std::int64_t capacity = whisper_.context_length();
    std::int64_t length = 0;
    const auto logits_after = [&](std::int64_t token) {
      return step_(tensor(TokenIds{token}, whisper_.device()),
                   SymInt::variable("end", ++length, 1, capacity), heard)
          .to_vector<float>();
    };
    std::vector<float> logits = logits_after(rules_.start);
    const double no_speech = rules_.chance_of_no_speech(logits);
    if (std::isnan(no_speech)) fail("the model's scores for this audio are not numbers");
    if (no_speech > no_speech_threshold && is_steady(samples)) return {};
    const std::string language =
        result_.language.empty() ? rules_.likeliest_language(logits) : result_.language;
    for (const std::int64_t token : rules_.prompt(language, options_.translate, is_timed))
      logits = logits_after(token);
    TokenIds text;
    double log_chance = 0;
    while (length < capacity) {
      if (is_stopped()) return {};
      rules_.restrict(logits, text, is_timed);
      const std::int64_t token = std::ranges::max_element(logits) - logits.begin();
      log_chance += logits[token] - log_sum_exp(logits);
      if (token == rules_.end) break;
      text.push_back(token);
      logits = logits_after(token);
    }
    if (no_speech > no_speech_threshold &&
        log_chance / static_cast<double>(text.size() + 1) < mean_log_chance_threshold)
      return {};
    result_.language = language;
    return text;
  }

  /// Returns how many samples are done with. An unfinished last phrase is left for the next window.
  std::int64_t add_segments(const AudioWindows::Window& window, const TokenIds& tokens) {
    const std::int64_t size = std::ssize(window.samples);
    std::int64_t start = 0, finished = 0;
    TokenIds words;
    const auto add = [&](std::int64_t end) {
      const Segment segment{static_cast<double>(window.offset + start) / speech_rate,
                            static_cast<double>(window.offset + end) / speech_rate,
                            tokenizer_.decode(std::exchange(words, {}))};
      if (is_stopped() || segment.text.find_first_not_of(' ') == std::string::npos) return;
      result_.segments.push_back(segment);
      is_declined_ = options_.on_segment && !options_.on_segment(segment);
    };
    bool is_within_phrase = false;
    for (const std::int64_t token : tokens) {
      if (!rules_.is_time(token)) {
        words.push_back(token);
        continue;
      }
      const std::int64_t time = std::min(rules_.offset_of(token), size);
      if (is_within_phrase) add(finished = time);
      start = time;
      is_within_phrase = !is_within_phrase;
    }
    if (is_within_phrase && finished > 0) return finished;
    add(size);
    return size;
  }

  const Whisper& whisper_;
  const TokenRules& rules_;
  const Tokenizer& tokenizer_;
  const TranscribeOptions& options_;
  std::function<Tensor(const Tensor&, const SymInt&, const std::vector<Tensor>&)> step_;
  Transcript result_;
  bool is_declined_ = false;
};

}  // namespace

struct SpeechRecognizer::State {
  State(const Repository& repository, const Config& config, const LoadOptions& options)
      : tokenizer(repository),
        whisper(config, Weights(repository, options)),
        rules(repository.find("generation_config.json")
                  ? Config(repository, "generation_config.json")
                  : config,
              tokenizer, whisper.vocabulary()) {}

  Tokenizer tokenizer;
  Whisper whisper;
  TokenRules rules;
};

SpeechRecognizer SpeechRecognizer::from_pretrained(const std::string& name,
                                                   const LoadOptions& options) {
  const Repository repository(name, options);
  const Config config(repository, "config.json");
  if (config.text("model_type") != "whisper") config.refuse("model_type");
  return SpeechRecognizer(std::make_shared<const State>(repository, config, options));
}

const Tokenizer& SpeechRecognizer::tokenizer() const { return state_->tokenizer; }

Tensor SpeechRecognizer::logits(std::span<const float> samples, const TokenIds& tokens) const {
  const Whisper& whisper = state_->whisper;
  const std::int64_t count = std::ssize(tokens);
  if (std::ssize(samples) > window_samples || count < 1 || count > whisper.context_length())
    fail("logits: there are {} samples and {} tokens; the model takes up to {}, and from 1 to {}",
         samples.size(), count, window_samples, whisper.context_length());
  return whisper.logits(tensor(tokens, whisper.device()), {count, count}, whisper.listen(samples),
                        whisper.new_caches(count));
}

Transcript SpeechRecognizer::transcribe(std::span<const float> samples,
                                        const TranscribeOptions& options) const {
  const auto source = [&]() -> std::optional<std::vector<float>> {
    if (samples.empty()) return std::nullopt;
    // More than a window, so that this never passes for a live source.
    const auto piece = samples.first(std::min(std::ssize(samples), window_samples + 1));
    samples = samples.subspan(piece.size());
    return std::vector(piece.begin(), piece.end());
  };
  return transcribe(source, options);
}

Transcript SpeechRecognizer::transcribe(const AudioSource& source,
                                        const TranscribeOptions& options) const {
  state_->rules.check(options);
  return Transcription(state_->whisper, state_->rules, state_->tokenizer, options).run(source);
}

}  // namespace tg::models

// Audio, and its transcription. Samples are of one channel, from -1 to 1.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tg/models/tokenizer.hpp"

namespace tg::models {

/// The samples per second that SpeechRecognizer takes.
inline constexpr std::int64_t speech_rate = 16'000;

/// Reads a WAV file or stream piece by piece, with its channels averaged, at the rate asked for.
/// Copies share the position. It is for one thread at a time.
class TG_MODELS_API AudioReader {
 public:
  /// "-" is stdin. Both rates must be from 1,000 to 768,000.
  explicit AudioReader(const std::string& path, std::int64_t rate = speech_rate);

  /// The next samples, or nothing at the end. They may be none, as when a live stream has sent
  /// nothing for a tenth of a second.
  std::optional<std::vector<float>> operator()() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

/// All of it at once.
TG_MODELS_API std::vector<float> read_audio(const std::string& path,
                                            std::int64_t rate = speech_rate);

/// Yields samples as an AudioReader does.
using AudioSource = std::function<std::optional<std::vector<float>>()>;

struct Segment {
  /// In seconds from the audio's start.
  double start = 0, end = 0;
  /// With the space before it, in a language that has spaces.
  std::string text;
};

struct TranscribeOptions {
  /// Such as "en". If empty, it is told from the first speech.
  std::string language;
  /// Into English.
  bool translate = false;
  /// Divides even 30 seconds or less into timed phrases.
  bool timestamps = false;
  /// Is called as soon as a segment is known, and returns whether to go on.
  std::function<bool(const Segment&)> on_segment;
  /// Another thread or a signal handler may set it to stop the work.
  const std::atomic<bool>* cancel = nullptr;
};

struct Transcript {
  std::string text;
  /// Empty if none was given and nothing was said.
  std::string language;
  std::vector<Segment> segments;
};

/// Whisper. It is a handle: its copies share the weights, and threads may use it.
class TG_MODELS_API SpeechRecognizer {
 public:
  static SpeechRecognizer from_pretrained(const std::string& name, const LoadOptions& options = {});

  const Tokenizer& tokenizer() const;
  /// float32 [tokens, vocabulary]: the scores for what follows each token, given up to 30 seconds.
  Tensor logits(std::span<const float> samples, const TokenIds& tokens) const;

  Transcript transcribe(std::span<const float> samples,
                        const TranscribeOptions& options = {}) const;
  /// It holds about 30 seconds at a time. If the source keeps it waiting, as a microphone does, it
  /// transcribes at each pause.
  Transcript transcribe(const AudioSource& source, const TranscribeOptions& options = {}) const;

 private:
  struct State;
  explicit SpeechRecognizer(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace tg::models

#pragma once

#include "tg/models/speech.hpp"

namespace tg::models {

/// Cuts a source's audio into what Whisper hears at once.
class AudioWindows {
 public:
  struct Window {
    /// They last until the next call.
    std::span<const float> samples;
    /// Of the first, in the whole audio.
    std::int64_t offset;
    /// Whether it ends at the audio's end or at a pause, and so not within a word.
    bool is_complete;
  };

  AudioWindows(const AudioSource& source, const std::atomic<bool>* cancel)
      : source_(source), cancel_(cancel) {}

  /// It has no samples at the end, or if the work is cancelled.
  Window next();
  /// The next window starts so much later.
  void advance(std::int64_t samples);

 private:
  const AudioSource& source_;
  const std::atomic<bool>* cancel_;
  std::vector<float> held_;
  std::int64_t offset_ = 0;
  bool has_ended_ = false;
};

/// Whether it is as loud throughout, within 3 dB, as hiss or hum is and speech is not.
bool is_steady(std::span<const float> samples);

}  // namespace tg::models

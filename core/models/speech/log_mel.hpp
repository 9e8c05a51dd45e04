#pragma once

#include <span>

#include "tg/models/speech.hpp"

namespace tg::models {

/// What Whisper hears at once, and what lies between two frames of its spectrogram.
inline constexpr std::int64_t window_samples = 30 * speech_rate, hop_samples = 160;

/// Whisper's spectrogram.
class LogMel {
 public:
  LogMel(std::int64_t bands, Device device);

  /// [bands, 3000], of at most a window's samples with silence after them.
  Tensor operator()(std::span<const float> samples) const;

 private:
  /// The windowed cosines and sines [2 * frequencies, frame], and [bands, frequencies].
  Tensor waves_, filters_;
};

}  // namespace tg::models

#include "speech/log_mel.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tg/creation.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

constexpr int frame_samples = 400, frequencies = frame_samples / 2 + 1;

/// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there.
double hertz_of(double mels) {
  return mels < 15 ? mels * 1000 / 15 : 1000 * std::pow(6.4, (mels - 15) / 27);
}

std::vector<double> hann_waves() {
  constexpr double turn = 2 * std::numbers::pi / frame_samples;
  std::vector<double> waves;
  for (const double phase : {0.0, std::numbers::pi / 2}) {
    for (int k = 0; k < frequencies; ++k) {
      for (int n = 0; n < frame_samples; ++n)
        waves.push_back((1 - std::cos(turn * n)) / 2 * std::cos(turn * k * n + phase));
    }
  }
  return waves;
}

/// Triangles of equal area, up to half the rate.
std::vector<double> mel_triangles(std::int64_t bands) {
  const double top = 15 + 27 * std::log(speech_rate / 2000.0) / std::log(6.4);
  const auto corner = [&](std::int64_t i) {
    return hertz_of(top * static_cast<double>(i) / static_cast<double>(bands + 1));
  };
  std::vector<double> filters;
  for (std::int64_t band = 0; band < bands; ++band) {
    const double low = corner(band), peak = corner(band + 1), high = corner(band + 2);
    for (int k = 0; k < frequencies; ++k) {
      const double hertz = k * double{speech_rate} / frame_samples;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters.push_back(std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return filters;
}

}  // namespace

LogMel::LogMel(std::int64_t bands, Device device)
    : waves_(tensor(hann_waves(), device).view({-1, frame_samples})),
      filters_(tensor(mel_triangles(bands), device).view({-1, frequencies})) {}

Tensor LogMel::operator()(std::span<const float> samples) const {
  std::vector<float> whole(samples.begin(), samples.end());
  whole.resize(window_samples);
  const Tensor signal = tensor(whole, waves_.device()).unsqueeze(0);
  const Tensor frames = pad(signal, {frame_samples / 2, frame_samples / 2}, "reflect")[0]
                            .unfold(0, frame_samples, hop_samples)
                            .slice(0, 0, -1);
  const Tensor power = waves_.matmul(frames.t()).square().view({2, frequencies, -1}).sum(0);
  const Tensor level = filters_.matmul(power).clamp_min(1e-10).log10();
  return (level.maximum(level.max() - 8) + 4) / 4;
}

}  // namespace tg::models

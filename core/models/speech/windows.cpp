#include "speech/windows.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "hub/fail.hpp"
#include "speech/log_mel.hpp"

namespace tg::models {
namespace {

/// A source that takes this long for a window is live. One that has a backlog is quicker, and so
/// gets whole windows, which cost no more than short ones.
constexpr std::chrono::seconds live_wait(1);
constexpr std::int64_t pause_samples = speech_rate / 2;

double power_of(std::span<const float> samples) {
  return std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0) /
         static_cast<double>(samples.size());
}

/// Whether its last half second is 15 dB below the whole.
bool ends_in_pause(std::span<const float> samples) {
  return std::ssize(samples) > 2 * pause_samples &&
         power_of(samples.last(pause_samples)) * 32 < power_of(samples);
}

}  // namespace

bool is_steady(std::span<const float> samples) {
  std::vector<double> powers;
  std::vector<float> changes(speech_rate / 10);
  for (; samples.size() >= changes.size(); samples = samples.subspan(changes.size())) {
    // Differences leave out rumble, whose power varies from part to part.
    std::adjacent_difference(samples.begin(), samples.begin() + std::ssize(changes),
                             changes.begin());
    powers.push_back(power_of(std::span(changes).subspan(1)));
  }
  return powers.empty() || std::ranges::max(powers) < 2 * std::ranges::min(powers);
}

AudioWindows::Window AudioWindows::next() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point began = Clock::now();
  Clock::time_point last_heard = began;
  while (!has_ended_ && std::ssize(held_) <= window_samples) {
    if (cancel_ != nullptr && *cancel_) return {};
    const Clock::time_point now = Clock::now();
    if (!held_.empty() && now - began > live_wait &&
        (now - last_heard > live_wait || ends_in_pause(held_)))
      break;
    const std::optional<std::vector<float>> more = source_();
    has_ended_ = !more;
    if (!more || more->empty()) continue;
    if (!std::ranges::all_of(*more, [](float sample) { return std::isfinite(sample); }))
      fail("the audio has a sample that is not a finite number");
    held_.insert(held_.end(), more->begin(), more->end());
    last_heard = Clock::now();
  }
  return {std::span(held_).first(std::min(std::ssize(held_), window_samples)), offset_,
          std::ssize(held_) <= window_samples};
}

void AudioWindows::advance(std::int64_t samples) {
  held_.erase(held_.begin(), held_.begin() + samples);
  offset_ += samples;
}

}  // namespace tg::models

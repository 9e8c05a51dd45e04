#include "diffusion/scheduler.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "hub/fail.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

/// The weights of the latest one to four predictions.
constexpr std::array<std::array<double, 4>, 4> adams_bashforth{
    {{1},
     {3.0 / 2, -1.0 / 2},
     {23.0 / 12, -16.0 / 12, 5.0 / 12},
     {55.0 / 24, -59.0 / 24, 37.0 / 24, -9.0 / 24}}};

/// At each time of training.
std::vector<double> noise_levels(const Schedule& schedule) {
  const double power = schedule.is_scaled ? 2 : 1;
  std::vector<double> levels;
  double signal = 1;
  for (std::int64_t time = 0; time < schedule.num_train_timesteps; ++time) {
    const double root = std::lerp(
        std::pow(schedule.beta_start, 1 / power), std::pow(schedule.beta_end, 1 / power),
        static_cast<double>(time) / static_cast<double>(schedule.num_train_timesteps - 1));
    signal *= 1 - std::pow(root, power);
    levels.push_back(std::sqrt((1 - signal) / signal));
  }
  return levels;
}

/// The time of the step that has `later` steps after it.
double time_of(const Schedule& schedule, std::int64_t later, std::int64_t steps) {
  const std::int64_t stride = schedule.num_train_timesteps / steps;
  const auto all = static_cast<double>(schedule.num_train_timesteps);
  if (schedule.spacing == Schedule::Spacing::Leading)
    return static_cast<double>(later * stride + 1);
  if (schedule.spacing == Schedule::Spacing::Trailing) {
    const double gap = all / static_cast<double>(steps);
    return std::nearbyint(all - static_cast<double>(steps - 1 - later) * gap) - 1;
  }
  const double time =
      later == 0 ? 0 : static_cast<double>(later) * ((all - 1) / static_cast<double>(steps - 1));
  return schedule.method == Schedule::Method::Euler ? time : std::nearbyint(time);
}

}  // namespace

Scheduler::Scheduler(const Schedule& schedule, std::int64_t steps)
    : blends_(schedule.method == Schedule::Method::Pndm) {
  const std::int64_t last = schedule.num_train_timesteps - 1;
  if (steps < 1 || steps > last) fail("there must be from 1 to {} steps, not {}", last, steps);
  const std::vector<double> levels = noise_levels(schedule);
  const auto level_at = [&](double time) {
    if (time < 0) return schedule.set_alpha_to_one ? 0 : levels[0];
    const std::int64_t below = std::min(static_cast<std::int64_t>(time), last);
    return std::lerp(levels[below], levels[std::min(below + 1, last)], time - std::floor(time));
  };
  const auto stride = std::floor(static_cast<double>(last + 1) / static_cast<double>(steps));
  const bool is_euler = schedule.method == Schedule::Method::Euler;
  for (std::int64_t later = steps; later-- > 0;) {
    const double time = time_of(schedule, later, steps);
    if (blends_ && times_.size() == 1) {
      times_.push_back(time);
      moves_.push_back({level_at(time + stride), level_at(time)});
    }
    const double next = later == 0 ? 0 : level_at(time_of(schedule, later - 1, steps));
    times_.push_back(time);
    moves_.push_back({level_at(time), is_euler ? next : level_at(time - stride)});
  }
  if (is_euler && schedule.spacing != Schedule::Spacing::Leading)
    first_scale_ = moves_[0].from / std::hypot(1, moves_[0].from);
}

Tensor Scheduler::step(const Tensor& sample, const Tensor& noise) {
  const double from = moves_.at(done_).from, to = moves_[done_].to;
  ++done_;
  const auto moved = [&](const Tensor& start, const Tensor& direction) {
    return (start * std::hypot(1, from) + direction * (to - from)) / std::hypot(1, to);
  };
  if (!blends_) return moved(sample, noise);
  // With no history yet, PNDM takes its first step again by the mean of two predictions.
  if (done_ == 1) first_sample_ = sample;
  if (done_ == 2) return moved(first_sample_, (noise + predictions_[0]) / 2);
  predictions_.insert(predictions_.begin(), noise);
  predictions_.resize(std::min(predictions_.size(), adams_bashforth.size()));
  const std::array<double, 4>& weights = adams_bashforth[predictions_.size() - 1];
  Tensor blend = noise * weights[0];
  for (std::size_t i = 1; i < predictions_.size(); ++i)
    blend = blend + predictions_[i] * weights[i];
  return moved(sample, blend);
}

}  // namespace tg::models

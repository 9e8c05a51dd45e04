#include "tg/schedulers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "nn/saved_numbers.hpp"

namespace tg::optim {
namespace {

double positive_count(const char* op, const char* name, std::int64_t count) {
  if (count < 1) fail("{}: {} is {}, but must be positive", op, name, count);
  return static_cast<double>(count);
}

LRScheduler::Schedule in_turn(const std::vector<LRScheduler>& schedulers,
                              const std::vector<std::int64_t>& milestones) {
  if (schedulers.size() != milestones.size() + 1 || !std::ranges::is_sorted(milestones)) {
    fail("SequentialLR: {} schedulers need a rising milestone between each two, but got {}",
         schedulers.size(), list_text(milestones));
  }
  return [schedulers, milestones](std::int64_t steps, double lr) {
    const auto passed = std::ranges::upper_bound(milestones, steps) - milestones.begin();
    return schedulers[passed].schedule()(steps - (passed > 0 ? milestones[passed - 1] : 0), lr);
  };
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer, Schedule schedule)
    : optimizer_(&optimizer), schedule_(std::move(schedule)), initial_lr_(optimizer.initial_lr()) {
  go_to(0);
}

void LRScheduler::go_to(std::int64_t steps) {
  optimizer_->set_lr(schedule_(steps, initial_lr_));
  steps_ = steps;
}

nn::StateDict LRScheduler::state_dict() const {
  return {{"last_epoch", nn::saved_number(steps_)}, {"initial_lr", nn::saved_number(initial_lr_)}};
}

void LRScheduler::load_state_dict(const nn::StateDict& state) {
  const auto steps = nn::loaded_number<std::int64_t>(state, "last_epoch");
  const auto initial_lr = nn::loaded_number<double>(state, "initial_lr");
  optimizer_->set_lr(schedule_(steps, initial_lr));
  initial_lr_ = initial_lr;
  steps_ = steps;
}

StepLR::StepLR(Optimizer& optimizer, std::int64_t step_size, double gamma)
    : LRScheduler(optimizer, [period = positive_count("StepLR", "step_size", step_size), gamma](
                                 std::int64_t steps, double lr) {
        return lr * std::pow(gamma, std::floor(static_cast<double>(steps) / period));
      }) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, double eta_min)
    : LRScheduler(optimizer, [length = positive_count("CosineAnnealingLR", "t_max", t_max),
                              eta_min](std::int64_t steps, double lr) {
        const double angle = std::numbers::pi * static_cast<double>(steps) / length;
        return eta_min + (lr - eta_min) * (1 + std::cos(angle)) / 2;
      }) {}

LinearLR::LinearLR(Optimizer& optimizer, double start_factor, double end_factor,
                   std::int64_t total_iters)
    : LRScheduler(optimizer, [=, length = positive_count("LinearLR", "total_iters", total_iters)](
                                 std::int64_t steps, double lr) {
        return lr * std::lerp(start_factor, end_factor,
                              std::min(static_cast<double>(steps) / length, 1.0));
      }) {}

LambdaLR::LambdaLR(Optimizer& optimizer, std::function<double(std::int64_t)> factor)
    : LRScheduler(optimizer, [factor = std::move(factor)](std::int64_t steps, double lr) {
        return lr * factor(steps);
      }) {}

SequentialLR::SequentialLR(Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
                           const std::vector<std::int64_t>& milestones)
    : LRScheduler(optimizer, in_turn(schedulers, milestones)) {}

}  // namespace tg::optim

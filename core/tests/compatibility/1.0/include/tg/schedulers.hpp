#pragma once

// Learning-rate schedules. Each is a function of its step count and of the rate that the optimizer
// had when it got its first scheduler, so two that step together do not compound.

#include <cstdint>
#include <functional>
#include <vector>

#include "tg/optim.hpp"

namespace tg::optim {

/// Sets the rate when it is made, and at each step. The optimizer has to outlive it.
class TG_API LRScheduler {
 public:
  /// The rate after so many steps, from the initial one.
  using Schedule = std::function<double(std::int64_t steps, double initial_lr)>;
  LRScheduler(Optimizer& optimizer, Schedule schedule);

  void step() { go_to(steps_ + 1); }
  double get_last_lr() const { return schedule_(steps_, initial_lr_); }
  const Schedule& schedule() const { return schedule_; }
  nn::StateDict state_dict() const;
  void load_state_dict(const nn::StateDict& state);

 private:
  void go_to(std::int64_t steps);

  Optimizer* optimizer_;
  Schedule schedule_;
  double initial_lr_;
  std::int64_t steps_ = 0;
};

struct TG_API StepLR : LRScheduler {
  StepLR(Optimizer& optimizer, std::int64_t step_size, double gamma = 0.1);
};

struct ExponentialLR : StepLR {
  ExponentialLR(Optimizer& optimizer, double gamma) : StepLR(optimizer, 1, gamma) {}
};

struct TG_API CosineAnnealingLR : LRScheduler {
  CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, double eta_min = 0);
};

/// A warm-up, by default.
struct TG_API LinearLR : LRScheduler {
  explicit LinearLR(Optimizer& optimizer, double start_factor = 1.0 / 3, double end_factor = 1,
                    std::int64_t total_iters = 5);
};

struct TG_API LambdaLR : LRScheduler {
  LambdaLR(Optimizer& optimizer, std::function<double(std::int64_t)> factor);
};

/// At each milestone, the next schedule begins from its own step 0.
struct TG_API SequentialLR : LRScheduler {
  SequentialLR(Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
               const std::vector<std::int64_t>& milestones);
};

}  // namespace tg::optim

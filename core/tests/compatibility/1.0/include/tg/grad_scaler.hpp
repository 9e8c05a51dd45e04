#pragma once

#include <cstdint>
#include <map>

#include "tg/optim.hpp"

namespace tg::amp {

struct GradScalerOptions {
  TG_OPTION(double, init_scale, 65536);
  TG_OPTION(double, growth_factor, 2);
  TG_OPTION(double, backoff_factor, 0.5);
  TG_OPTION(std::int64_t, growth_interval, 2000);
  TG_OPTION(bool, enabled, true);
};

/// Scales a loss up, so that small float16 gradients do not vanish, and skips the steps in which
/// one overflows. Each step is `scale(loss).backward()`, `step(optimizer)` and `update()`.
class TG_API GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  Tensor scale(const Tensor& loss) const;
  /// Divides the gradients now, as clipping them needs.
  void unscale_(optim::Optimizer& optimizer);
  /// Waits for the gradients. Returns whether they were finite, and the optimizer stepped.
  bool step(optim::Optimizer& optimizer);
  void update();

  double get_scale() const { return options_.enabled() ? scale_ : 1; }
  nn::StateDict state_dict() const;
  void load_state_dict(const nn::StateDict& state);

 private:
  struct Progress {
    std::vector<Tensor> are_finite;
    bool has_stepped = false;
  };
  TG_LOCAL static bool all_finite(const Progress& progress);

  GradScalerOptions options_;
  double scale_;
  std::int64_t good_steps_ = 0;
  /// The optimizers that were unscaled since the last update.
  std::map<const optim::Optimizer*, Progress> progress_;
};

}  // namespace tg::amp

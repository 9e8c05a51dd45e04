#pragma once

#include <cstdint>
#include <vector>

#include "tg/tensor.hpp"

namespace tg::models {

/// The names and defaults are those of Stable Diffusion 1.x in diffusers.
struct Schedule {
  enum class Method : std::uint8_t { Pndm, Ddim, Euler };
  enum class Spacing : std::uint8_t { Leading, Linspace, Trailing };

  Method method = Method::Pndm;
  Spacing spacing = Spacing::Leading;
  std::int64_t num_train_timesteps = 1000;
  double beta_start = 0.00085, beta_end = 0.012;
  /// Whether it is the betas' roots that rise evenly.
  bool is_scaled = true;
  bool set_alpha_to_one = false;
};

/// Takes noise to a sample. Each method moves it as DDIM does: Euler's is that between other levels
/// of noise, and PNDM's is that with a blend of the latest predictions.
class Scheduler {
 public:
  Scheduler(const Schedule& schedule, std::int64_t steps);

  /// For each call of `step`, the time at which to predict. PNDM has one more than it has steps.
  const std::vector<double>& times() const { return times_; }
  /// What normal noise is multiplied by to give the first sample.
  double first_scale() const { return first_scale_; }
  /// The next sample, given the noise that is predicted in this one.
  Tensor step(const Tensor& sample, const Tensor& noise);

 private:
  /// The noise's deviation relative to the signal's, before and after a step.
  struct Move {
    double from, to;
  };

  bool blends_;
  std::vector<double> times_;
  std::vector<Move> moves_;
  double first_scale_ = 1;
  std::size_t done_ = 0;
  Tensor first_sample_;
  /// The latest first.
  std::vector<Tensor> predictions_;
};

}  // namespace tg::models

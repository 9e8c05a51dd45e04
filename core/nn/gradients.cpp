// What is done to gradients between the backward pass and a step: clipping and unscaling.

#include <algorithm>
#include <cmath>

#include "nn/saved_numbers.hpp"
#include "tensor/pending.hpp"
#include "tg/autograd.hpp"
#include "tg/grad_scaler.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

std::vector<Tensor> gradients_of(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> grads;
  for (const Tensor& parameter : parameters) {
    if (Tensor grad = parameter.grad(); grad.defined()) grads.push_back(std::move(grad));
  }
  return grads;
}

}  // namespace

Tensor nn::utils::clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                                  double norm_type) {
  const NoGradGuard no_grad;
  const pending::Uncut uncut;
  const std::vector<Tensor> grads = gradients_of(parameters);
  if (grads.empty()) return zeros({});
  std::vector<Tensor> norms;
  for (const Tensor& grad : grads) {
    if (grad.numel() == 0) continue;
    norms.push_back(grad.to(build::widened(grad.dtype())).norm(norm_type).to(grads[0].device()));
  }
  if (norms.empty()) return zeros({}, grads[0].device());
  Tensor total = stack(norms).norm(norm_type);
  const Tensor factor = (max_norm / (total + 1e-6)).clamp_max(1);
  for (const Tensor& grad : grads) grad.mul_(factor.to(grad.device()));
  return total;
}

void nn::utils::clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  const NoGradGuard no_grad;
  const pending::Uncut uncut;
  for (const Tensor& grad : gradients_of(parameters)) grad.clamp_(-clip_value, clip_value);
}

namespace amp {

GradScaler::GradScaler(const GradScalerOptions& options)
    : options_(options), scale_(options.init_scale()) {
  const bool is_valid = scale_ > 0 && options.growth_factor() > 1 && options.backoff_factor() > 0 &&
                        options.backoff_factor() < 1 && options.growth_interval() > 0;
  if (!is_valid) {
    fail(
        "GradScaler: the scale and the interval must be positive, the growth factor above 1, and "
        "the backoff factor between 0 and 1");
  }
}

Tensor GradScaler::scale(const Tensor& loss) const {
  return options_.enabled() ? loss.to(build::widened(loss.dtype())) * scale_ : loss;
}

void GradScaler::unscale_(optim::Optimizer& optimizer) {
  if (!options_.enabled()) return;
  if (progress_.contains(&optimizer)) {
    fail("GradScaler: this optimizer was already unscaled or stepped since the last update()");
  }
  const std::vector<Tensor> grads = gradients_of(optimizer.parameters());
  if (std::ranges::count(grads, kFloat16, &Tensor::dtype) > 0) {
    fail("GradScaler: float16 gradients would vanish again; keep the parameters in float32");
  }
  const NoGradGuard no_grad;
  const pending::Uncut uncut;
  std::vector<Tensor>& are_finite = progress_[&optimizer].are_finite;
  for (const Tensor& grad : grads) are_finite.push_back(grad.mul_(1 / scale_).isfinite().all());
}

bool GradScaler::all_finite(const Progress& progress) {
  if (progress.are_finite.empty()) return true;
  Tensor all = progress.are_finite[0];
  for (const Tensor& one : progress.are_finite) all = all & one.to(all.device());
  return all.item<bool>();
}

bool GradScaler::step(optim::Optimizer& optimizer) {
  if (options_.enabled()) {
    const auto known = progress_.find(&optimizer);
    if (known == progress_.end() || known->second.has_stepped) unscale_(optimizer);
    Progress& progress = progress_[&optimizer];
    progress.has_stepped = true;
    if (!all_finite(progress)) return false;
    progress.are_finite.clear();
  }
  optimizer.step();
  return true;
}

void GradScaler::update() {
  if (!options_.enabled()) return;
  if (progress_.empty()) fail("GradScaler: update() needs a step() before it");
  const bool was_good =
      std::ranges::all_of(progress_, [](const auto& entry) { return all_finite(entry.second); });
  progress_.clear();
  good_steps_ = was_good ? good_steps_ + 1 : 0;
  if (!was_good) scale_ *= options_.backoff_factor();
  if (good_steps_ < options_.growth_interval()) return;
  good_steps_ = 0;
  if (scale_ * options_.growth_factor() < 0x1p128) scale_ *= options_.growth_factor();
}

nn::StateDict GradScaler::state_dict() const {
  return {{"scale", nn::saved_number(scale_)}, {"growth_tracker", nn::saved_number(good_steps_)}};
}

void GradScaler::load_state_dict(const nn::StateDict& state) {
  const auto scale = nn::loaded_number<double>(state, "scale");
  good_steps_ = nn::loaded_number<std::int64_t>(state, "growth_tracker");
  scale_ = scale;
}

}  // namespace amp
}  // namespace tg

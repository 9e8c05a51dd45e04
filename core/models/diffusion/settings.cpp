#include "diffusion/settings.hpp"

#include "hub/fail.hpp"

namespace tg::models {
namespace {

Schedule::Method method_of(const Config& config, const std::string& chosen) {
  const std::string name = chosen.empty() ? config.text("_class_name") : chosen;
  if (name == "PNDMScheduler" && !config.get("skip_prk_steps", false))
    config.refuse("skip_prk_steps");
  if (name == "pndm" || name == "PNDMScheduler") return Schedule::Method::Pndm;
  if (name == "ddim" || name == "DDIMScheduler") return Schedule::Method::Ddim;
  if (name == "EulerDiscreteScheduler") {
    expect(config, false, {"use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas"});
    expect<std::string>(config, "linear", {"interpolation_type"});
    expect<std::string>(config, "zero", {"final_sigmas_type"});
  } else if (name != "euler") {
    fail("tg has no scheduler '{:.80}'; choose pndm, ddim or euler", name);
  }
  return Schedule::Method::Euler;
}

}  // namespace

/// As in diffusers' pipeline, `steps_offset` is always 1 and `clip_sample` false.
Schedule read_schedule(const Config& config, const std::string& method) {
  expect<std::string>(config, "epsilon", {"prediction_type"});
  expect(config, false, {"thresholding", "rescale_betas_zero_snr"});
  if (config.has("trained_betas")) config.refuse("trained_betas");
  Schedule schedule{.method = method_of(config, method),
                    .num_train_timesteps = config.count("num_train_timesteps", 1000),
                    .beta_start = config.get("beta_start", 0.0001),
                    .beta_end = config.get("beta_end", 0.02),
                    .is_scaled = config.text("beta_schedule") == "scaled_linear"};
  if (!schedule.is_scaled) expect<std::string>(config, "linear", {"beta_schedule"});
  if (schedule.beta_start <= 0 || schedule.beta_start >= 1) config.refuse("beta_start");
  if (schedule.beta_end <= 0 || schedule.beta_end >= 1) config.refuse("beta_end");
  schedule.set_alpha_to_one =
      config.get("set_alpha_to_one", schedule.method == Schedule::Method::Ddim);
  const std::string spacing = config.text(
      "timestep_spacing", schedule.method == Schedule::Method::Euler ? "linspace" : "leading");
  if (spacing == "linspace") {
    schedule.spacing = Schedule::Spacing::Linspace;
  } else if (spacing == "trailing") {
    schedule.spacing = Schedule::Spacing::Trailing;
  } else if (spacing != "leading") {
    config.refuse("timestep_spacing");
  }
  return schedule;
}

}  // namespace tg::models

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "tg/detail/option.hpp"
#include "tg/module.hpp"

namespace tg::nn::utils {

/// Scales the gradients down, if their joint norm is above `max_norm`. Returns that norm.
TG_API Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                              double norm_type = 2);
TG_API void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace tg::nn::utils

namespace tg::optim {

/// Updates parameters from their gradients. All that changes from step to step is in tensors, so
/// neither a new step nor a new learning rate compiles anything, and `jit` sees both.
class TG_API Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a gradient, and submits all the work as one graph.
  void step();
  void zero_grad(bool set_to_none = true);
  double get_lr() const { return lr_; }
  void set_lr(double lr);
  const std::vector<Tensor>& parameters() const { return parameters_; }
  /// What schedules start from: the learning rate when this was first called.
  double initial_lr() { return initial_lr_ ? *initial_lr_ : initial_lr_.emplace(lr_); }

  /// "lr", and for parameter i "state.i.step" and such as "state.i.exp_avg". The options are no
  /// part of it.
  nn::StateDict state_dict() const;
  /// As that of Module.
  void load_state_dict(const nn::StateDict& state);

 protected:
  /// Parameters of one dtype and device that have taken the same number of steps.
  struct Cohort {
    /// The learning rate, and the number of this step counting from 1. Neither has dimensions.
    Tensor lr, step;
    struct Member {
      Tensor parameter, grad;
      std::vector<Tensor> state;
    };
    std::vector<Member> members;
    bool has_stepped = false;
  };

  /// Each parameter gets a tensor of zeros for each name. This submits work.
  Optimizer(std::vector<Tensor> parameters, double lr, std::vector<std::string> state_names);
  /// Writes the members' parameters and state in place.
  virtual void update(const Cohort& cohort) = 0;

 private:
  TG_LOCAL static bool belongs(const Cohort::Member& member, const Cohort& cohort);
  /// Adds the cohorts that this one's members fall into.
  TG_LOCAL void split(Cohort cohort);
  /// Fetches the gradients, and splits each cohort whose members no longer go together.
  TG_LOCAL void regroup();
  /// Calls `visit(prefix, cohort, member)` for each parameter.
  template <typename Visit>
  void each_member(const Visit& visit) const;

  std::vector<Tensor> parameters_;
  std::vector<std::string> state_names_;
  double lr_;
  std::optional<double> initial_lr_;
  std::vector<Cohort> cohorts_;
};

struct SGDOptions {
  SGDOptions(double lr) : lr_(lr) {}
  TG_OPTION(double, lr);
  TG_OPTION(double, momentum, 0);
  TG_OPTION(double, dampening, 0);
  TG_OPTION(double, weight_decay, 0);
  TG_OPTION(bool, nesterov, false);
};

class TG_API SGD : public Optimizer {
 public:
  SGD(std::vector<Tensor> parameters, const SGDOptions& options);

 private:
  void update(const Cohort& cohort) override;
  SGDOptions options_;
};

struct AdamOptions {
  using Betas = std::tuple<double, double>;
  AdamOptions(double lr = 1e-3) : lr_(lr) {}
  TG_OPTION(double, lr);
  TG_OPTION(Betas, betas, 0.9, 0.999);
  TG_OPTION(double, eps, 1e-8);
  TG_OPTION(double, weight_decay, 0);
};

class TG_API Adam : public Optimizer {
 public:
  explicit Adam(std::vector<Tensor> parameters, const AdamOptions& options = {})
      : Adam(std::move(parameters), options, false) {}

 protected:
  Adam(std::vector<Tensor> parameters, const AdamOptions& options, bool decouples_decay);

 private:
  void update(const Cohort& cohort) override;
  AdamOptions options_;
  bool decouples_decay_;
};

struct AdamWOptions {
  AdamWOptions(double lr = 1e-3) : lr_(lr) {}
  TG_OPTION(double, lr);
  TG_OPTION(AdamOptions::Betas, betas, 0.9, 0.999);
  TG_OPTION(double, eps, 1e-8);
  TG_OPTION(double, weight_decay, 1e-2);
};

class TG_API AdamW : public Adam {
 public:
  explicit AdamW(std::vector<Tensor> parameters, const AdamWOptions& options = {});
};

}  // namespace tg::optim

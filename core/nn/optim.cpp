#include "tg/optim.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "nn/saved_numbers.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pending.hpp"
#include "tg/autograd.hpp"
#include "tg/creation.hpp"
#include "tg/nn/state.hpp"
#include "tg/ops.hpp"

namespace tg::optim {
namespace {

void check_not_negative(const char* name, double value) {
  if (std::isnan(value) || value < 0)
    fail("optimizer: {} is {}, but must be at least 0", name, value);
}

/// What the numbers that go with a parameter are kept as.
TensorOptions numbers_for(const Tensor& parameter) {
  return parameter.options().dtype(build::widened(parameter.dtype()));
}

bool is_alike(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.device() == b.device();
}

/// 1 - beta^step, by way of tanh so that nothing cancels when beta is near 1.
Tensor bias_correction(double beta, const Tensor& step) {
  const Tensor t = (step * (-std::log(beta) / 2)).tanh();
  return (t + t) / (t + 1);
}

}  // namespace

Optimizer::Optimizer(std::vector<Tensor> parameters, double lr,
                     std::vector<std::string> state_names)
    : parameters_(std::move(parameters)), state_names_(std::move(state_names)), lr_(lr) {
  check_not_negative("the learning rate", lr);
  if (parameters_.empty()) fail("optimizer: the list of parameters is empty");
  if (capture_observer) capture_observer->on_unrepeatable("making an optimizer");
  std::unordered_set<const TensorImpl*> seen;
  Cohort all;
  for (const Tensor& parameter : parameters_) {
    const std::size_t position = all.members.size();
    if (!parameter.is_leaf()) fail("optimizer: parameter {} is not a leaf", position);
    refuse_complex("optimizer", parameter.dtype());
    if (!seen.insert(parameter.impl().get()).second) {
      fail("optimizer: parameter {} is listed twice", position);
    }
    Cohort::Member& member = all.members.emplace_back(Cohort::Member{parameter});
    for (std::size_t i = 0; i < state_names_.size(); ++i)
      member.state.push_back(zeros_like(parameter));
  }
  split(std::move(all));
  realize(parameters_);
}

void Optimizer::split(Cohort cohort) {
  // The new tensors are state that outlives this step, so they are no part of a capture.
  if (capture_observer && cohort.has_stepped) {
    capture_observer->on_unrepeatable(
        "a step in which other parameters have gradients than before");
  }
  const CaptureScope uncaptured(nullptr);
  const auto first = std::ssize(cohorts_);
  std::vector<Tensor> made;
  for (Cohort::Member& member : cohort.members) {
    for (Tensor& state : member.state) {
      state = state.to(member.parameter.options());
      made.push_back(state);
    }
    auto home = std::find_if(cohorts_.begin() + first, cohorts_.end(),
                             [&](const Cohort& other) { return belongs(member, other); });
    if (home == cohorts_.end()) {
      const TensorOptions numbers = numbers_for(member.parameter);
      const Tensor step = cohort.has_stepped ? cohort.step.to(numbers).clone() : zeros({}, numbers);
      home = cohorts_.insert(home, {full({}, lr_, numbers), step, {}, cohort.has_stepped});
      made.insert(made.end(), {home->lr, home->step});
    }
    home->members.push_back(std::move(member));
  }
  for (const Tensor& tensor : made) pending::note_write(tensor.impl()->cell);
}

bool Optimizer::belongs(const Cohort::Member& member, const Cohort& cohort) {
  const TensorOptions numbers = numbers_for(member.parameter);
  const auto follows = [&](const Tensor& state) { return is_alike(state, member.parameter); };
  return numbers.dtype() == cohort.lr.dtype() && numbers.device() == cohort.lr.device() &&
         member.grad.defined() == cohort.members[0].grad.defined() &&
         std::ranges::all_of(member.state, follows);
}

void Optimizer::regroup() {
  for (Cohort& cohort : cohorts_) {
    for (Cohort::Member& member : cohort.members) {
      member.grad = member.parameter.grad();
      check_shape("step", "a gradient", member.grad, member.parameter.sym_sizes());
      check_alike("step", member.parameter, {member.grad});
    }
  }
  for (std::size_t i = cohorts_.size(); i-- > 0;) {
    const auto stays = [&](const Cohort::Member& member) { return belongs(member, cohorts_[i]); };
    if (std::ranges::all_of(cohorts_[i].members, stays)) continue;
    split(cohorts_[i]);
    ++cohorts_[i].step.impl()->cell->epoch;  // A captured step would go on with the old count.
    cohorts_.erase(cohorts_.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

void Optimizer::step() {
  {
    const NoGradGuard no_grad;
    const pending::Uncut uncut;
    regroup();
    for (Cohort& cohort : cohorts_) {
      if (!cohort.members[0].grad.defined()) continue;
      cohort.step += 1;
      cohort.has_stepped = true;
      update(cohort);
      for (Cohort::Member& member : cohort.members) member.grad = Tensor();
    }
  }
  pending::submit();
}

void Optimizer::zero_grad(bool set_to_none) { clear_grads(parameters_, set_to_none); }

void Optimizer::set_lr(double lr) {
  check_not_negative("the learning rate", lr);
  if (capture_observer) capture_observer->on_unrepeatable("set_lr");
  lr_ = lr;
  for (const Cohort& cohort : cohorts_) cohort.lr.fill_(lr);
}

template <typename Visit>
void Optimizer::each_member(const Visit& visit) const {
  std::unordered_map<const TensorImpl*, std::size_t> positions;
  for (const Tensor& parameter : parameters_)
    positions.emplace(parameter.impl().get(), positions.size());
  for (const Cohort& cohort : cohorts_) {
    for (const Cohort::Member& member : cohort.members) {
      visit(fmt::format("state.{}.", positions.at(member.parameter.impl().get())), cohort, member);
    }
  }
}

nn::StateDict Optimizer::state_dict() const {
  nn::StateDict state{{"lr", nn::saved_number(lr_)}};
  each_member([&](const std::string& prefix, const Cohort& cohort, const Cohort::Member& member) {
    state.emplace(prefix + "step", cohort.step.clone());
    for (std::size_t i = 0; i < state_names_.size(); ++i)
      state.emplace(prefix + state_names_[i], member.state[i].detach());
  });
  return state;
}

void Optimizer::load_state_dict(const nn::StateDict& state) {
  const auto lr = nn::loaded_number<double>(state, "lr");
  check_not_negative("the learning rate", lr);
  nn::StateDict own = state_dict(), tensors = state;
  // The rate is a float64, which the device may be unable to copy.
  own.erase("lr");
  tensors.erase("lr");
  detail::copy_state(own, tensors, true);
  std::map<std::int64_t, Cohort> by_steps;
  each_member(
      [&](const std::string& prefix, const Cohort& /*cohort*/, const Cohort::Member& member) {
        const Tensor& step = state.at(prefix + "step");
        Cohort& cohort = by_steps[step.item<std::int64_t>()];
        cohort.step = step;
        cohort.has_stepped = step.item<bool>();
        cohort.members.push_back(member);
      });
  for (const Cohort& old : std::exchange(cohorts_, {})) ++old.step.impl()->cell->epoch;
  lr_ = lr;
  for (auto& [steps, cohort] : by_steps) split(std::move(cohort));
  // The next step then has the graph of any other, and rounds as that does.
  pending::submit();
}

SGD::SGD(std::vector<Tensor> parameters, const SGDOptions& options)
    : Optimizer(std::move(parameters), options.lr(),
                std::vector<std::string>(options.momentum() != 0 ? 1 : 0, "momentum_buffer")),
      options_(options) {
  check_not_negative("the momentum", options.momentum());
  check_not_negative("the weight decay", options.weight_decay());
  if (options.nesterov() && (options.momentum() == 0 || options.dampening() != 0)) {
    fail("SGD: nesterov needs a momentum and no dampening");
  }
}

void SGD::update(const Cohort& cohort) {
  for (const auto& [parameter, grad, state] : cohort.members) {
    Tensor direction = grad;
    if (options_.weight_decay() != 0) direction = direction.add(parameter, options_.weight_decay());
    if (options_.momentum() != 0) {
      const Tensor& velocity = state[0];
      Tensor push = direction;
      if (options_.dampening() != 0) {
        push = where(cohort.step == 1, push, push * (1 - options_.dampening()));
      }
      velocity.mul_(options_.momentum()).add_(push);
      direction = options_.nesterov() ? direction.add(velocity, options_.momentum()) : velocity;
    }
    parameter -= direction * cohort.lr;
  }
}

Adam::Adam(std::vector<Tensor> parameters, const AdamOptions& options, bool decouples_decay)
    : Optimizer(std::move(parameters), options.lr(), {"exp_avg", "exp_avg_sq"}),
      options_(options),
      decouples_decay_(decouples_decay) {
  check_not_negative("eps", options.eps());
  check_not_negative("the weight decay", options.weight_decay());
  for (const double beta : {std::get<0>(options.betas()), std::get<1>(options.betas())}) {
    if (std::isnan(beta) || beta < 0 || beta >= 1) fail("Adam: the beta {} is not in [0, 1)", beta);
  }
}

AdamW::AdamW(std::vector<Tensor> parameters, const AdamWOptions& options)
    : Adam(std::move(parameters),
           AdamOptions(options.lr())
               .betas(options.betas())
               .eps(options.eps())
               .weight_decay(options.weight_decay()),
           true) {}

void Adam::update(const Cohort& cohort) {
  const auto [beta1, beta2] = options_.betas();
  const Tensor step_size = cohort.lr / bias_correction(beta1, cohort.step);
  const Tensor root_correction = bias_correction(beta2, cohort.step).rsqrt();
  for (const auto& [parameter, grad, state] : cohort.members) {
    const double decay = options_.weight_decay();
    if (decay != 0 && decouples_decay_) parameter *= 1 - cohort.lr * decay;
    const Tensor g = decay != 0 && !decouples_decay_ ? grad.add(parameter, decay) : grad;
    const Tensor& mean = state[0].mul_(beta1).add_(g, 1 - beta1);
    const Tensor& square = state[1].mul_(beta2).add_(g * g, 1 - beta2);
    parameter -= mean / (square.sqrt() * root_correction + options_.eps()) * step_size;
  }
}

}  // namespace tg::optim

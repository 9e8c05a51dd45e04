#include <cmath>

#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

template <typename Optimizer, typename Options>
Tensors train(const Tensors& x, const Options& options) {
  const Tensor p = x[0].detach().clone().requires_grad_();
  const Tensor q = x[1].detach().clone().requires_grad_();
  Optimizer optimizer({p, q}, options);
  for (int step = 0; step < 6; ++step) {
    if (step == 4) optimizer.set_lr(0.05);
    optimizer.zero_grad();
    (step % 3 == 0 ? p : p * q).sin().sum().backward();
    optimizer.step();
  }
  return {p.detach(), q.detach()};
}

Tensors convnet(const Tensors& x) {
  nn::Sequential net(nn::Conv2d(1, 3, 3), nn::ReLU(), nn::BatchNorm2d(3), nn::MaxPool2d(2),
                     nn::Flatten(), nn::Linear(12, 4));
  nn::StateDict start;
  std::size_t next = 2;
  for (const auto& [name, parameter] : net->named_parameters()) start[name] = x[next++];
  net->load_state_dict(start, false);
  optim::SGD optimizer(net->parameters(), 0.01);
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    nn::functional::cross_entropy(net(x[0].detach()), x[1]).backward();
    optimizer.step();
  }
  net->eval();
  Tensors results{net(x[0]).detach()};
  for (const auto& [name, tensor] : net->state_dict()) results.push_back(tensor);
  return results;
}

Tensors schedules(const Tensors& /*x*/) {
  using namespace optim;
  const std::vector<std::function<LRScheduler(SGD&)>> makers{
      [](SGD& o) { return StepLR(o, 3, 0.5); }, [](SGD& o) { return ExponentialLR(o, 0.9); },
      [](SGD& o) { return CosineAnnealingLR(o, 6, 0.25); },
      [](SGD& o) {
        return LambdaLR(o, [](std::int64_t step) { return 1 / static_cast<double>(step + 1); });
      },
      [](SGD& o) {
        return SequentialLR(o, {LinearLR(o, 0.1, 1, 2), CosineAnnealingLR(o, 5)}, {3});
      }};
  Tensors results;
  for (const auto& make : makers) {
    SGD optimizer({zeros({1}, requires_grad())}, 2);
    LRScheduler scheduler = make(optimizer);
    std::vector<double> rates;
    for (int step = 0; step < 9; ++step) {
      rates.push_back(optimizer.get_lr());
      scheduler.step();
    }
    results.push_back(tensor(rates));
  }
  return results;
}

Tensors clip_gradients(const Tensors& x) {
  const Tensor p = zeros_like(x[0]).requires_grad_(), q = zeros_like(x[1]).requires_grad_();
  p.mutable_grad() = x[0].detach().clone();
  q.mutable_grad() = x[1].detach().clone();
  Tensors results{nn::utils::clip_grad_norm_({p, q}, 99), nn::utils::clip_grad_norm_({p, q}, 2),
                  nn::utils::clip_grad_norm_({p, q}, 0.75, HUGE_VAL), p.grad(), q.grad()};
  nn::utils::clip_grad_value_({q}, 0.25);
  return results;
}

Tensors scale_gradients(const Tensors& x) {
  const Tensor p = x[0].detach().clone().requires_grad_();
  optim::SGD optimizer({p}, 0.1);
  amp::GradScaler scaler(amp::GradScalerOptions().init_scale(1024).growth_interval(2));
  std::vector<double> scales;
  for (int step = 0; step < 6; ++step) {
    optimizer.zero_grad();
    scaler.scale((p * p).sum() * (step == 2 ? 1e38 : 1)).backward();
    if (step % 2 == 1) scaler.unscale_(optimizer);
    scaler.step(optimizer);
    scaler.update();
    scales.push_back(scaler.get_scale());
  }
  return {p.detach(), tensor(scales)};
}

}  // namespace

Functions training_cases() {
  // clang-format off
  return {
      CASE(sgd, train<optim::SGD>(
                    x, optim::SGDOptions(0.1).momentum(0.9).dampening(0.3).weight_decay(0.01))),
      CASE(nesterov, train<optim::SGD>(x, optim::SGDOptions(0.1).momentum(0.9).nesterov(true))),
      CASE(adam, train<optim::Adam>(x, optim::AdamOptions(0.1).weight_decay(0.01))),
      CASE(adamw, train<optim::AdamW>(x, optim::AdamWOptions(0.1).weight_decay(0.2))),
      {"schedules", schedules},
      {"clip", clip_gradients},
      {"scale_gradients", scale_gradients},
      {"convnet", convnet},
  };
  // clang-format on
}

}  // namespace tg::pytorch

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

}  // namespace

Functions training_cases() {
  // clang-format off
  return {
      CASE(sgd, train<optim::SGD>(
                    x, optim::SGDOptions(0.1).momentum(0.9).dampening(0.3).weight_decay(0.01))),
      CASE(nesterov, train<optim::SGD>(x, optim::SGDOptions(0.1).momentum(0.9).nesterov(true))),
      CASE(adam, train<optim::Adam>(x, optim::AdamOptions(0.1).weight_decay(0.01))),
      {"convnet", convnet},
  };
  // clang-format on
}

}  // namespace tg::pytorch

// One training step of the convnet: forward, backward and Adam.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <stdexcept>

#include "host_convnet.hpp"
#include "tg/tg.hpp"
#include "workload.hpp"

namespace bench {
namespace {

namespace nn = tg::nn;

constexpr std::int64_t batch = 512;
constexpr std::int64_t side = 28;
constexpr double learning_rate = 1e-3;

struct Trainer {
  tg::Tensor step(const tg::Tensor& images, const tg::Tensor& labels) {
    optimizer.zero_grad();
    tg::Tensor loss = nn::functional::cross_entropy(net(images), labels);
    loss.backward();
    optimizer.step();
    tg::synchronize();
    return loss;
  }

  nn::Sequential net{
      nn::Conv2d(1, 32, 5),  nn::ReLU(),         nn::Conv2d(32, 32, 5), nn::ReLU(),
      nn::BatchNorm2d(32),   nn::MaxPool2d(2),   nn::Conv2d(32, 64, 3), nn::ReLU(),
      nn::Conv2d(64, 64, 3), nn::ReLU(),         nn::BatchNorm2d(64),   nn::MaxPool2d(2),
      nn::Flatten(),         nn::Linear(576, 10)};
  tg::optim::Adam optimizer{net->parameters(), learning_rate};
};

void require_close(const std::string& what, const Reals& actual, const Reals& expected,
                   double tolerance) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected[i], 2);
    norm += std::pow(expected[i], 2);
  }
  if (error <= tolerance * tolerance * norm) return;
  throw std::runtime_error(
      fmt::format("{} is off by {:.3} of its norm", what, std::sqrt(error / norm)));
}

/// A full batch that holds a few images equally often has the loss and gradients of those few. So
/// the host can check the very kernels that are timed.
void check_first_step(Trainer& trainer) {
  const std::vector<std::int64_t> few_labels{3, 1, 4, 9, 5, 0, 2, 6};
  const std::vector<float> few_images = normal_values({std::ssize(few_labels), side, side}, 1);
  std::vector<std::int64_t> picks(batch);
  for (std::int64_t i = 0; i < batch; ++i) picks[i] = i % std::ssize(few_labels);
  std::shuffle(picks.begin(), picks.end(), std::mt19937(0));
  std::vector<float> images;
  std::vector<std::int64_t> labels;
  for (const std::int64_t pick : picks) {
    const auto image = few_images.begin() + pick * side * side;
    images.insert(images.end(), image, image + side * side);
    labels.push_back(few_labels[pick]);
  }

  const nn::NamedTensors parameters = trainer.net->named_parameters();
  std::vector<Reals> before;
  for (const auto& [name, parameter] : parameters) before.push_back(parameter.to_vector<double>());
  const HostStep expected = host_step(before, {few_images.begin(), few_images.end()}, few_labels);
  const tg::Tensor loss =
      trainer.step(to_device(images, {batch, 1, side, side}), tg::tensor(labels));

  require_close("the loss", {loss.item<double>()}, {expected.loss}, 1e-4);
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    const auto& [name, parameter] = parameters[p];
    const Reals gradient = parameter.grad().to_vector<double>();
    // Rounding may tip a ReLU or a maximum the other way, which moves a gradient this much.
    require_close("the gradient of " + name, gradient, expected.gradients[p], 1e-2);
    Reals change = parameter.to_vector<double>();
    Reals adam_change(change.size());
    for (std::size_t i = 0; i < change.size(); ++i) {
      change[i] -= before[p][i];
      adam_change[i] = -learning_rate * gradient[i] / (std::abs(gradient[i]) + 1e-8);
    }
    require_close("the update of " + name, change, adam_change, 1e-3);
  }
}

Run prepare_step() {
  tg::manual_seed(0);
  const auto trainer = std::make_shared<Trainer>();
  check_first_step(*trainer);
  const Shape shape{batch, 1, side, side};
  std::vector<std::int64_t> classes(batch);
  for (std::int64_t i = 0; i < batch; ++i) classes[i] = i % 10;
  return [trainer, images = to_device(normal_values(shape, 0), shape),
          labels = tg::tensor(classes)] { trainer->step(images, labels); };
}

}  // namespace

Workload training_workload() {
  // Each layer's products happen three times, but the first needs no gradient for its input.
  constexpr double first = 24.0 * 24 * 32 * 25;
  constexpr double others = 20.0 * 20 * 32 * 800 + 8.0 * 8 * 64 * 288 + 6.0 * 6 * 64 * 576 + 5760;
  return {"mnist_step", prepare_step, 2 * batch * (2 * first + 3 * others)};
}

}  // namespace bench

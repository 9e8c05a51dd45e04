// Compares the convnet's first loss and gradient at batch 8 on a device with those on CPU.
#include <cmath>
#include <cstdio>
#include <tg/tg.hpp>

namespace {

namespace nn = tg::nn;

struct FirstStep {
  double loss = 0;
  std::vector<float> gradient;
};

/// Both devices start from the CPU's random numbers.
FirstStep first_step(const char* dev) {
  tg::set_default_device("CPU");
  tg::manual_seed(0);
  nn::Sequential net(nn::Conv2d(1, 32, 5), nn::ReLU(), nn::Conv2d(32, 32, 5), nn::ReLU(),
                     nn::BatchNorm2d(32), nn::MaxPool2d(2), nn::Conv2d(32, 64, 3), nn::ReLU(),
                     nn::Conv2d(64, 64, 3), nn::ReLU(), nn::BatchNorm2d(64), nn::MaxPool2d(2),
                     nn::Flatten(), nn::Linear(576, 10));
  const tg::Device device(dev);
  const tg::Tensor images = (tg::rand({8, 1, 28, 28}) * 255).to(device);
  const tg::Tensor labels = tg::randint(10, {8}).to(device);
  net->to(device);
  const tg::Tensor loss = nn::functional::cross_entropy(net(images), labels);
  loss.backward();
  FirstStep step{loss.item<double>(), {}};
  for (const tg::Tensor& parameter : net->parameters()) {
    if (parameter.grad().device() != device) throw tg::Error("a gradient is on another device");
    for (const float element : parameter.grad().to_vector<float>())
      step.gradient.push_back(element);
  }
  return step;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw tg::Error("usage: trains DEV");
  const FirstStep expected = first_step("CPU"), actual = first_step(argv[1]);
  double difference = 0, norm = 0;
  for (std::size_t i = 0; i < expected.gradient.size(); ++i) {
    difference += std::pow(expected.gradient[i] - actual.gradient.at(i), 2);
    norm += std::pow(expected.gradient[i], 2);
  }
  const double loss_error = std::abs(actual.loss - expected.loss);
  const double gradient_error = std::sqrt(difference / norm);
  std::printf("the loss is off by %g, and the gradient by %g\n", loss_error, gradient_error);
  return loss_error <= 1e-4 && gradient_error <= 1e-3 ? 0 : 1;
} catch (const tg::Error& error) {
  std::puts(error.what());
  return 1;
}

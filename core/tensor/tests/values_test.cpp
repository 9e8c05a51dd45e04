// Gradients against finite differences. tg-conformance checks values and gradients against PyTorch.

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "pytorch/table.hpp"
#include "support.hpp"

namespace tg::test {

namespace {

using pytorch::gradients;
using pytorch::weights_like;

using Objective = std::function<Tensor(const Tensors&)>;

class FiniteDifferences {
 public:
  Tensor noise(const Sizes& sizes) {
    std::int64_t count = 1;
    for (const std::int64_t size : sizes) count *= size;
    Numbers numbers(count);
    for (double& number : numbers) number = std::uniform_real_distribution(-1.0, 1.0)(random_);
    return tensor(numbers, kFloat64).view(sizes);
  }

  /// Checks the derivatives of `function` up to `order`, along a random direction for each leaf.
  void check(const Objective& function, const Tensors& inputs, int order) {
    Objective objective = [&](const Tensors& x) {
      const Tensor y = function(x);
      return ((y * 0.3).sin() * weights_like(y)).sum();
    };
    for (int reached = 1; reached <= order; ++reached) {
      CAPTURE(reached);
      check_slopes(objective, inputs);
      objective = [objective](const Tensors& x) {
        Tensor total = zeros({}, kFloat64);
        for (const Tensor& g : gradients(objective(x), x, {}, true)) {
          total = total + (g * weights_like(g)).sum();
        }
        return total;
      };
    }
  }

 private:
  void check_slopes(const Objective& objective, const Tensors& inputs) {
    constexpr double step = 1e-6;
    const Tensors grads = gradients(objective(inputs), inputs, {});
    auto next_grad = grads.begin();
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      if (!inputs[input].requires_grad()) continue;
      CAPTURE(input);
      const Tensor direction = noise(inputs[input].sizes());
      const auto at = [&](double distance) {
        Tensors moved = inputs;
        moved[input] = (inputs[input].detach() + direction * distance).realize().requires_grad_();
        return objective(moved).item<double>();
      };
      check_values((*next_grad++ * direction).sum(), {(at(step) - at(-step)) / (2 * step)}, 1e-6);
    }
  }

  std::mt19937 random_{1};
};

TEST_CASE("Gradients match finite differences to second order") {
  const OnDevice device("REF");
  FiniteDifferences differences;
  REQUIRE(pytorch::examples().size() > pytorch::functions().size());
  for (const pytorch::Example& example : pytorch::examples()) {
    if (example.name.find(':') != std::string::npos || example.gradients.empty()) continue;
    const auto has_complex = [](const pytorch::Record& r) { return is_complex(r.dtype); };
    if (std::ranges::any_of(example.inputs, has_complex)) continue;
    CAPTURE(example.name);
    Tensors inputs;
    for (const pytorch::Record& in : example.inputs) {
      Tensor input = in.tensor();
      // The noise moves the input off any tie or kink.
      if (input.is_floating_point())
        input = input.to(kFloat64) + differences.noise(in.sizes) * 0.01;
      inputs.push_back(input.realize().requires_grad_(input.is_floating_point()));
    }
    // Class weights are constants.
    if (example.name == "cross_entropy_smoothed") inputs[2].requires_grad_(false);
    differences.check([&](const Tensors& x) { return example.function()(x)[0]; }, inputs, 2);
  }
}

TEST_CASE("Convolution's gradients match finite differences to second order") {
  const OnDevice device("REF");
  const int stride = GENERATE(1, 2, 3);
  const int dilation = GENERATE(1, 2, 3);
  const int groups = GENERATE(1, 2, 4);
  CAPTURE(stride, dilation, groups);
  FiniteDifferences differences;
  const Tensors inputs{differences.noise({2, 4, 7, 4}).requires_grad_(),
                       differences.noise({4, 4 / groups, 3, 2}).requires_grad_()};
  const auto convolve = [&](const Tensors& x) {
    return conv2d(x[0], x[1], {}, stride, {stride - 1, 1}, dilation, groups);
  };
  differences.check(convolve, inputs, 2);
}

TEST_CASE("Windows of any size, stride and padding differentiate to third order") {
  const OnDevice device("REF");
  FiniteDifferences differences;
  std::mt19937 random(2);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int round = 0; round < 40; ++round) {
    const int taps = up_to(6), stride = up_to(4), dilation = up_to(4), padding = up_to(4) - 1;
    const int size = std::max(1, dilation * (taps - 1) - 2 * padding + up_to(9));
    CAPTURE(taps, stride, dilation, padding, size);
    const Tensors inputs{differences.noise({2, size}).requires_grad_(),
                         differences.noise({1, 2, taps}).requires_grad_()};
    const auto convolve = [&](const Tensors& x) {
      return conv1d(x[0], x[1], {}, stride, padding, dilation);
    };
    differences.check(convolve, inputs, 3);
  }
}

}  // namespace
}  // namespace tg::test

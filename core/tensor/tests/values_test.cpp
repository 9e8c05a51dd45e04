// Values and gradients, against PyTorch's and against finite differences.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>

#include "support.hpp"

namespace tg::test {

void check_close(const Numbers& actual, const Numbers& expected, double tolerance) {
  const auto matches = [&](double a, double e) {
    if (!std::isfinite(e)) return a == e || (std::isnan(a) && std::isnan(e));
    return std::abs(a - e) <= tolerance * std::max(1.0, std::abs(e));
  };
  CAPTURE(actual, expected);
  CHECK(std::ranges::equal(actual, expected, matches));
}

namespace {

struct Record {
  DType dtype{};
  Sizes sizes, strides;
  Numbers elements;
};

struct Case {
  std::string name;
  std::map<std::string, std::vector<Record>> records;

  Function function() const { return functions().at(name.substr(0, name.find(':'))); }
};

Record read_record(std::istream& words) {
  Record record;
  std::string word;
  std::size_t rank = 0;
  words >> word >> rank;
  while (to_string(record.dtype) != word) {
    record.dtype = static_cast<DType>(static_cast<int>(record.dtype) + 1);
  }
  for (Sizes* list : {&record.sizes, &record.strides}) {
    list->resize(rank);
    for (std::int64_t& item : *list) words >> item;
  }
  while (words >> word) record.elements.push_back(std::stod(word));
  return record;
}

std::vector<Case> read_cases() {
  std::ifstream file(std::filesystem::path(TG_TEST_FOLDER) / "pytorch_values.txt");
  std::vector<Case> cases;
  std::string line, kind;
  std::getline(file, line);
  while (std::getline(file, line)) {
    std::istringstream words(line);
    words >> kind;
    if (kind == "case") {
      words >> cases.emplace_back().name;
    } else {
      cases.back().records[kind].push_back(read_record(words));
    }
  }
  REQUIRE(cases.size() > functions().size());
  return cases;
}

double tolerance_of(DType dtype) {
  if (dtype == kBFloat16) return 0x1p-7;
  if (dtype == kFloat16) return 0x1p-10;
  return is_floating_point(dtype) ? 1e-5 : 0;
}

void check_record(const Tensor& actual, const Record& expected) {
  CHECK(actual.dtype() == expected.dtype);
  CHECK(actual.sizes() == expected.sizes);
  check_values(actual, expected.elements, tolerance_of(expected.dtype));
}

void check_strides(const Tensor& actual, const Record& expected) {
  for (std::int64_t dim = 0; dim < actual.dim() && actual.numel() > 0; ++dim) {
    if (actual.size(dim) > 1) CHECK(actual.stride(dim) == expected.strides.at(dim));
  }
}

Tensor from_numbers(const Numbers& numbers, const Sizes& sizes, DType dtype) {
  return tensor(numbers, dtype).view(sizes);
}

Tensor weights_like(const Tensor& like) {
  Numbers numbers;
  for (int i = 0; i < like.numel(); ++i) numbers.push_back((i * 7 % 11 - 4.5) / 4);
  return from_numbers(numbers, like.sizes(), like.dtype());
}

/// Gradients of zero stand in for those of inputs that the output does not use.
Tensors gradients(const Tensor& output, const Tensors& inputs, const Tensor& seed,
                  bool create_graph = false) {
  Tensors leaves = inputs;
  std::erase_if(leaves, [](const Tensor& x) { return !x.requires_grad(); });
  Tensors grads(leaves.size());
  if (output.requires_grad()) grads = grad({output}, leaves, {seed}, {}, create_graph, true);
  for (std::size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined()) grads[i] = zeros_like(leaves[i]);
  }
  return grads;
}

void check_against_pytorch(Case& expected) {
  CAPTURE(expected.name);
  const bool has_grads = expected.records.contains("grad");
  Tensors inputs;
  for (const Record& in : expected.records["in"]) {
    const Tensor input = from_numbers(in.elements, in.sizes, in.dtype).clone().realize();
    inputs.push_back(input.requires_grad_(has_grads && input.is_floating_point()));
  }
  const Tensors outputs = expected.function()(inputs);
  REQUIRE(outputs.size() == expected.records["out"].size());
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    CAPTURE(output);
    check_record(outputs[output], expected.records["out"][output]);
    check_strides(outputs[output], expected.records["out"][output]);
  }
  if (!has_grads) return;
  const Tensors grads = gradients(outputs[0], inputs, weights_like(outputs[0]));
  for (std::size_t leaf = 0; leaf < grads.size(); ++leaf) {
    CAPTURE(leaf);
    check_record(grads[leaf], expected.records["grad"].at(leaf));
  }
}

using Objective = std::function<Tensor(const Tensors&)>;

class FiniteDifferences {
 public:
  Tensor noise(const Sizes& sizes) {
    std::int64_t count = 1;
    for (const std::int64_t size : sizes) count *= size;
    Numbers numbers(count);
    for (double& number : numbers) number = std::uniform_real_distribution(-1.0, 1.0)(random_);
    return from_numbers(numbers, sizes, kFloat64);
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

TEST_CASE("Values, strides and gradients are PyTorch's") {
  const char* dev = GENERATE("REF", "CPU");
  CAPTURE(dev);
  const OnDevice device(dev);
  for (Case& expected : read_cases()) check_against_pytorch(expected);
}

TEST_CASE("Gradients match finite differences to second order") {
  const OnDevice device("REF");
  FiniteDifferences differences;
  for (Case& example : read_cases()) {
    if (example.name.find(':') != std::string::npos || !example.records.contains("grad")) continue;
    CAPTURE(example.name);
    Tensors inputs;
    for (const Record& in : example.records["in"]) {
      Tensor input = from_numbers(in.elements, in.sizes, in.dtype);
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

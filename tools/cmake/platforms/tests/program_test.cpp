// A small convnet that one machine saves and another runs. aarch64.cmake calls both cases.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "support.hpp"

namespace tg::test {
namespace {

constexpr int batch = 5, side = 12, filters = 7, window = 3, classes = 10;
constexpr int inner = side - window + 1, features = filters * inner * inner;

/// Multiples of 1/64 from -0.5 to 0.5, which are the same on any machine.
Floats pattern(int count, int stride) {
  Floats values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<float>(i * stride % 61 - 30) / 64;
  return values;
}

const Floats images = pattern(batch * side * side, 7);
const Floats kernels = pattern(filters * window * window, 11);
const Floats dense = pattern(features * classes, 13);

/// One image's probabilities, by plain loops.
std::vector<double> classify(const float* image) {
  std::vector<double> scores(classes);
  for (int feature = 0; feature < features; ++feature) {
    const int filter = feature / (inner * inner), y = feature / inner % inner, x = feature % inner;
    double sum = 0;
    for (int tap = 0; tap < window * window; ++tap) {
      sum += kernels[filter * window * window + tap] *
             image[(y + tap / window) * side + x + tap % window];
    }
    for (int label = 0; label < classes; ++label)
      scores[label] += std::tanh(std::max(sum, 0.0)) * dense[feature * classes + label];
  }
  for (double& score : scores) score = std::exp(score);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= total;
  return scores;
}

TEST_CASE("save net.tgp for TG_TEST_DEV", "[.save]") {
  const char* dev = std::getenv("TG_TEST_DEV");
  REQUIRE(dev != nullptr);
  const Tensor first = tensor(kernels).reshape({filters, 1, window, window});
  const Tensor second = tensor(dense).reshape({features, classes});
  const auto net = [&](const std::vector<Tensor>& in) {
    return std::vector{conv2d(in[0], first).relu().tanh().flatten(1).matmul(second).softmax(1),
                       (in[0].to(kFloat16) * 3).to(kFloat32)};
  };
  save_program(net, {zeros({batch, 1, side, side})}, "net.tgp", {.dev = dev});
}

TEST_CASE("run net.tgp with no compiler", "[.run]") {
  const Device device("CPU");
  const Program program("net.tgp", device);
  const Tensor input =
      from_bytes(std::as_bytes(std::span(images)), {batch, 1, side, side}, TensorOptions(device));
  const std::vector<Tensor> outputs = program({input});
  const Floats actual = outputs.at(0).to_vector<float>(),
               tripled = outputs.at(1).to_vector<float>();
  for (int image = 0; image < batch; ++image) {
    const std::vector<double> expected = classify(&images[image * side * side]);
    for (int label = 0; label < classes; ++label)
      CHECK(std::abs(actual.at(image * classes + label) - expected[label]) < 1e-5);
  }
  CHECK(std::ranges::equal(tripled, images, {}, {}, [](float pixel) { return 3 * pixel; }));
  CHECK_THROWS_WITH(input.exp().to_vector<float>(), ContainsSubstring("only runs saved programs"));
}

}  // namespace
}  // namespace tg::test

// What is fused, and what it saves. Values are checked against the same work without fusion.
#include <functional>

#include "catch.hpp"
#include "tg/tg.hpp"

namespace {

using tg::Tensor;

/// A fixed Target, since how kernels are split depends on the cores and caches.
constexpr const char* device = "REF::cores=2";

Tensor input(const std::vector<std::int64_t>& shape) {
  return tg::randn(shape, tg::Device(device)).realize();
}

std::int64_t kernels_for(const std::function<Tensor()>& work) {
  tg::set_fusion(false);
  const Tensor expected = work().realize();
  tg::set_fusion(true);
  const std::int64_t before = tg::statistics(device).kernels_launched;
  const Tensor actual = work().realize();
  const std::int64_t count = tg::statistics(device).kernels_launched - before;
  CHECK(actual.allclose(expected, 1e-4, 1e-5));
  return count;
}

/// The most memory that the work takes beyond what was in use before.
std::int64_t bytes_for(const std::function<void()>& work) {
  tg::synchronize();
  tg::trim();
  const std::int64_t before = tg::statistics(device).bytes_in_use;
  work();
  return tg::statistics(device).peak_bytes - before;
}

}  // namespace

TEST_CASE("producers and consumers share a kernel with what they surround") {
  const Tensor a = input({24, 40});
  const Tensor b = input({40, 32});
  const Tensor bias = input({32});
  CHECK(kernels_for([&] { return tg::gelu(a * a + a.exp(), "tanh"); }) == 1);
  CHECK(kernels_for([&] { return (a.exp() * a).sum(1).sqrt().isnan(); }) == 1);
  CHECK(kernels_for([&] { return tg::gelu((a * 2).matmul(b) + bias); }) == 1);
  CHECK(kernels_for([&] { return (a.matmul(b).reshape({2, 12, 32}) + bias).relu(); }) == 1);
  CHECK(kernels_for([&] { return a.sum(0) + a.amax(0) * (a * a).mean(0); }) == 1);
}

TEST_CASE("a softmax, a norm and attention are each one kernel") {
  for (const std::int64_t rows : {1, 6, 200}) {
    INFO(rows << " rows");
    const Tensor x = input({rows, 300});
    const Tensor scale = input({300});
    CHECK(kernels_for([&] { return x.softmax(1); }) == 1);
    CHECK(kernels_for([&] { return x.softmax(0); }) == 1);
    CHECK(kernels_for([&] { return x.log_softmax(1); }) == 1);
    CHECK(kernels_for([&] { return tg::layer_norm(x, {300}, scale, scale); }) == 1);

    const Tensor query = input({2, 2, rows, 16});
    const Tensor key = input({2, 2, 50, 16});
    const Tensor value = input({2, 2, 50, 24});
    for (const bool causal : {false, true}) {
      CHECK(kernels_for([&] {
              return tg::scaled_dot_product_attention(query, key, value, {}, 0, causal);
            }) == 1);
    }
  }
  const Tensor images = input({16, 8, 20, 20});
  const Tensor scale = input({8});
  CHECK(kernels_for([&] { return tg::batch_norm(images, scale, scale, {}, {}, true); }) == 1);
}

TEST_CASE("a broadcast product and sum is the kernel of a matrix product") {
  constexpr std::int64_t n = 48;
  const Tensor a = input({n, n});
  const Tensor b = input({n, n});
  const auto spelled_out = [&] { return (a.reshape({n, 1, n}) * b.t().reshape({1, n, n})).sum(2); };
  CHECK(kernels_for(spelled_out) == 1);

  std::vector<std::string> schedules;
  tg::set_log_callback([&](int level, std::string_view text) {
    if (level == 3) schedules.emplace_back(text);
  });
  tg::set_debug(3);
  const Tensor c = input({n + 1, n});
  schedules.clear();
  (c.reshape({n + 1, 1, n}) * b.t().reshape({1, n, n})).sum(2).realize();
  tg::set_debug(0);
  tg::set_log_callback({});
  REQUIRE(schedules.size() == 1);
  CHECK(schedules[0].find("tiles of") != std::string::npos);
}

TEST_CASE("attention never stores its scores") {
  const Tensor x = input({2, 512, 4});
  CHECK(bytes_for([&] { tg::scaled_dot_product_attention(x, x, x).realize(); }) < 512 * 512);
}

TEST_CASE("intermediates share memory") {
  const Tensor x = input({64, 32});
  const Tensor w = input({32, 32}).mul(0.1).realize();
  const std::int64_t bytes = bytes_for([&] {
    Tensor y = x;
    for (int layer = 0; layer < 12; ++layer) y = y.matmul(w);
    y.realize();
  });
  CHECK(bytes <= 3 * 64 * 32 * 4);
}

TEST_CASE("a write to a part of a tensor copies it only if the old value is needed") {
  const Tensor x = tg::ones({1 << 14}, tg::Device(device)).realize();
  CHECK(bytes_for([&] { x.slice(0, 8, 16).add_(2), x.realize(); }) < 1 << 14);
  const Tensor old = x * 1;
  x.slice(0, 8, 12).fill_(5);
  CHECK(x.sum().item<float>() == (1 << 14) + 4 * 4 + 4 * 2);
  CHECK(old.sum().item<float>() == (1 << 14) + 8 * 2);
}

TEST_CASE("a long sum is split, and stays exact") {
  // One float accumulator would stop at 2^24.
  const Tensor ones = tg::ones({(1 << 25) + 4}, tg::Device("CPU")).realize();
  CHECK(ones.sum().item<float>() == (1 << 25) + 4);
  const Tensor tenths = tg::full({1 << 20, 16}, 0.1, tg::Device("CPU")).realize();
  CHECK(tenths.sum(0)[3].item<double>() == Approx(0.1 * (1 << 20)).epsilon(2e-5));
  ones[30'000'000] = 2;
  ones[31'000'000] = 2;
  CHECK(ones.argmax().item<std::int64_t>() == 30'000'000);
}

TEST_CASE("a backward pass frees each layer's arrays as it goes") {
  constexpr std::int64_t layers = 10;
  const Tensor x = input({256, 16});
  std::vector<Tensor> weights;
  for (int i = 0; i < layers; ++i) weights.push_back(input({16, 16}).requires_grad_());
  const std::int64_t bytes = bytes_for([&] {
    std::vector<Tensor> gradients;
    {
      Tensor y = x;
      for (const Tensor& weight : weights) y = y.matmul(weight).tanh();
      y.sum().backward();
    }
    for (const Tensor& weight : weights) gradients.push_back(weight.grad());
    tg::realize(gradients);
  });
  CHECK(bytes <= (layers + 3) * x.numel() * 4);
}

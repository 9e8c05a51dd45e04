// When work runs, the tape's lifetime, threads and depth.

#include <thread>

#include "support.hpp"

namespace tg::test {
namespace {

std::int64_t launches() { return statistics().kernels_launched; }

TEST_CASE("Nothing runs until a value is needed, and then only once") {
  synchronize();
  const auto before = launches();
  const Tensor x = arange(6.0).exp();
  const Tensor y = (x * 2 + 1).sum();
  synchronize();
  CHECK(launches() == before);
  const auto value = y.item<float>();
  const auto after = launches();
  CHECK(after > before);
  CHECK(y.item<float>() == value);
  CHECK(launches() == after);
}

TEST_CASE("A submission takes the pending writes of live tensors along") {
  const Tensor state = tensor({1.0, 2.0});
  state += 1;
  check_values(tensor({5}), {5});
  const auto before = launches();
  check_values(state, {2, 3});
  tensor({1.0}).add_(1);
  synchronize();
  CHECK(launches() == before);
}

TEST_CASE("A hand-written SGD loop holds memory flat and stops compiling by its third step") {
  const bool keeps_grads = GENERATE(false, true);
  const Tensor x = randn({64, 16}).realize();
  const Tensor y = x.sum(1, true).realize();
  const Tensor w = zeros({16, 1}, requires_grad());
  Statistics settled;
  for (int step = 1; step <= 200; ++step) {
    const Tensor loss = (x.matmul(w) - y).square().mean();
    loss.backward();
    {
      const NoGradGuard no_grad;
      w -= (0.1 + 1.0 / (step + 20)) * w.grad();
      if (keeps_grads) w.grad().zero_();
      if (!keeps_grads) w.mutable_grad() = Tensor();
    }
    if (step == 3) settled = statistics();
  }
  CHECK(statistics().plans_made == settled.plans_made);
  CHECK(statistics().bytes_in_use <= settled.bytes_in_use);
  CHECK(statistics().kernels_launched > settled.kernels_launched + 190);
  CHECK(w.is_leaf());
  check_values(w, Numbers(16, 1), 1e-3);
}

TEST_CASE("An optimizer's step is one submission, whatever its learning rate") {
  const nn::Linear layer(4, 3);
  optim::Adam optimizer(layer->parameters());
  const Tensor x = randn({5, 4}).realize();
  Statistics settled;
  for (int step = 1; step <= 10; ++step) {
    optimizer.set_lr(0.1 / step);
    optimizer.zero_grad();
    layer(x).square().sum().backward();
    optimizer.step();
    if (step == 1) settled = statistics();
  }
  CHECK(statistics().plans_made == settled.plans_made);
  CHECK(statistics().plan_cache_hits == settled.plan_cache_hits + 9);
}

TEST_CASE("Writes that nothing reads are cut into pieces that repeat") {
  const OnDevice device("REF");
  const Tensor total = zeros({2}, kInt64).realize();
  const Statistics before = statistics();
  for (int i = 1; i <= 100'000; ++i) total += i;
  CHECK(statistics().plan_cache_hits > before.plan_cache_hits + 50);
  CHECK(statistics().plans_made <= before.plans_made + 2);
  check_values(total, {5000050000, 5000050000});
}

TEST_CASE("A graph and a tape 100,000 deep are run and freed") {
  const OnDevice device("REF");
  const Tensor x = tensor({1.0, 2.0}, requires_grad());
  const auto chain = [&] {
    Tensor y = x;
    for (int i = 0; i < 100'000; ++i) y = y + x;
    return y;
  };
  chain();
  const Tensor y = chain();
  y.sum().backward();
  check_values(y, {100'001, 200'002});
  check_values(x.grad(), {100'001, 100'001});
}

TEST_CASE("The tape keeps the versions that it saved") {
  const Tensor x = tensor({1.0, 2.0}, requires_grad());
  const Tensor y = x * 3;
  const Tensor loss = (y * y).sum();
  CHECK(loss.item<float>() == 45);
  y.retain_grad();
  y.detach().zero_();
  loss.backward({}, true);
  check_values(x.grad(), {18, 36});
  check_values(y.grad(), {6, 12});
  const Tensor first = x.grad();
  loss.backward();
  check_values(first, {36, 72});
  CHECK_THROWS_WITH(loss.backward(), ContainsSubstring("retain_graph"));
  check_values(x.grad(), {36, 72});
}

TEST_CASE("Steps that saved nothing can be passed again, and grad() stops at its inputs") {
  const Tensor x = tensor({{1.0, 2.0}}, requires_grad());
  const Tensor column = x.t();
  for (int pass = 0; pass < 2; ++pass) (column * column).sum().backward();
  check_values(x.grad(), {4, 8});
  CHECK_FALSE(x.clone().is_leaf());
  const Tensor y = x.exp();
  check_values(grad({(y * 2).sum()}, {y})[0], {2, 2});
  CHECK_NOTHROW(y.sum().backward());
}

TEST_CASE("backward() lets go of what the tape saved") {
  const Tensor x = tensor({1.0}, requires_grad());
  synchronize();
  const auto before = statistics().bytes_in_use;
  const Tensor loss = (x * ones({1 << 20}).realize()).sum().realize();
  CHECK(statistics().bytes_in_use > before + (1 << 20));
  loss.backward();
  synchronize();
  CHECK(statistics().bytes_in_use < before + (1 << 20));
}

TEST_CASE("A gradient crosses devices") {
  const Tensor x = tensor({1.0, 2.0}, requires_grad().device("CPU"));
  x.to("REF").square().sum().backward();
  CHECK(x.grad().device() == x.device());
  check_values(x.grad(), {2, 4});
}

TEST_CASE("Threads share tensors, and keep their own modes") {
  constexpr int count = 4;
  const Tensor shared = arange(8.0) * 2;
  const Tensor weight = ones({8}, requires_grad());
  const Tensor rows = zeros({count, 8});
  std::vector<double> sums(count);
  const NoGradGuard only_here;
  {
    std::vector<std::jthread> threads;
    for (int id = 0; id < count; ++id) {
      threads.emplace_back([&, id] {
        for (int round = 0; round < 25; ++round) {
          (shared * weight).sum().backward();
          rows[id] += shared;
          sums[id] += (shared + id).sum().item<double>();
        }
      });
    }
  }
  CHECK(sums == Numbers{25 * 56, 25 * 64, 25 * 72, 25 * 80});
  CHECK(rows.equal((shared * 25).expand({count, 8})));
  CHECK(weight.grad().equal(shared * 25 * count));
}

}  // namespace
}  // namespace tg::test

// The test that the thread sanitizer is for.
#include <future>
#include <latch>

#include "catch.hpp"
#include "temp_folder.hpp"
#include "tg/tg.hpp"

namespace tg::test {
namespace {

constexpr int thread_count = 8;

/// What all threads use. The weights are still lazy when they start.
struct Shared {
  explicit Shared(Device device)
      : frozen(randn({16, 16}, Generator(1), device) / 4),
        bias(zeros({16}, TensorOptions(device).requires_grad(true))),
        progress(zeros({thread_count}, device)) {}

  Tensor frozen;
  /// Each thread adds to its gradient.
  Tensor bias;
  /// Each thread writes its own element.
  Tensor progress;
  std::function<Tensor(const Tensor&)> features =
      jit([this](const Tensor& x) { return x.matmul(frozen).tanh(); });
};

/// Trains a head of its own. Each pair of threads has a batch size, and so kernels to compile.
std::vector<float> train_head(const Shared& shared, int thread) {
  const Device device = shared.frozen.device();
  const Generator own(thread);
  const Tensor x = randn({4 + thread / 2, 16}, own, device);
  const Tensor head = (randn({16, 3}, own, device) / 4).requires_grad_();
  optim::SGD optimizer({head}, 0.1);
  for (int step = 0; step < 6; ++step) {
    optimizer.zero_grad();
    const Tensor hidden = shared.features(x) + x.matmul(shared.frozen.t()) + shared.bias;
    hidden.matmul(head).log_softmax(1).select(1, thread % 3).mean().neg().backward();
    optimizer.step();
    shared.progress[thread] = step + 1;
    rand({2}, device).realize();  // From the default generator.
    if (step == thread) keep_packed(shared.frozen);
    if (step == thread / 2) trim();
    if (step == 3) head.to("REF").sum().item<float>();
  }
  return head.to_vector<float>();
}

TEST_CASE("eight threads that train, compile and share weights get what each would alone") {
  const TempFolder cache;
  set_cache_dir(cache.path());
  const Device device(GENERATE("CPU", "REF"));
  const Shared together(device);
  std::latch start(thread_count);
  std::vector<std::future<std::vector<float>>> heads;
  for (int thread = 0; thread < thread_count; ++thread) {
    heads.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return train_head(together, thread);
    }));
  }
  for (const auto& head : heads) head.wait();
  CHECK(together.progress.to_vector<int>() == std::vector(thread_count, 6));

  const Shared alone(device);
  for (int thread = 0; thread < thread_count; ++thread)
    CHECK(tensor(heads[thread].get()).allclose(tensor(train_head(alone, thread)), 1e-5, 1e-6));
  CHECK(together.bias.grad().allclose(alone.bias.grad(), 1e-5, 1e-5));
  CHECK(alone.bias.grad().abs().max().item<float>() > 0.1);
  shutdown();
}

}  // namespace
}  // namespace tg::test

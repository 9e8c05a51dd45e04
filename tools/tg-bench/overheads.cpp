// What tg itself costs, beside its kernels.
#include <cmath>
#include <stdexcept>

#include "tg/tg.hpp"
#include "workload.hpp"

namespace bench {
namespace {

/// Makes tensors of four host numbers, and keeps them all until the end.
Run prepare_creation() {
  const auto run = [] {
    std::vector<tg::Tensor> made;
    for (int i = 0; i < 10000; ++i) made.push_back(tg::tensor({1.0, 2.0, 3.0, 1.0 * i}));
    tg::synchronize();
    return made;
  };
  if (run().back().to_vector<float>() != std::vector<float>{1, 2, 3, 9999}) {
    throw std::runtime_error("the last tensor has the wrong elements");
  }
  return run;
}

/// Builds, schedules and runs a chain of small layers, each of ten operations with one reduction.
/// Closing the device first forgets the plan, and leaves the kernels on the disk.
Run prepare_chain(int operations) {
  const int layers = operations / 10;
  const auto run = [layers] {
    tg::shutdown();
    const tg::Tensor w = tg::tensor({0.5F, -0.25F});
    tg::Tensor x = tg::tensor({1.0F, 2.0F});
    for (int layer = 0; layer < layers; ++layer) {
      const tg::Tensor y = ((x * w + w).relu() - w).tanh();
      x = (y + (y * y).sum().sqrt()) * w;
    }
    return x.to_vector<float>();
  };
  double a = 1;
  double b = 2;
  for (int layer = 0; layer < layers; ++layer) {
    const double p = std::tanh(std::max(a * 0.5 + 0.5, 0.0) - 0.5);
    const double q = std::tanh(std::max(b * -0.25 - 0.25, 0.0) + 0.25);
    a = (p + std::hypot(p, q)) * 0.5;
    b = (q + std::hypot(p, q)) * -0.25;
  }
  if (const auto x = run(); !(std::abs(x[0] - a) + std::abs(x[1] - b) < 1e-5))
    throw std::runtime_error("the chain ends in the wrong values");
  return run;
}

}  // namespace

std::vector<Workload> overhead_workloads() {
  return {{"create_10000", prepare_creation, 0, 0, "overheads"},
          {"schedule_10000", [] { return prepare_chain(10'000); }, 0, 0, "overheads"},
          {"schedule_100000", [] { return prepare_chain(100'000); }, 0, 0, "overheads"}};
}

}  // namespace bench

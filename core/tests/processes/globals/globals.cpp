// Uses tg in the constructor and the destructor of a global.
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "tg/tg.hpp"
#ifdef TG_HAS_ONNX
#include "tg/onnx.hpp"
#endif

namespace {

/// Takes x through all that has state of its own, with kernels that are new for each `size`.
tg::Tensor round_trip(const tg::Tensor& x, int size) {
  const tg::Tensor weight = tg::ones({size}, tg::requires_grad());
  (weight * tg::rand({size}).floor().add(1)).sum().backward();
  const tg::Tensor one = weight.grad().gather(0, tg::tensor({0})).to("REF").to(x.device());
  const auto scale = tg::jit([&](const tg::Tensor& a) { return a * one; });
#ifdef TG_HAS_ONNX
  tg::onnx::export_module([&](const tg::Tensor& a) { return a * one; }, x, "model.onnx");
  return scale(tg::onnx::Model("model.onnx")({x})[0]);
#else
  return scale(x);
#endif
}

struct Global {
  Global() {
    if (std::getenv("STARTS_EARLY") == nullptr) return;
    values = tg::tensor({1.0, 2.0, 3.0});
    report("before main", 2);
  }
  Global(const Global&) = delete;
  Global& operator=(const Global&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the test then fails
  ~Global() {
    values[0] += 5;
    report("after main", 40);
    values.exp().realize();
  }

  void report(const char* when, int size) const {
    std::printf("%s: %d\n", when, round_trip(values, size).sum().item<int>());
    tg::synchronize();
  }

  tg::Tensor values;
} global;  // NOLINT(bugprone-throwing-static-initialization, cert-err58-cpp)

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  if (!global.values.defined()) global.values = tg::tensor({1.0, 2.0, 3.0});
  global.values.add_(1);
  global.report("in main", 7);
  global.values.add_(2);  // This is still pending at the end.
}

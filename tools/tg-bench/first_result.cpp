// The small program whose time to a first result `tools/dev bench` measures.
#include <cstdio>
#include <tg/tg.hpp>

int main() try {
  const tg::Tensor x = tg::randn({64, 784});
  const tg::Tensor w = tg::randn({784, 10});
  std::printf("%f\n", x.matmul(w).relu().mean().item<double>());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

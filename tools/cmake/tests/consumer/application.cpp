#include <cstdio>
#include <tg/tg.hpp>

int main(int argc, char** argv) try {
  if (argc > 1) tg::set_default_device(argv[1]);
  const tg::Tensor sum = (tg::tensor({2.0, 3.0}) * 4 + 1).sum();
  std::printf("%g on %s\n", sum.item<double>(), sum.device().str().c_str());
} catch (const tg::Error& error) {
  std::puts(error.what());
  return 1;
}

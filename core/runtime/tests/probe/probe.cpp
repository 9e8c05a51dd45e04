// A process that tests start with an environment of their choice.
#include <cstdio>
#include <string_view>

#include "tg/tg.hpp"

int main(int argc, char** argv) try {
  const std::string_view option = argc > 1 ? argv[1] : "";
  if (option == "no-environment") tg::set_use_environment(false);
  if (option == "no-environment" || option == "no-disk") tg::set_use_disk(false);
  const tg::Tensor x =
      (option == "constants" ? tg::arange(2.0, 4.0) : tg::tensor({2.0, 3.0})) * 4 + 1;
  const std::vector<int> values = x.to_vector<int>();
  std::printf("[%d, %d] on %s, %s\n", values[0], values[1], x.device().str().c_str(),
              tg::statistics().kernels_compiled > 0 ? "compiled" : "cached");
} catch (const tg::Error& error) {
  std::printf("error: %s\n", error.what());
}

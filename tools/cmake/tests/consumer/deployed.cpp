// deployed FILE [save]: runs a saved program on inputs of 1, 2, 3, ..., or saves a small one.
#include <cstdio>
#include <numeric>
#include <tg/tg.hpp>

int main(int argc, char** argv) try {
  if (argc > 2) {
    const tg::Tensor weights = tg::tensor({10.0, 1.0});
    tg::save_program([&](const auto& in) { return std::vector{(in[0] * weights).sum()}; },
                     {weights}, argv[1]);
    return 0;
  }
  const tg::Program program(argv[1]);
  const std::vector<std::int64_t>& sizes = program.inputs().at(0).sizes;
  std::vector<float> input(
      std::reduce(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies()));
  std::iota(input.begin(), input.end(), 1.0F);
  const tg::Tensor output = program({tg::from_blob(input.data(), sizes)}).at(0);
  std::printf("the first result is %g\n", output.to_vector<double>().at(0));
} catch (const tg::Error& error) {
  std::puts(error.what());
  return 1;
}

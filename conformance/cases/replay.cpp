// Work that repeats with other buffers, scalars and sizes, and must not be compiled again.
#include "tg/tg.hpp"
#include "through_core.hpp"

namespace tg::conformance {
namespace {

void expect_tensor(const Tensor& tensor, const Values& expected, int round) {
  const Values actual = tensor.to_vector<double>();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expect(actual.at(i) == expected[i], "in round {}, element {} is {}, not {}", round, i,
           actual[i], expected[i]);
  }
}

/// Runs rounds, of which only the first three may compile.
void repeat(const std::function<void(int)>& round) {
  for (int i = 0; i < 3; ++i) round(i);
  const std::int64_t compiled = statistics(default_device()).kernels_compiled;
  for (int i = 3; i < 12; ++i) round(i);
  expect(statistics(default_device()).kernels_compiled == compiled,
         "a later round compiled a kernel");
}

Tensor counting_from(int first, std::int64_t count) {
  return tensor(tabulate(count, [&](std::int64_t i) { return first + i; }), kFloat32);
}

void check_fresh_arguments() {
  repeat([](int round) {
    const double factor = round + 2.5;
    const Tensor rows = counting_from(round, 12).view({3, 4});
    expect_tensor(
        (rows * factor).sum(1),
        tabulate(3, [&](std::int64_t row) { return (4.0 * round + 16.0 * row + 6) * factor; }),
        round);
  });
}

/// Nothing is read until the end, so that the pool reuses buffers whose commands are still queued.
void check_many_in_flight() {
  const Tensor state = counting_from(0, 1000);
  for (int round = 0; round < 300; ++round) state.add_(counting_from(round, 1000)).realize();
  expect_tensor(state, tabulate(1000, [](std::int64_t i) { return 301 * i + 299 * 150; }), 300);
}

void check_jit() {
  const Tensor total = zeros({2, 2}).contiguous().realize();
  const auto step = jit([&](const Tensor& x) {
    total.add_(x.matmul(x));
    return total.sum();
  });
  double sum = 0;
  repeat([&](int round) {
    const double a = round;
    sum += (2 * a + 2) * (2 * a + 1) + (2 * a + 4) * (2 * a + 5);
    expect_tensor(step(counting_from(round, 4).view({2, 2})), {sum}, round);
  });
  expect(step.replays() > 0, "jit never replayed");
}

void check_symbolic_sizes() {
  const Tensor data = counting_from(1, 100).realize();
  repeat([&](int round) {
    const int length = 1 + 9 * round;
    expect_tensor(data.narrow(0, 0, SymInt::variable("length", length, 1, 100)).sum(),
                  {length * (length + 1) / 2.0}, round);
  });
}

void check_repeatable() {
  const Tensor x = rand({64, 300}, Generator(1)).realize();
  const auto run = [&] { return x.matmul(x.t()).sum(0).to_vector<float>(); };
  const std::vector<float> first = run();
  for (int round = 1; round < 5; ++round)
    expect(run() == first, "round {} differs from the first in some bit", round);
}

}  // namespace

void add_replay_cases(Suite& suite) {
  add_through_core(suite, "replay/fresh-arguments", check_fresh_arguments);
  add_through_core(suite, "replay/many-in-flight", check_many_in_flight);
  add_through_core(suite, "replay/jit", check_jit);
  add_through_core(suite, "replay/symbolic-sizes", check_symbolic_sizes);
  if (!suite.quick) add_through_core(suite, "replay/bit-for-bit", check_repeatable);
}

}  // namespace tg::conformance

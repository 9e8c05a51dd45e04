// A pass that recursed on these would overflow the stack.
#include "catch.hpp"
#include "tg/tg.hpp"
#include "tg/tracing.hpp"

namespace tg::test {
namespace {

constexpr int depth = 1'000'000;

Tensor sum_of_many(const Tensor& x) {
  Tensor y = x;
  for (int i = 1; i < depth; ++i) y = y + x;
  return y;
}

TEST_CASE("a graph and a tape a million deep are dropped, run and differentiated", "[.depth]") {
  const Tensor x = tensor({1.0, 2.0}, TensorOptions("CPU").requires_grad(true));
  sum_of_many(x);
  const Tensor y = sum_of_many(x);
  y.sum().backward();
  CHECK(y.to_vector<int>() == std::vector{depth, 2 * depth});
  CHECK(x.grad().to_vector<int>() == std::vector{depth, depth});
}

TEST_CASE("a million views and copies in a row", "[.depth]") {
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}}, TensorOptions("CPU").requires_grad(true));
  Tensor y = x;
  for (int i = 0; i < depth / 2; ++i) y = y.t().contiguous();
  y[0].sum().backward();
  CHECK(y.to_vector<int>() == std::vector{1, 2, 3, 4});
  CHECK(x.grad().to_vector<int>() == std::vector{1, 1, 0, 0});
}

TEST_CASE("a function a million deep is captured, replayed and traced", "[.depth]") {
  const auto replayed = jit([](const Tensor& x) { return sum_of_many(x); });
  for (const int value : {1, 2})
    CHECK(replayed(tensor({1.0 * value}, Device("CPU"))).item<int>() == value * depth);
  const auto function = [](const std::vector<Tensor>& x) { return std::vector{sum_of_many(x[0])}; };
  CHECK(tracing::graph_of(function, {ones({1}, Device("CPU"))}).nodes.size() == depth);
}

}  // namespace
}  // namespace tg::test

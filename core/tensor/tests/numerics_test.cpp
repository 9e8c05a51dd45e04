// Composite functions, scans, sorts and draws at sizes and precisions that the table of PyTorch's
// values cannot hold. The expected values come from the C++ library.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "support.hpp"

namespace tg::test {
namespace {

/// Half are spread evenly over all bit patterns, and half lie near 0 and 1.
template <typename Real>
std::vector<Real> awkward_numbers(unsigned seed) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  std::mt19937_64 random(seed);
  std::vector<Real> numbers;
  for (int i = 0; i < 2000; ++i) {
    const Real small = std::ldexp(std::uniform_real_distribution<Real>(-1, 1)(random), 7 - i % 30);
    numbers.insert(numbers.end(), {std::bit_cast<Real>(static_cast<Bits>(random())),
                                   i % 4 == 0 ? 1 + small : small});
  }
  return numbers;
}

template <typename Real>
void check_functions() {
  const std::vector<Real> xs = awkward_numbers<Real>(1), ys = awkward_numbers<Real>(2);
  const Tensor x = tensor(xs, dtype_of<Real>()), y = tensor(ys, dtype_of<Real>());
  using Wide = long double;
  const auto check = [&](const char* name, const Tensor& result, double ulps, auto exact) {
    const std::vector<Real> actual = result.to_vector<Real>();
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const auto expected = static_cast<Real>(exact(Wide(xs[i]), Wide(ys[i])));
      const Real ulp = std::nextafter(std::abs(expected), INFINITY) - std::abs(expected);
      if (actual[i] == expected || (std::isnan(actual[i]) && std::isnan(expected))) continue;
      if (std::abs(actual[i] - expected) <= ulps * ulp) continue;
      FAIL_CHECK(name << " of " << xs[i] << " and " << ys[i] << " is "
                      << (actual[i] - expected) / ulp << " units off");
      return;
    }
    SUCCEED();
  };
#define UNARY(name, ulps) check(#name, x.name(), ulps, [](Wide a, Wide) { return std::name(a); })
#define BINARY(name, ulps) \
  check(#name, x.name(y), ulps, [](Wide a, Wide b) { return std::name(a, b); })
  // clang-format off
  UNARY(log1p, 4); UNARY(expm1, 6); UNARY(log2, 4); UNARY(log10, 4); UNARY(exp2, 2);
  UNARY(tan, 8); UNARY(atan, 4); UNARY(asin, 4); UNARY(acos, 4);
  UNARY(sinh, 8); UNARY(cosh, 8); UNARY(asinh, 4); UNARY(acosh, 4); UNARY(atanh, 4);
  BINARY(atan2, 4); BINARY(hypot, 2); BINARY(fmod, 0);
  // clang-format on
#undef UNARY
#undef BINARY
}

TEST_CASE("Composite functions stay within their documented errors") {
  const OnDevice device("CPU");
  check_functions<float>();
  check_functions<double>();
  const Tensor exponents = arange(-126, 128, kFloat32);
  CHECK(exponents.exp2().log2().equal(exponents));
}

TEST_CASE("Long scans and sorts agree with the standard library") {
  const OnDevice device("CPU");
  constexpr std::int64_t count = 5003;
  std::mt19937 random(3);
  Sizes numbers(count), sums(count), order(count);
  for (std::int64_t& number : numbers) number = static_cast<std::int64_t>(random() % 2000) - 1000;
  std::partial_sum(numbers.begin(), numbers.end(), sums.begin());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t i) { return numbers[i]; });

  const Tensor x = tensor(numbers);
  CHECK(std::ranges::equal(x.cumsum(0).to_vector<std::int64_t>(), sums));
  for (const DType dtype : {kInt64, kFloat32}) {
    CHECK(std::ranges::equal(x.to(dtype).argsort(0, true).to_vector<std::int64_t>(), order));
  }
  order.resize(40);
  CHECK(std::get<1>(x.to(kInt32).topk(40)).to_vector<std::int64_t>() == order);
}

TEST_CASE("Scans, sorts and flips take symbolic sizes") {
  const OnDevice device("REF");
  const Tensor x = tensor({3.0, 1.0, 2.0, 0.0}).slice(0, 0, SymInt::variable("n", 3, 1, 4));
  check_values(x.cumsum(0), {3, 4, 6});
  check_values(x.argsort(), {1, 2, 0});
  check_values(x.flip(0), {2, 1, 3});
  check_values(x.unsqueeze(1).expand({-1, 2}).cumsum(1).argsort(1, true), {1, 0, 1, 0, 1, 0});
}

TEST_CASE("Lookups and sparse products cost the elements that they touch") {
  const OnDevice device("REF");
  // Nothing of this size could be stored or visited.
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  const Tensor table = arange(huge).view({huge / 2, 2});
  check_values(table[tensor({Sizes{7, huge / 2 - 1}})], {14, 15, 0x1p40 - 2, 0x1p40 - 1});
  const Tensor weights = tensor({2.0, 3.0}, requires_grad());
  const Tensor places = tensor({Sizes{1, 1}, Sizes{0, huge - 1}});
  const Tensor product = sparse_coo_tensor(places, weights, {2, huge}).mm(ones({huge, 2}));
  check_values(product, {0, 0, 5, 5});
  check_values(grad({product.sum()}, {weights})[0], {2, 2});
}

TEST_CASE("Many lookups in one table share one dense gradient") {
  const OnDevice device("CPU");
  const Tensor table = zeros({1 << 16, 4}).realize().requires_grad_();
  Tensor total = zeros({});
  for (int i = 0; i < 10; ++i) total = total + embedding(table, tensor({i, 0})).sum();
  trim();
  const std::int64_t before = statistics().peak_bytes;
  const Tensor slope = grad({total}, {table})[0].realize();
  CHECK(statistics().peak_bytes - before < 2 * table.numel() * table.element_size());
  check_values(slope.slice(0, 0, 11).select(1, 3), {11, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0});
}

TEST_CASE("randperm, bernoulli and multinomial draw with the right chances") {
  const OnDevice device("CPU");
  manual_seed(1);
  const Tensor order = randperm(50);
  CHECK(std::get<0>(order.sort()).equal(arange(50)));
  CHECK(!order.equal(randperm(50)));

  // Each share of 20,000 draws has a standard deviation below 0.004.
  constexpr int draws = 20000;
  const Tensor weights = tensor({1.0, 0.0, 6.0, 3.0, 0.0});
  const auto shares = [](const Tensor& picks) {
    return (picks.reshape({-1, 1}) == arange(5)).to(kFloat32).mean(0);
  };
  const Tensor rows = weights.expand({draws, 5});
  for (const Tensor& picks : {weights.multinomial(draws, true), rows.multinomial(1)}) {
    check_values(shares(picks), {0.1, 0, 0.6, 0.3, 0}, 0.015);
    CHECK(shares(picks)[1].item<float>() + shares(picks)[4].item<float>() == 0);
  }
  const Tensor pairs = rows.multinomial(2);
  CHECK((pairs.select(1, 0) != pairs.select(1, 1)).all().item<bool>());
  const double first_comes_second = 0.6 * 1 / 4 + 0.3 * 1 / 7;
  check_values(shares(pairs.select(1, 1))[0], {first_comes_second}, 0.015);
  check_values((rows / 6).bernoulli().mean(0), {1.0 / 6, 0, 1, 0.5, 0}, 0.015);
  check_values(randn({draws}, kComplex64).var(), {1}, 0.03);

  using Catch::Matchers::StartsWith;
  CHECK_THROWS_WITH(weights.multinomial(4), StartsWith("multinomial: the weights must be"));
  CHECK_THROWS_WITH(tensor({1.0, nan}).multinomial(1), StartsWith("multinomial: the weights"));
  auto sample = jit([](const Tensor& p) { return p.multinomial(1); });
  check_values(sample(tensor({0.0, 2.0})), {1});
  CHECK_THROWS_WITH(sample(tensor({-1.0, 2.0})).item(), StartsWith("an index"));
}

}  // namespace
}  // namespace tg::test

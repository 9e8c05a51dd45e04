// Aliasing, and symbolic sizes.

#include <algorithm>
#include <numeric>
#include <random>

#include "graph/symbol.hpp"
#include "support.hpp"
#include "tensor/impl.hpp"

namespace tg::test {
namespace {

class RandomViews {
 public:
  explicit RandomViews(unsigned seed) : random_(seed) {}

  int below(std::int64_t limit) { return static_cast<int>(random_() % limit); }

  /// Up to four sizes with this product.
  Sizes factors(std::int64_t count) {
    Sizes sizes(1 + below(4), 1);
    for (const int prime : {2, 3, 5}) {
      for (; count % prime == 0; count /= prime) sizes[below(std::ssize(sizes))] *= prime;
    }
    sizes[0] *= count;
    return sizes;
  }

  Tensor view_of(const Tensor& x) {
    if (x.dim() == 0) return x.unsqueeze(0);
    const int dim = below(x.dim());
    const int start = below(x.size(dim));
    switch (below(5)) {
      case 0: return x.transpose(dim, below(x.dim()));
      case 1: return x.slice(dim, start / 2, x.size(dim) - below(2) * (start / 2), 1 + below(2));
      case 2: return below(2) == 0 ? x.select(dim, start) : x.unsqueeze(dim);
      default: break;
    }
    const Tensor reshaped = x.reshape(factors(x.numel()));
    return reshaped.is_alias_of(x) ? reshaped : x;
  }

 private:
  std::mt19937 random_;
};

/// Where each element is in memory, by the definition of strides.
Sizes positions_of(const Tensor& view) {
  Sizes positions{view.storage_offset()};
  for (std::int64_t dim = 0; dim < view.dim(); ++dim) {
    Sizes longer;
    for (const std::int64_t outer : positions) {
      for (std::int64_t i = 0; i < view.size(dim); ++i)
        longer.push_back(outer + i * view.stride(dim));
    }
    positions = longer;
  }
  return positions;
}

TEST_CASE("Any chain of views reads, writes and differentiates the elements that strides name") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const OnDevice device(seed % 10 == 0 ? "CPU" : "REF");
    RandomViews random(seed);
    const Tensor leaf = arange(120, kFloat32).view(random.factors(120)).clone().realize();
    const Tensor base = leaf.requires_grad_().clone();
    Tensor view = base;
    for (int i = random.below(6); i >= 0; --i) view = random.view_of(view);
    const Sizes positions = positions_of(view);
    REQUIRE(view.to_vector<std::int64_t>() == positions);

    view *= arange(2, view.numel() + 2).view(view.sizes());
    Numbers factors(120, 1), products(120);
    for (std::size_t i = 0; i < positions.size(); ++i) factors[positions[i]] = 2.0 + i;
    for (int i = 0; i < 120; ++i) products[i] = i * factors[i];
    check_values(base, products);
    check_values(grad({base.sum()}, {leaf})[0], factors);
  }
}

TEST_CASE("A view that keeps to its tensor's dimensions is one node") {
  const Tensor x = zeros({4, 6, 8});
  const Tensor view = x.permute({2, 0, 1}).slice(0, 1, 7, 2).select(1, 3).unsqueeze(0);
  CHECK(value_of(view.expand({5, 3, 6}))->sources[0] == storage_of(x));
  CHECK(value_of(x.view({4, 6, 2, 4}).transpose(1, 2))->sources[0] == storage_of(x));
  CHECK(value_of(x.flatten(1))->sources[0] == storage_of(x));
  CHECK(value_of(x.transpose(0, 2).transpose(0, 2)) == storage_of(x));
}

TEST_CASE("Aliases see a write, and copies do not") {
  const Tensor x = tensor({{1, 2}, {3, 4}});
  const Tensor row = x[1], detached = x.detach(), flat = x.view({4});
  const Tensor clone = x.clone(), reordered = x.t().reshape({4}), picked = x[tensor({1})];
  x[1][0] = 9;
  flat.slice(0, 0, 2) += 10;
  check_values(row, {9, 4});
  check_values(detached, {11, 12, 9, 4});
  check_values(clone, {1, 2, 3, 4});
  check_values(reordered, {1, 3, 2, 4});
  check_values(picked, {3, 4});
  CHECK(x.contiguous().is_same(x));
  CHECK(x.to(kInt64).is_same(x));
}

TEST_CASE("A slice that moves has one plan") {
  const Tensor x = arange(100).view({10, 10}).clone().realize();
  const auto visit = [&](int row) {
    CHECK(x.slice(0, row, row + 2).sum().item<int>() == 200 * row + 190);
    x[row].fill_(0);
    synchronize();
  };
  visit(0);
  const auto plans = statistics().plans_made;
  for (int row = 1; row < 9; ++row) visit(row);
  CHECK(statistics().plans_made == plans);
}

TEST_CASE("Symbolic arithmetic agrees with integers, and stays within its bounds") {
  std::mt19937 random(3);
  const SymInt n = SymInt::variable("n", 3, 0, 9), m = SymInt::variable("m", 2, 1, 4);
  for (int round = 0; round < 300; ++round) {
    const std::int64_t new_n = random() % 10, new_m = 1 + random() % 4;
    std::vector<std::pair<SymInt, std::int64_t>> pool{{n, new_n}, {m, new_m}, {6, 6}, {-2, -2}};
    for (int step = 0; step < 5; ++step) {
      const auto [a, x] = pool[random() % pool.size()];
      const auto [b, y] = pool[random() % pool.size()];
      const auto kind = random() % (b.min() > 0 ? 5 : 3);
      const std::int64_t rest = kind >= 3 ? (x % y + y) % y : 0;
      if (kind == 0) pool.emplace_back(a + b, x + y);
      if (kind == 1) pool.emplace_back(a - b, x - y);
      if (kind == 2) pool.emplace_back(a * b, x * y);
      if (kind == 3) pool.emplace_back(a / b, (x - rest) / y);
      if (kind == 4) pool.emplace_back(a % b, rest);
      const auto& [result, expected] = pool.back();
      CAPTURE(result.str(), new_n, new_m);
      const auto rebind = [&](const SymInt& v) { return SymInt(v.is_same(n) ? new_n : new_m); };
      CHECK(graph::substitute(result, rebind).hint() == expected);
      CHECK((result.min() <= expected && expected <= result.max()));
    }
  }
  CHECK((n + 1 - n).is_same(1));
  CHECK((4 * n * m / (2 * m)).is_same(n + n));
  CHECK((2 * n - m + 1).str() == "2*n - m + 1");
}

TEST_CASE("Only a comparison that the bounds leave open is a guard") {
  struct Log : graph::GuardObserver {
    std::vector<graph::Guard> guards;
    void on_guard(const graph::Guard& guard) override { guards.push_back(guard); }
  } log;
  const SymInt n = SymInt::variable("n", 3, 1, 8);
  graph::guard_observer = &log;
  const bool settled = n > 0 && n < n + 1 && n != 9;
  const bool open = n < 5;
  graph::guard_observer = nullptr;
  CHECK((settled && open));
  REQUIRE(log.guards.size() == 1);
  CHECK(log.guards[0].holds([](const SymInt&) { return SymInt(4); }));
  CHECK_FALSE(log.guards[0].holds([](const SymInt&) { return SymInt(5); }));
}

TEST_CASE("A symbolic size gives what its value would, with one plan for all values") {
  using Use = Tensor (*)(const Tensor&, const SymInt&);
  // clang-format off
  const std::vector<Use> uses{
      [](auto& x, auto& n) { return x.slice(0, 0, n).softmax(0); },
      [](auto& x, auto& n) { return x.slice(1, 0, n).var(1, false) / n; },
      [](auto& x, auto& n) { return x[n - 1] * x.select(1, n - 1); },
      [](auto& x, auto& n) { return x.slice(1, 0, n).matmul(x.slice(0, 0, n)); },
      [](auto& x, auto& n) { return x.slice(0, 0, n).exp().view({-1, 2, 3}).flatten(); },
      [](auto& x, auto& n) { return x.slice(1, 0, n).exp().flatten() * arange(6 * n); },
      [](auto& x, auto& n) { return cat({x.slice(0, 0, n), x.slice(0, 0, 2)}).sin(); },
      [](auto& x, auto& n) { return constant_pad_nd(x.slice(1, 0, n).exp(), {1, 2}, 3); },
      [](auto& x, auto& n) { return conv1d(x.slice(1, 0, n), x.view({2, 6, 3}), {}, 2, 1); },
      [](auto& x, auto& n) { return max_pool1d(x.slice(1, 0, n), 2, 2, 1); },
      [](auto& x, auto& n) { return x * x.slice(1, 0, n).argmax(); },
      [](auto& x, auto& n) {
        const Tensor rows = x.slice(0, 0, n);
        return scaled_dot_product_attention(rows, rows, rows, {}, 0, true);
      },
      [](auto& x, auto& n) {
        const Tensor cache = x.clone();
        cache[n - 1] = x[0].exp();
        return cache.slice(0, 0, n).mean(0);
      }};
  // clang-format on
  const Tensor x = randn({6, 6}, Generator(1)).realize().requires_grad_();
  const auto results = [&](const Tensor& leaf, Use use, const SymInt& n) {
    const Tensor y = use(leaf, n);
    Numbers all = values(grad({y.sin().sum()}, {leaf})[0]);
    for (const double value : values(y)) all.push_back(value);
    return all;
  };
  const Tensor reference = x.detach().to("REF").realize().requires_grad_();
  for (std::size_t use = 0; use < uses.size(); ++use) {
    std::int64_t plans = 0;
    for (const int n : {3, 1, 6, 4}) {
      CAPTURE(use, n);
      const Numbers actual = results(x, uses[use], SymInt::variable("n", n, 1, 6));
      if (n != 3) CHECK(statistics().plans_made == plans);
      const OnDevice device("REF");
      check_close(actual, results(reference, uses[use], n), 1e-4);
      plans = statistics().plans_made;
    }
  }
}

TEST_CASE("unflatten copies where symbolic sizes allow no view") {
  const SymInt n = SymInt::variable("n", 6, 2, 9);
  check_values(arange(n).unflatten(0, {2, -1}).sum(1), {3, 12});
}

}  // namespace
}  // namespace tg::test

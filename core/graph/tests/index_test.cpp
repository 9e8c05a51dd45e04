#include "graph/index.hpp"

#include <array>
#include <functional>
#include <random>

#include "catch.hpp"

using tg::graph::floor_div;
using tg::graph::Index;

namespace {

using Values = std::array<std::int64_t, 3>;

/// An index beside the plain arithmetic that it stands for.
struct Sample {
  Index index;
  std::function<std::int64_t(const Values&)> compute;
};

constexpr Values lows{0, 0, -3};
constexpr Values highs{11, 3, 4};

Sample random_sample(std::mt19937& random, int depth) {
  const auto pick = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  if (depth == 0) {
    const int id = pick(0, 2);
    return {Index::variable(id, lows[id], highs[id]), [id](const Values& at) { return at[id]; }};
  }
  const Sample a = random_sample(random, depth - 1);
  const std::int64_t c = std::array{1, 2, 3, 4, 6, 8, 12, 24}[pick(0, 7)];
  switch (pick(0, 5)) {
    case 0: return {a.index / c, [=](const Values& at) { return floor_div(a.compute(at), c); }};
    case 1: return {a.index % c, [=](const Values& at) { return (a.compute(at) % c + c) % c; }};
    case 2: return {c - a.index, [=](const Values& at) { return c - a.compute(at); }};
    case 3: return {(a.index / c * c + a.index % c).recombined(), a.compute};
    default: {
      const Sample b = random_sample(random, pick(0, depth - 1));
      return {(a.index * c + b.index).recombined(),
              [=](const Values& at) { return a.compute(at) * c + b.compute(at); }};
    }
  }
}

}  // namespace

TEST_CASE("division rounds down") {
  CHECK(floor_div(-7, 2) == -4);
  CHECK(floor_div(-8, 2) == -4);
  CHECK(floor_div(7, 2) == 3);
}

TEST_CASE("a simplified index keeps its value and stays within its bounds") {
  std::mt19937 random(1);
  for (int round = 0; round < 600; ++round) {
    const Sample sample = random_sample(random, 1 + round % 5);
    for (int trial = 0; trial < 12; ++trial) {
      Values at;
      for (int id = 0; id < 3; ++id)
        at[id] = std::uniform_int_distribution(lows[id], highs[id])(random);
      const std::int64_t expected = sample.compute(at);
      const Index value = sample.index.substituted({{0, at[0]}, {1, at[1]}, {2, at[2]}});
      INFO(sample.index.to_string());
      REQUIRE(value.is_constant());
      REQUIRE(value.constant() == expected);
      REQUIRE((sample.index.min() <= expected && expected <= sample.index.max()));
    }
  }
}

TEST_CASE("a reshape and its inverse leave no division") {
  const Index row = Index::variable(0, 0, 9);
  const Index column = Index::variable(1, 0, 5);
  CHECK((row * 6 + column) / 6 == row);
  CHECK((row * 6 + column) % 6 == column);
  CHECK((row * 6 + column) / 12 == row / 2);

  const Index flat = Index::variable(2, 0, 59);
  CHECK((flat / 12 * 12 + flat / 4 % 3 * 4 + flat % 4).recombined() == flat);
  const Index mixed = row * 6 + column;
  CHECK((mixed / 20 * 20 + mixed / 5 % 4 * 5 + mixed % 5).recombined() == mixed);
}

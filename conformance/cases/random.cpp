// Seeded random programs, against the plainest way to run them.
#include <algorithm>
#include <chrono>

#include "random/check.hpp"
#include "tg/error.hpp"
#include "through_core.hpp"

namespace tg::conformance {
namespace {

/// The first wrong value or error, or nothing.
std::string fault_of(const Recipe& recipe, const Suite& suite, std::string& listing) {
  const std::vector<ProgramOutput> expected = run_random_program(recipe, plainest, listing);
  leave_note(listing);
  try {
    return difference(run_random_program(recipe, {suite.dev}, listing), expected);
  } catch (const Error& error) {
    return error.what();
  }
}

/// Drops steps and lowers sizes for as long as the program still fails, or time allows.
Recipe shrunk(Recipe recipe, const Suite& suite) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  const auto adopt = [&](const Recipe& smaller) {
    std::string listing;
    if (std::chrono::steady_clock::now() > deadline || fault_of(smaller, suite, listing).empty())
      return false;
    recipe = smaller;
    return true;
  };
  for (bool progress = true; progress;) {
    progress = false;
    for (std::size_t step = Recipe::most_steps; step-- > 0;) {
      Recipe smaller = recipe;
      smaller.dropped.set(step);
      if (!recipe.dropped[step]) progress |= adopt(smaller);
    }
    for (const std::int64_t size : {1, 2, 4, 8, 17, 33}) {
      Recipe smaller = recipe;
      smaller.largest_size = size;
      if (size < recipe.largest_size) progress |= adopt(smaller);
    }
  }
  return recipe;
}

void check_random_program(const Suite& suite, unsigned seed) {
  Recipe recipe{.seed = seed, .uses_float64 = suite.has(DType::Float64)};
  std::string listing;
  const std::string first = fault_of(recipe, suite, listing);
  if (first.empty()) return;
  const std::string whole = listing;
  recipe = shrunk(recipe, suite);
  const std::string sources = sources_of([&] { run_random_program(recipe, {suite.dev}, listing); });
  const std::string fault = fault_of(recipe, suite, listing);
  expect(!fault.empty(), "{}, though not every time\n{}", first, whole);
  expect(false, "{}\nthe program, shrunk from {} lines:\n{}its kernels:\n{}", fault,
         std::ranges::count(whole, '\n'), listing, sources);
}

}  // namespace

void add_random_cases(Suite& suite) {
  for (unsigned i = 0; i < suite.seeds; ++i) {
    const unsigned seed = suite.first_seed + i;
    suite.add(fmt::format("random/{}", seed),
              [&suite, seed] { check_random_program(suite, seed); });
  }
}

}  // namespace tg::conformance

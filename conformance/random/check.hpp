// Random programs on the public API, whose results any right compiler agrees on.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

namespace tg::conformance {

/// All that decides a program. Each step has random numbers of its own, so a program stays much the
/// same when one is dropped.
struct Recipe {
  static constexpr std::size_t most_steps = 14;

  unsigned seed = 0;
  bool uses_float64 = true;
  std::bitset<most_steps> dropped;
  /// Of the dimensions that are free to vary.
  std::int64_t largest_size = 1000;
};

struct Setup {
  std::string dev;
  bool fused = true;
};

inline const Setup plainest{"REF::scalar", false};

struct ProgramOutput {
  std::string name;
  std::vector<std::int64_t> shape;
  std::vector<double> values;
  /// How far rounding may move a value. It is 0 for most: they are small whole numbers.
  double error = 0;
};

/// `listing` gets the program step by step, spelled as in Python.
std::vector<ProgramOutput> run_random_program(const Recipe& recipe, const Setup& setup,
                                              std::string& listing);

/// The first one, in words. Empty if they agree.
std::string difference(const std::vector<ProgramOutput>& actual,
                       const std::vector<ProgramOutput>& expected);

}  // namespace tg::conformance

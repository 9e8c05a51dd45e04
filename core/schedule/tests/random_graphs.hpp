// Random programs on the public API, whose results any right compiler agrees on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tg/tensor.hpp"

namespace tg::testing {

struct ProgramOutput {
  std::string name;
  std::vector<std::int64_t> shape;
  std::vector<double> values;
  /// How far rounding may move a value. It is 0 for most: they are small whole numbers.
  double error = 0;
};

/// Runs the program that `seed` stands for. `listing` gets it step by step, spelled as in Python.
std::vector<ProgramOutput> run_random_program(unsigned seed, Device device, std::string& listing);

}  // namespace tg::testing

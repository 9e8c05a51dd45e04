#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tg/tensor.hpp"

namespace bench {

using Shape = std::vector<std::int64_t>;
/// Does the work once, and returns when it is complete.
using Run = std::function<void()>;

struct Workload {
  std::string name;
  /// Makes the inputs, and throws unless the answer agrees with arithmetic on the host.
  std::function<Run()> prepare;
  /// Of one run. Work that memory limits counts no operations.
  double operations = 0;
  double bytes = 0;
  bool only_by_name = false;
};

std::vector<Workload> operation_workloads();
Workload training_workload();

/// Standard normal numbers, the same in every run.
std::vector<float> normal_values(const Shape& shape, unsigned seed);
tg::Tensor to_device(const std::vector<float>& values, const Shape& shape);

}  // namespace bench

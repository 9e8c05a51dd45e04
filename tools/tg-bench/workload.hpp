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
  std::string suite = "reference";
  /// Members of a JSON object, from which a peer sets up the same work.
  std::string recipe;
};

std::vector<Workload> operation_workloads();
Workload training_workload();
Workload transformer_workload();
std::vector<Workload> sweep_workloads();
std::vector<Workload> overhead_workloads();
std::vector<Workload> limit_workloads();
/// `folder` holds what peers/prepare.py writes. It is read when a workload is prepared.
std::vector<Workload> model_workloads(const std::string& folder);

std::int64_t count_of(const Shape& shape);
/// Such as "[[2, 3], [3]]".
std::string json_of(const std::vector<Shape>& shapes);
/// Standard normal numbers, the same in every run.
std::vector<float> normal_values(const Shape& shape, unsigned seed);
tg::Tensor to_device(const std::vector<float>& values, const Shape& shape);

}  // namespace bench

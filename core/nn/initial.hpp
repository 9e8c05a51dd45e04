#pragma once

#include <cmath>

#include "tg/creation.hpp"

namespace tg::nn {

/// PyTorch's default for weights and biases: uniform within 1 / sqrt(fan_in) of zero.
inline Tensor initial(const SymIntArrayRef& size, std::int64_t fan_in) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return empty(size).uniform_(-bound, bound);
}

}  // namespace tg::nn

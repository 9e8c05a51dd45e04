#pragma once

#include <cstdint>
#include <vector>

namespace bench {

using Reals = std::vector<double>;

struct HostStep {
  double loss = 0;
  /// Of each parameter.
  std::vector<Reals> gradients;
};

/// The convnet's loss and gradients by plain loops, which share nothing with tg. The parameters
/// come as PyTorch orders them, and the images are 28 by 28.
HostStep host_step(const std::vector<Reals>& parameters, const Reals& images,
                   const std::vector<std::int64_t>& labels);

}  // namespace bench

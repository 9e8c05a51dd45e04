#pragma once

#include <random>
#include <vector>

#include "tg/models/text.hpp"

namespace tg::models {

/// Picks tokens on the host, so that no option compiles anything.
class Sampler {
 public:
  /// Throws if an option is out of its range.
  explicit Sampler(const GenerateOptions& options);

  std::int64_t pick(const std::vector<float>& logits);

 private:
  const GenerateOptions& options_;
  std::mt19937_64 random_;
};

}  // namespace tg::models

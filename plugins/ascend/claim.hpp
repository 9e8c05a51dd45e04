// The ways in which a structured kernel becomes launches.
#pragma once

#include <utility>

#include "outline.hpp"
#include "source.hpp"

namespace tg::ascend {

struct Launches {
  std::vector<Phase> phases;
  std::int64_t workspace_bytes = 0;

  /// Returns where a new array of the workspace starts.
  std::int64_t reserve(std::int64_t bytes) {
    return std::exchange(workspace_bytes, workspace_bytes + round_up(bytes, 512));
  }
};

/// Elementwise work or a fold, on the vector cores. It may decline.
Phase vector_phase(const Outline& outline, const Chip& chip);

/// Nothing unless the kernel is a product that suits the cube.
std::optional<Launches> cube_launches(const Outline& outline, const Chip& chip);

/// Nothing unless the kernel folds many terms into too few results for the cores. Each core then
/// folds a part, and a second phase joins the parts.
std::optional<Launches> split_launches(const Outline& outline, const Chip& chip);

}  // namespace tg::ascend

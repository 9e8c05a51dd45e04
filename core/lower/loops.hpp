// Vector loops for maps and reductions.
#pragma once

#include <string>

#include "lower/emitter.hpp"

namespace tg::lower {

struct LoopPlan {
  /// The axis that vectors lie along. It is the last of the stage's axes, or of its reduce axes.
  int variable = -1;
  bool is_reduced = false;
  int lanes = 1;
  /// Vectors in flight, to hide the latency of accumulating.
  int unroll = 1;
  /// Where a reduce axis has the vectors: how many results are folded side by side, sharing loads,
  /// along each of the last axes.
  Sizes abreast;
  /// The fold would read a little of each of many pages, from further away than the cache.
  bool strides_through_pages = false;
  /// Accesses that run once through a large array, and are worth fetching ahead.
  std::vector<Access> streams;
  /// Loads that are consecutive along the last axis but one. They are read as squares and turned.
  std::vector<ExprRef> transposed;

  std::string describe(const Stage& stage) const;
};

/// Leaves a flattened stage with few axes, at least one, in the order of its largest access.
void simplify_axes(Stage& stage, Program& program);

/// Simplifies the axes, and chooses the vectors.
LoopPlan plan_loops(Stage& stage, Program& program, const tg_target& target);

/// Emits the whole of a flattened stage, for one thread. Returns the schedule in words.
std::string emit_loops(Emitter& emitter, Stage stage);

}  // namespace tg::lower

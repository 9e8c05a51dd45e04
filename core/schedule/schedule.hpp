// From a graph to structured kernels. Each pass is declared here, in the order that they run.
#pragma once

#include <vector>

#include "graph/flat_graph.hpp"
#include "schedule/stage.hpp"
#include "tg/plugin.h"

namespace tg::schedule {

/// What a kernel may hold. They keep compile times short, and kernels within the Target's limits.
struct Limits {
  explicit Limits(const tg_target& target);

  int nodes = 256;
  int bindings = 64;
  int parameters = 256;

  /// Whether the stages fit in one kernel.
  bool admit(std::span<const Stage* const> stages) const;
};

struct Storage {
  /// The nodes that have an array: the inputs, and those that get a stage.
  std::vector<bool> stored;
  /// How often the nodes that the roots need use each node.
  std::vector<int> uses;
};

/// Decides which nodes are stored. The others are computed again wherever they are used.
Storage choose_storage(const graph::FlatGraph& graph, const Limits& limits, bool fuse);

/// A stage for each stored node, in the graph's order. It fills in the program's arrays.
std::vector<Stage> build_stages(const graph::FlatGraph& graph, const Storage& storage,
                                bool fuse_multiply_add, Program& program);

/// Merges maps into the stages that feed them, and stages that read the same data side by side.
std::vector<Stage> merge_stages(std::vector<Stage> stages, const Program& program,
                                const Limits& limits);

/// Chooses the strides of every array that the caller does not read.
void choose_layouts(const std::vector<Stage>& stages, const tg_target& target, Program& program);

/// Groups stages that work on the same rows, as those of a softmax do.
std::vector<Kernel> fuse_rows(std::vector<Stage> stages, const Program& program,
                              const tg_target& target);

/// Moves each kernel that writes much less than it reads, as a weight's gradient does, up to where
/// its inputs are ready. They are then still in cache, and can be freed sooner.
void hoist_shrinking_kernels(Program& program);

Program make_program(const graph::FlatGraph& graph, const tg_target& target, bool fuse);

/// Whether the Target runs groups of many threads, as a GPU does.
inline bool has_groups(const tg_target& target) { return target.max_group_invocations > 1; }
inline std::int64_t cores_of(const tg_target& target) {
  return target.cores > 0 ? target.cores : 1;
}

/// How many values of the dtype the Target computes at once.
int lanes_for(DType dtype, const tg_target& target);

/// The address of the access that touches the most memory, which loops and layouts should follow.
Index main_address(const Stage& stage, const Program& program, bool loads_only);

/// The array that a stage copies unchanged into the same layout, or -1.
int copied_array(const Stage& stage, const Program& program);

}  // namespace tg::schedule

// Which arrays share memory.
#pragma once

#include <cstdint>
#include <vector>

#include "schedule/stage.hpp"

namespace tg::schedule {

/// The arrays that one dispatch binds.
struct Usage {
  std::vector<int> arrays;
  /// If the dispatch does nothing but copy one array into another of the same layout: those two.
  int copied_from = -1;
  int copied_to = -1;
};

struct MemoryPlan {
  struct Buffer {
    /// The Input node whose buffer this is, or -1 for new memory.
    int input = -1;
    std::int64_t bytes = 0;
    bool overwritten = false;
  };
  std::vector<Buffer> buffers;
  /// For each array; -1 if it needs none.
  std::vector<int> buffer_of;
  /// The nodes whose arrays outlive the plan.
  std::vector<int> kept;
  /// For each dispatch: it is a copy whose result took over its source's buffer.
  std::vector<bool> skipped;
};

/// Gives an array's buffer to another after its last use. `graph` is the one before any rewrite.
MemoryPlan plan_memory(const graph::FlatGraph& graph, const std::vector<Array>& arrays,
                       const std::vector<Usage>& dispatches);

}  // namespace tg::schedule

// Attention as one kernel, for a Target whose groups have many threads.
//
// A group takes a block of queries and passes once over the keys, a block at a time. Each row
// belongs to a team of threads, which keeps its peak, its total weight and its weighted sums in
// registers, and scales them down when the peak rises. Scores and weights stay in shared memory.
#pragma once

#include "lower/group/block.hpp"
#include "schedule/attention.hpp"

namespace tg::lower {

struct AttentionTile {
  /// Queries by keys, and queries by features.
  BlockTile scores;
  BlockTile mix;
  /// The depth of the scores and the number of features, both padded.
  std::int64_t depth = 1;
  std::int64_t features = 1;
};

struct GroupAttention {
  /// Flattened, and cut down to one block of queries.
  Stage scores;
  Stage mix;
  AttentionTile tile;
};

/// Nothing if the kernel is not attention, or does not fit the Target as one kernel. Else it sets
/// `tasks` to the axes that count the groups.
std::optional<GroupAttention> plan_attention(const schedule::Kernel& kernel, Axes& tasks,
                                             Program& program, const tg_target& target);

/// Returns the schedule in words.
std::string emit_group_attention(const Group& group, const GroupAttention& attention);

}  // namespace tg::lower

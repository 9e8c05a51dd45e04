// Contractions for a Target whose groups have many threads.
//
// The axes that only one factor uses are merged into rows and columns, and the reduce axes into one
// depth, so that every contraction is a matrix product whose factors are gathered as they are
// staged. A group takes a block of the result. It stages a slab of each factor in shared memory,
// and fetches the next slabs while it adds the present ones into its registers or matrix fragments.
#pragma once

#include <optional>

#include "lower/group/block.hpp"

namespace tg::lower {

struct GroupTile {
  BlockTile block;
  /// Of a slab.
  int depth = 1;
  /// The terms that one group sums.
  std::int64_t task_depth = 1;
};

/// If a flattened contraction is worth tiling, this makes it a sum of products whose last two axes
/// are its rows and columns, with one reduce axis. Otherwise it is left as it is.
std::optional<GroupTile> make_matrix_product(Stage& stage, Program& program,
                                             const tg_target& target);

/// Where neighbouring threads would read a factor of such a product far apart, and many groups
/// would, as with a convolution's weights, it reads a copy instead. Returns the maps that make
/// these.
std::vector<Stage> pack_scattered_factors(Stage& stage, const GroupTile& tile, Program& program);

/// Emits such a product, cut down to one block. Returns the schedule in words.
std::string emit_group_product(const Group& group, const Stage& stage, const GroupTile& tile);

}  // namespace tg::lower

// Contractions as tiled matrix products.
//
// One factor is read as vectors along an axis that only it uses. The other is broadcast, for
// several values of an axis that only it uses. Those span a tile of sums in registers. Around that
// tile:
//
//   for each block of the result
//     for each block of the reduce axes
//       stage the vector factor          (it stays in the second cache)
//       for each strip of the block
//         stage the broadcast factor
//         for each register tile: sum into the block
//     the epilogue, on the block         (or on each strip, if there is one reduce block)
//
// Axes are named by their positions in Stage::all_axes.
#pragma once

#include <optional>
#include <string>

#include "lower/emitter.hpp"

namespace tg::lower {

struct RegisterTile {
  int vector_side = 0;
  int vector_axis = 0;
  int row_axis = 0;
  int lanes = 1;
  int vectors = 1;
  int rows = 1;
  /// The vector factor lies in panels of this width already.
  bool is_packed = false;

  int row_side() const { return 1 - vector_side; }
  std::int64_t width() const { return std::int64_t{lanes} * vectors; }
};

struct Blocking {
  Sizes block;
  /// The block, but smaller along the axes of the broadcast factor.
  Sizes strip;
  /// The loops of the reduce axes, outermost first.
  std::vector<int> reduce_order;
  /// For each factor; one that is not staged is read where it is.
  std::array<bool, 2> staged{};
  double cycles = 0;
};

/// A way to share a contraction among threads.
struct Sharing {
  /// Of one thread's task. Tasks that are smaller along a reduce axis yield partial sums.
  Sizes task;
  double cycles = 0;
};

// These take a flattened contraction.

/// The fastest tile by the cost model, or that `rank` after it; or nothing if tiling would reuse no
/// data. A factor that is `packable` costs nothing to stage.
std::optional<RegisterTile> choose_register_tile(const Stage& stage, const tg_target& target,
                                                 std::array<bool, 2> packable, int rank);
Blocking choose_blocking(const Stage& stage, const RegisterTile& tile, const tg_target& target);
Sharing choose_sharing(const Stage& stage, const RegisterTile& tile, const tg_target& target);

/// Emits the whole stage, for one thread. Returns the schedule in words.
std::string emit_product(Emitter& emitter, Stage stage, const RegisterTile& tile);

/// The reduce axis whose loop can be cut short to keep this coordinate out of the padding, and
/// whether the padding can be avoided at all. With no such axis, the whole tile is in or out.
struct Clip {
  bool possible = false;
  const Axis* axis = nullptr;
};
Clip find_clip(const Factor::Dim& dim, const Stage& stage, const Axis& row_axis);

}  // namespace tg::lower

// Staging: a block of a contraction's factor is copied to near memory, in the order it will be
// read.
#pragma once

#include "lower/product.hpp"

namespace tg::lower {

/// Where the register tile reads a factor.
struct Source {
  int array = 0;
  /// In terms of the stage's axes.
  Index address;
};

Source source_in_place(const Factor& factor);

/// Emits the copy of all that the stage reads of one factor, with its padding and its producers.
/// The vector factor is cut into panels as wide as the tile; the other keeps its own order.
Source stage_factor(Emitter& emitter, const Stage& stage, int side, const RegisterTile& tile,
                    const std::vector<int>& reduce_order);

}  // namespace tg::lower

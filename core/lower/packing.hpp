// Packing: a weight that never changes is staged once, whole, into a buffer of its own.
#pragma once

#include "lower/product.hpp"

namespace tg::lower {

/// For each factor of a flattened stage: whether it depends on nothing but one array that keeps
/// packed copies.
std::array<bool, 2> packable_sides(const Stage& stage, const Program& program);

/// Makes the stage read its vector factor from a new array, in panels as wide as the tile. Returns
/// the map that fills that array.
Stage pack_columns(Stage& stage, const RegisterTile& tile, Program& program,
                   const tg_target& target);

}  // namespace tg::lower

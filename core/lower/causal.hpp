#pragma once

#include "lower/row_tiles.hpp"

namespace tg::lower {

/// If the kernel is attention under a mask that compares positions, ends the keys of `stages`,
/// which are the kernel's for one tile, where the mask hides them from all of the tile's rows.
void skip_hidden_keys(const schedule::Kernel& kernel, const RowTiles& tiles,
                      std::span<Stage> stages);

}  // namespace tg::lower

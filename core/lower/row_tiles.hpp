#pragma once

#include "lower/transforms.hpp"

namespace tg::lower {

/// The row axes of a kernel's first stage.
Axes row_axes(const schedule::Kernel& kernel);

/// Cuts all the stages of a kernel into the same tiles of rows.
class RowTiles {
 public:
  /// It refers to the kernel and the program, which may change until `cut_stages`.
  RowTiles(const schedule::Kernel& kernel, Sizes sizes, Program& program);

  /// They count the tiles.
  const Axes& axes() const { return axes_; }
  const Sizes& sizes() const { return sizes_; }
  /// One tile of an array that the kernel stores. It is addressed by the whole array's coordinates.
  schedule::Array tile_of(int array) const;
  /// The stages, flattened, for one tile.
  std::vector<Stage> cut_stages() const;

 private:
  const schedule::Kernel& kernel_;
  const Program& program_;
  Sizes sizes_;
  Axes axes_;
};

}  // namespace tg::lower

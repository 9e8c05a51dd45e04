// A contraction, seen as a convolution. A matrix product is one with a single tap.
#pragma once

#include "outline.hpp"

namespace tg::ascend {

/// A kept axis and a folded one on which a factor depends only through pixel + step * tap.
struct Window {
  Id pixel, tap;
  std::int64_t step;
};

struct Product {
  Id image = absent, filter = absent;
  /// It holds every value of both.
  int dtype = TG_VOID;
  /// Kept axes of both factors, of the image alone, and of the filter alone.
  Ids batch, rows, columns;
  /// Neither of a window's axes is in another list.
  std::vector<Window> windows;
  Ids channels;
};

/// Nothing unless the kernel's one fold is a float32 product of factors that are among `dtypes`.
std::optional<Product> find_product(const Outline& outline, std::uint64_t dtypes,
                                    bool with_windows);

}  // namespace tg::ascend

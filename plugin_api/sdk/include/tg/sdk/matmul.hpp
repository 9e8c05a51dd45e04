// Recognises a matrix product in a structured kernel, for a plugin that has a routine for one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "tg/kernel.h"

namespace tg::sdk {

/// Where a stack of matrices lies in a binding, in elements. A stride may be 0 or negative.
struct Matrix {
  std::int64_t batch_stride = 0, row_stride = 0, column_stride = 0;
  std::int64_t offset = 0;
  std::uint64_t binding = TG_NO_VALUE;
  /// A slice begins at a scalar of the dispatch, times a stride. Unused ones have a stride of 0.
  struct Slice {
    std::int64_t stride = 0;
    std::uint32_t scalar = 0, dtype = TG_I64;
  };
  std::array<Slice, 4> slices;

  /// The index of the first element in one dispatch.
  std::int64_t start(const std::uint64_t* scalars) const;
};

/// For each of `batch` matrices, c (m by n) = a (m by k) times b (k by n), plus `addend` if that
/// has a binding. The addend may be c itself. It is plain data, so it can be a blob.
struct Matmul {
  std::int64_t dtype = TG_VOID;
  std::int64_t batch = 1, m = 1, n = 1, k = 1;
  Matrix a, b, c, addend;
};

/// Nothing if the kernel does anything else or more: a convolution, a cast, a fused activation, or
/// a size that is known only at dispatch.
std::optional<Matmul> match_matmul(const tg_kernel& kernel);

}  // namespace tg::sdk

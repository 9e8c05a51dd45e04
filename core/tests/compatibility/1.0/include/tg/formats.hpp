// The blocked layouts in which an NPU's matrix unit reads its operands.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {

/// X1 stands for X divided by its block and rounded up. The padding is zeros.
enum class Format {
  ND,          ///< any sizes, in row-major order
  NC1HWC0,     ///< images [N, C, H, W] as [N, C1, H, W, c0]
  FRACTAL_NZ,  ///< matrices [..., M, N] as [..., N1, M1, rows, c0]
  FRACTAL_Z    ///< filters [N, C, H, W] as [C1 * H * W, N1, rows, c0]
};

constexpr std::string_view to_string(Format format) {
  switch (format) {
    case Format::ND: return "ND";
    case Format::NC1HWC0: return "NC1HWC0";
    case Format::FRACTAL_NZ: return "FRACTAL_NZ";
    case Format::FRACTAL_Z: return "FRACTAL_Z";
  }
  return "unknown";
}

struct FormatBlock {
  std::int64_t rows = 16;
  /// 0 stands for as many elements as fill 32 bytes.
  std::int64_t c0 = 0;
};

/// The sizes that `to_format` gives a tensor of the sizes `size`.
TG_API std::vector<SymInt> format_sizes(const SymIntArrayRef& size, DType dtype, Format format,
                                        FormatBlock block = {});

/// From ND. The result is an ordinary contiguous tensor, which does not remember its format.
TG_API Tensor to_format(const Tensor& self, Format format, FormatBlock block = {});

/// Back to ND, with the sizes `size`. The block is read from the tensor's own sizes.
TG_API Tensor from_format(const Tensor& self, Format format, const SymIntArrayRef& size);

}  // namespace tg

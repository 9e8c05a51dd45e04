#include "tg/formats.hpp"

#include "tensor/checks.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

/// A format as steps: pad, split each blocked dimension in two, permute, and merge.
struct Blocking {
  std::vector<std::int64_t> pad, order;
  graph::Shape padded, split, permuted, merged;
};

Blocking blocking_of(const char* op, const graph::Shape& shape, Format format, FormatBlock block) {
  const std::int64_t rank = std::ssize(shape);
  if (block.rows < 1 || block.c0 < 1)
    fail("{}: a block of {} by {} is empty", op, block.rows, block.c0);
  if (format == Format::FRACTAL_NZ ? rank < 2 : rank != 4) {
    fail("{}: {} needs {} dimensions, but got {}", op, to_string(format),
         format == Format::FRACTAL_NZ ? "2 or more" : "4", graph::to_string(shape));
  }
  Blocking steps;
  // 0 for a dimension that stays whole.
  std::vector<std::int64_t> blocks(rank);
  if (format == Format::FRACTAL_NZ) {
    blocks[rank - 2] = block.rows;
    blocks[rank - 1] = block.c0;
    for (std::int64_t dim = 0; dim < rank - 2; ++dim) steps.order.push_back(dim);
    for (const std::int64_t dim : {rank, rank - 2, rank - 1, rank + 1}) steps.order.push_back(dim);
  } else if (format == Format::NC1HWC0) {
    blocks[1] = block.c0;
    steps.order = {0, 1, 3, 4, 2};
  } else {
    blocks = {block.rows, block.c0, 0, 0};
    steps.order = {2, 4, 5, 0, 1, 3};
  }
  for (std::int64_t dim = 0; dim < rank; ++dim) {
    const std::int64_t unit = blocks[dim];
    const std::int64_t extra = unit == 0 ? 0 : (unit - shape[dim].value() % unit) % unit;
    steps.pad.insert(steps.pad.begin(), {0, extra});
    steps.padded.push_back(unit == 0 ? shape[dim] : SymInt(shape[dim].value()) + extra);
    steps.split.push_back(unit == 0 ? shape[dim] : steps.padded.back() / unit);
    if (unit != 0) steps.split.emplace_back(unit);
  }
  for (const std::int64_t dim : steps.order) steps.permuted.push_back(steps.split[dim]);
  const graph::Shape& sizes = steps.permuted;
  steps.merged = format != Format::FRACTAL_Z
                     ? sizes
                     : graph::Shape{sizes[0] * sizes[1] * sizes[2], sizes[3], sizes[4], sizes[5]};
  return steps;
}

FormatBlock block_for(DType dtype, FormatBlock block) {
  if (block.c0 == 0) block.c0 = 32 / element_size(dtype);
  return block;
}

}  // namespace

std::vector<SymInt> format_sizes(const SymIntArrayRef& size, DType dtype, Format format,
                                 FormatBlock block) {
  graph::Shape shape = checked_shape("format_sizes", size);
  if (format == Format::ND) return shape;
  return blocking_of("format_sizes", shape, format, block_for(dtype, block)).merged;
}

Tensor to_format(const Tensor& self, Format format, FormatBlock block) {
  if (format == Format::ND) return self.contiguous();
  const Blocking steps =
      blocking_of("to_format", self.sym_sizes(), format, block_for(self.dtype(), block));
  const Tensor blocked = constant_pad_nd(self, steps.pad).reshape(steps.split);
  return blocked.permute(steps.order).contiguous().reshape(steps.merged);
}

Tensor from_format(const Tensor& self, Format format, const SymIntArrayRef& size) {
  const graph::Shape shape = checked_shape("from_format", size);
  const auto refuse_unless = [&](bool fits) {
    if (fits) return;
    fail("from_format: {} is not {} in {}", shape_text(self), graph::to_string(shape),
         to_string(format));
  };
  if (format == Format::ND) {
    refuse_unless(self.sym_sizes() == shape);
    return self.contiguous();
  }
  refuse_unless(self.dim() >= 4);
  const FormatBlock block{format == Format::NC1HWC0 ? 1 : self.size(-2), self.size(-1)};
  Blocking steps = blocking_of("from_format", shape, format, block);
  refuse_unless(self.sym_sizes() == steps.merged);
  std::vector<std::int64_t> back(steps.order.size());
  for (std::int64_t dim = 0; dim < std::ssize(back); ++dim) back[steps.order[dim]] = dim;
  for (std::int64_t& amount : steps.pad) amount = -amount;
  const Tensor padded = self.reshape(steps.permuted).permute(back).reshape(steps.padded);
  return constant_pad_nd(padded, steps.pad).contiguous();
}

}  // namespace tg

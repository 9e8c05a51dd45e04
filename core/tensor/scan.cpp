// Running sums and products, in work that grows in step with the length.

#include <utility>

#include "autograd/tape.hpp"
#include "tensor/bits.hpp"
#include "tensor/checks.hpp"
#include "tensor/operands.hpp"

namespace tg {
namespace {

using graph::Fold;
using graph::Shape;

/// Each element folds up to this many others, and each level is this many times shorter.
constexpr std::int64_t scan_block = 8;

std::uint64_t neutral_bits(Fold fold, DType dtype) {
  return to_bits(fold == Fold::Prod ? 1 : 0, dtype);
}

/// Each element folded with all before it along `dim`, which is short.
Value scan_directly(Fold fold, const Value& x, int dim) {
  Shape windows = x.shape();
  windows.push_back(windows[dim]);
  graph::AffineMap map = graph::identity_map(windows.size());
  map.pop_back();
  map[dim].steps.back() = -1;
  const Value earlier = build::padded_view(x, windows, map, neutral_bits(fold, x.dtype()));
  return build::reduce(fold, earlier, {x.rank()});
}

/// Scans within blocks, and starts each from the scan of the totals of those before it.
Value scan_in_blocks(Fold fold, const Value& x, int dim) {
  const std::int64_t length = x.shape()[dim].max();
  if (length <= 1) return x;
  if (length <= scan_block) return scan_directly(fold, x, dim);
  const std::uint64_t neutral = neutral_bits(fold, x.dtype());
  const std::int64_t count = (length + scan_block - 1) / scan_block;

  Shape padded = x.shape(), split = x.shape();
  padded[dim] = count * scan_block;
  split[dim] = scan_block;
  split.insert(split.begin() + dim, count);
  const graph::AffineMap same = graph::identity_map(x.rank());
  const Value blocks = build::regroup(build::padded_view(x, padded, same, neutral), split);

  const Value totals = scan_in_blocks(fold, build::reduce(fold, blocks, {dim + 1}), dim);
  graph::AffineMap previous = same;
  previous[dim].offset = -1;
  const Value starts = build::padded_view(totals, totals.shape(), std::move(previous), neutral);
  const Value scanned =
      build::binary(fold == Fold::Prod ? graph::Alu::Mul : graph::Alu::Add,
                    build::spread(starts, split, {dim + 1}), scan_directly(fold, blocks, dim + 1));
  return build::view(build::regroup(scanned, padded), x.shape(), same);
}

Tensor cumulate(const char* op, Fold fold, const Tensor& self, std::int64_t dim,
                std::optional<DType> dtype) {
  const build::Dims dims = wrap_dims(op, dim, self.dim());
  const DType result = dtype.value_or(summed_dtype(self.dtype()));
  refuse_bool(op, result);
  if (fold == Fold::Prod) refuse_complex(op, result);
  const Value x = build::widen(build::cast(load(self), result));
  if (dims.empty()) return wrap(build::cast(x, result));
  return wrap(build::cast(build::scan(fold, x, dims[0]), result));
}

}  // namespace

Value build::scan(Fold fold, const Value& x, int dim) {
  const Value fixed = with_fixed_size(x, dim);
  if (fold == Fold::Prod) return expand(scan_in_blocks(fold, fixed, dim), x.shape());
  const auto rule = [dim](autograd::Backward& b) {
    b.grads[0] = flip(scan(Fold::Sum, flip(b.grad, {dim}), dim), {dim});
  };
  const Value sums =
      autograd::record(scan_in_blocks(fold, fixed.detached(), dim).node, {&fixed}, {rule});
  return expand(sums, x.shape());
}

Tensor Tensor::cumsum(std::int64_t dim, std::optional<DType> dtype) const {
  return cumulate("cumsum", Fold::Sum, *this, dim, dtype);
}

Tensor Tensor::cumprod(std::int64_t dim, std::optional<DType> dtype) const {
  return cumulate("cumprod", Fold::Prod, *this, dim, dtype);
}

}  // namespace tg

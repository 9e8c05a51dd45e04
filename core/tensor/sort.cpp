// Sorting by a bitonic network. Each element becomes one word, with 32 bits of key above its
// position, so that a comparison is a minimum and the sort is stable.

#include <algorithm>
#include <bit>
#include <utility>

#include "tensor/bits.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using build::bits_like;
using build::cast;
using build::select;
using graph::Alu;
using graph::Fold;
using graph::Shape;

constexpr std::int64_t max_sorted = std::int64_t{1} << 31;

/// Unsigned integers in the order of x, in which NaN comes last and the two zeros are equal.
Value sort_keys(const Value& x) {
  const bool is_wide = element_size(x.dtype()) == 8;
  const DType key = is_wide ? kUInt64 : kUInt32;
  const std::uint64_t top = std::uint64_t{1} << (is_wide ? 63 : 31);
  if (!is_floating_point(x.dtype())) {
    const Value bits = cast(x, key);
    return is_signed_integer(x.dtype()) ? bits ^ bits_like(bits, top) : bits;
  }
  const Value real = build::widen(x);
  const Value bits = build::bitcast(real, key), sign = bits_like(bits, top);
  const Value ordered = select(bits <= sign, bits | sign, build::unary(Alu::Not, bits));
  return select(build::is_nan(real), bits_like(bits, highest_bits(key)), ordered);
}

/// Orders the words that are `distance` apart in each row. Runs of `run` rise and fall in turn.
Value exchange(const Value& words, std::int64_t distance, std::int64_t run) {
  const SymInt& rows = words.shape()[0];
  const std::int64_t groups = words.shape()[1].max() / (2 * distance);
  const Shape places{rows, groups, 2, distance}, contests{rows, groups, 2, distance, 2};
  const Value group = build::coordinate({groups, 2}, 0, kInt32, words.device());
  const Value side = build::coordinate({groups, 2}, 1, kInt32, words.device());
  // The run is a parameter, so that one kernel serves each distance.
  const Value falls = (group & build::parameter_like(group, run / (2 * distance))) != 0;
  // The larger of two words is the complement of the smaller complement.
  const Value mask = cast(-(cast(falls, kInt32) ^ side), kUInt64);
  graph::AffineMap rivals = graph::identity_map(contests.size());
  rivals[2] = rivals[4];
  rivals.pop_back();
  const Value both = build::view(build::regroup(words, places), contests, std::move(rivals));
  const Value least =
      build::reduce(Fold::Min, both ^ build::spread(mask, contests, {0, 3, 4}), {4});
  return build::regroup(least ^ build::spread(mask, places, {0, 3}), words.shape());
}

Value merge_runs(Value words, std::int64_t run) {
  for (std::int64_t distance = run / 2; distance > 0; distance /= 2) {
    words = exchange(words, distance, run);
  }
  return words;
}

/// The positions of the `count` least of the 32-bit keys of each row, in order.
Value order_of_keys(const Value& keys, std::int64_t count) {
  const SymInt& rows = keys.shape()[0];
  const auto round_up = [](std::int64_t n) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(n)));
  };
  const std::int64_t kept = round_up(count);
  std::int64_t length = round_up(keys.shape()[1].max());
  const Value positions = cast(build::coordinate(keys.shape(), 1, kInt64, keys.device()), kUInt64);
  Value words = build::padded_view(cast(keys, kUInt64) * 0x1p32 | positions, {rows, length},
                                   graph::identity_map(2), highest_bits(kUInt64));
  for (std::int64_t run = 2; run <= kept; run *= 2) words = merge_runs(words, run);
  // Of a rising and a falling run, the lesser at each place are the least of both.
  for (; length > kept; length /= 2) {
    const Value pairs = build::regroup(words, {rows, length / (2 * kept), 2, kept});
    words =
        merge_runs(build::regroup(build::reduce(Fold::Min, pairs, {2}), {rows, length / 2}), kept);
  }
  return cast(build::view(words, {rows, count}, graph::identity_map(2)) & 0xFFFFFFFF, kInt64);
}

/// Wide keys take two sorts: by their low halves, and then by their high ones.
Value order_of_rows(const Value& keys, std::int64_t count) {
  if (keys.dtype() == kUInt32) return order_of_keys(keys, count);
  const Value first = order_of_keys(cast(keys, kUInt32), keys.shape()[1].max());
  const Value high = build::gather(cast(keys >> 32, kUInt32), 1, first);
  return build::gather(first, 1, order_of_keys(high, count));
}

std::tuple<Tensor, Tensor> take_in_order(const char* op, const Tensor& self, std::int64_t dim,
                                         bool descending, std::optional<std::int64_t> count) {
  refuse_complex(op, self.dtype());
  const build::Dims dims = wrap_dims(op, dim, self.dim());
  const std::int64_t length = dims.empty() ? 1 : self.size(dim);
  if (count && (*count < 0 || *count > length)) {
    fail("{}: k is {}, but dimension {} of {} has {} elements", op, *count, dim, shape_text(self),
         length);
  }
  if (dims.empty()) return {self.clone(), wrap(build::constant(0, kInt64, {}, self.device()))};
  const Value x = load(self);
  const Value order = build::sorted_order(x, dims[0], descending, count.value_or(length));
  const Value values = build::gather(x, dims[0], order);
  if (count) return {wrap(values), wrap(order)};
  return {wrap_like(values, {&self}), wrap_like(order, {&self})};
}

}  // namespace

Value build::sorted_order(const Value& x, int dim, bool descending, std::int64_t count) {
  const std::int64_t length = x.shape()[dim].value();
  if (length > max_sorted) fail("sort: {} elements in a row are past the limit of 2^31", length);
  Shape shape = x.shape();
  shape[dim] = count;
  if (graph::is_empty(shape)) return constant(0, kInt64, shape, x.device());
  Dims to_last = other_dims(x.rank(), {dim});
  const SymInt rows = graph::element_count(sizes_at(shape, to_last));
  to_last.push_back(dim);
  Value keys =
      sort_keys(reshape(permute(with_fixed_size(x.detached(), dim), to_last), {rows, length}));
  if (descending) keys = unary(Alu::Not, keys);
  return permute(reshape(order_of_rows(keys, count), sizes_at(shape, to_last)), inverse(to_last));
}

Value build::count_below(const Value& sorted, const Value& values, bool or_equal) {
  const std::int64_t length = sorted.shape().back().value();
  Value count = constant(0, kInt64, values.shape(), values.device());
  for (auto step = std::bit_floor(static_cast<std::uint64_t>(length)); step > 0; step /= 2) {
    const Value tried = count + parameter_like(count, step);
    const Value last = binary(Alu::Min, tried, size_like(tried, length));
    const Value found = gather(sorted.detached(), sorted.rank() - 1, last - 1);
    // Written so that a NaN goes last.
    const Value is_above = or_equal ? values < found : values <= found;
    count = select(is_above, count, last);
  }
  return count;
}

std::tuple<Tensor, Tensor> Tensor::sort(std::int64_t dim, bool descending) const {
  return take_in_order("sort", *this, dim, descending, {});
}

Tensor Tensor::argsort(std::int64_t dim, bool descending) const {
  return std::get<1>(take_in_order("argsort", *this, dim, descending, {}));
}

std::tuple<Tensor, Tensor> Tensor::topk(std::int64_t k, std::int64_t dim, bool largest,
                                        bool /*sorted*/) const {
  return take_in_order("topk", *this, dim, largest, k);
}

Tensor searchsorted(const Tensor& sorted_sequence, const Tensor& values, bool out_int32,
                    bool right) {
  const char* op = "searchsorted";
  check_same_device(op, sorted_sequence, values);
  const DType dtype = promote_types(sorted_sequence.dtype(), values.dtype());
  refuse_complex(op, dtype);
  refuse_bool(op, dtype);
  const Shape& rows = sorted_sequence.sym_sizes();
  const bool is_shared = rows.size() == 1;
  if (!is_shared && (rows.empty() || sorted_sequence.dim() != values.dim() ||
                     !std::equal(rows.begin(), rows.end() - 1, values.sym_sizes().begin()))) {
    fail("{}: the sequence {} and the values {} may differ only in their last dimension", op,
         shape_text(sorted_sequence), shape_text(values));
  }
  const Value sequence = cast(load(sorted_sequence), dtype);
  const Value sought = cast(load(values), dtype);
  const Value counts = build::count_below(
      sequence, is_shared ? build::reshape(sought, {values.sym_numel()}) : sought, right);
  return wrap(cast(build::reshape(counts, values.sym_sizes()), out_int32 ? kInt32 : kInt64));
}

}  // namespace tg

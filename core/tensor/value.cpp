// The constants and changes of shape of value.hpp.

#include "tensor/value.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "autograd/adjoint.hpp"
#include "autograd/tape.hpp"
#include "tensor/bits.hpp"
#include "tensor/pairs.hpp"

namespace tg::build {
namespace {

using graph::axis_row;

/// Works out each element's source from the present sizes, where no strides can say it.
Value reshape_by_gather(const Value& x, const Shape& shape) {
  Value rank_in_order = constant(0, kInt64, shape, x.device());
  for (int dim = 0; dim < std::ssize(shape); ++dim) {
    rank_in_order = rank_in_order * size_like(rank_in_order, shape[dim]) +
                    coordinate(shape, dim, kInt64, x.device());
  }
  const graph::Strides strides = graph::row_major(x.shape()).strides;
  Value position = constant_like(rank_in_order, 0);
  for (int dim = x.rank(); dim-- > 0;) {
    const Value size = size_like(position, x.shape()[dim]);
    position = position + rank_in_order % size * size_like(position, strides[dim]);
    rank_in_order = rank_in_order / size;
  }
  Shape source = shape;
  source.back() = strides[0] * x.shape()[0].max();
  return gather(expand(regroup(x, {source.back()}), source), position.rank() - 1, position);
}

/// The gradient of a view whose elements overlap in no simple way is a scatter.
Value read_overlapping(const Value& storage, const graph::Layout& layout) {
  const auto rule = [shape = storage.shape(), layout](autograd::Backward& b) {
    const Device device = b.grad.device();
    const std::int64_t room = graph::row_major(shape).strides[0] * shape[0].max();
    const Shape flat{graph::element_count(layout.sizes)};
    const Value places = reshape(read(iota(room, kInt64, device), layout), flat);
    const Value zeros = constant(0, b.grad.dtype(), {room}, device);
    b.grads[0] = regroup(scatter(zeros, 0, places, reshape(b.grad, flat), true), shape);
  };
  return autograd::record(read(storage.detached(), layout).node, {&storage}, {rule});
}

}  // namespace

Value constant(double number, DType dtype, Shape shape, Device device) {
  return constant_bits(to_bits(number, dtype), dtype, std::move(shape), device);
}

Value constant_like(const Value& like, double number) {
  return constant(number, like.dtype(), like.shape(), like.device());
}

Value size_like(const Value& like, const SymInt& size) {
  if (size.is_symbolic()) return parameter_like(like, size);
  return bits_like(like, to_bits(size, like.dtype()));
}

Value coordinate(const Shape& shape, int dim, DType dtype, Device device) {
  return view(iota(shape[dim], dtype, device), shape, {axis_row(shape.size(), dim)});
}

Dims all_dims(int rank) {
  Dims dims(rank);
  std::iota(dims.begin(), dims.end(), 0);
  return dims;
}

Dims other_dims(int rank, const Dims& dims) {
  Dims others = all_dims(rank);
  std::erase_if(others, [&](int dim) { return std::ranges::binary_search(dims, dim); });
  return others;
}

Dims inverse(const Dims& order) {
  Dims undone(order.size());
  for (int i = 0; i < std::ssize(order); ++i) undone[order[i]] = i;
  return undone;
}

Shape sizes_at(const Shape& shape, const Dims& dims) {
  Shape sizes;
  sizes.reserve(dims.size());
  for (const int dim : dims) sizes.push_back(shape[dim]);
  return sizes;
}

Value read(const Value& storage, const graph::Layout& layout) {
  if (layout.has_pairs) return as_complex(read(storage, as_real(layout)));
  if (graph::is_empty(layout.sizes) || graph::is_empty(storage.shape())) {
    return view(storage, layout.sizes,
                AffineMap(storage.rank(), {graph::Strides(layout.sizes.size())}));
  }
  if (storage.entry && graph::may_overlap(layout)) return read_overlapping(storage, layout);
  graph::Access access = graph::locate(layout, storage.shape());
  return view(regroup(storage, access.shape), layout.sizes, std::move(access.map),
              std::move(access.shifts));
}

Value write(const Value& storage, const graph::Layout& layout, const Value& part) {
  if (layout.has_pairs) return write(storage, as_real(layout), as_real(part));
  if (graph::is_empty(layout.sizes)) return storage;
  graph::Access access = graph::locate(layout, storage.shape());
  const bool replaces_all =
      access.shifts.empty() &&
      graph::element_count(layout.sizes).is_same(graph::element_count(storage.shape()));
  if (replaces_all) {
    return regroup(autograd::view_adjoint(part, access.shape, access.map), storage.shape());
  }
  return regroup(
      update(regroup(storage, access.shape), part, std::move(access.map), std::move(access.shifts)),
      storage.shape());
}

Value reshape(const Value& x, const Shape& shape) {
  if (graph::is_same(x.shape(), shape)) return x;
  if (const auto layout = graph::reshaped(graph::row_major(x.shape()), shape)) {
    return read(x, *layout);
  }
  return reshape_by_gather(x, shape);
}

Value permute(const Value& x, const Dims& order) {
  AffineMap map(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    map[order[axis]] = axis_row(order.size(), axis);
  }
  return view(x, sizes_at(x.shape(), order), std::move(map));
}

Value narrow(const Value& x, int dim, const SymInt& start, const SymInt& length,
             std::int64_t step) {
  if (length.is_same(x.shape()[dim])) return x;
  Shape shape = x.shape();
  shape[dim] = length;
  AffineMap map = graph::identity_map(shape.size());
  map[dim].steps[dim] = step;
  map[dim].shifted = true;
  return view(x, std::move(shape), std::move(map), {start});
}

Value with_fixed_size(const Value& x, int dim) {
  Shape shape = x.shape();
  shape[dim] = shape[dim].value();
  return expand(x, shape);
}

AffineMap broadcast_map(const Shape& from, const Shape& to, std::size_t axes) {
  AffineMap map;
  std::size_t axis = to.size() - from.size();
  for (const SymInt& size : from) {
    map.push_back(axis_row(axes, axis));
    if (graph::is_unit(size) || size != to[axis]) map.back().steps[axis] = 0;
    ++axis;
  }
  return map;
}

Value expand(const Value& x, const Shape& shape) {
  if (graph::is_same(x.shape(), shape)) return x;
  return view(x, shape, broadcast_map(x.shape(), shape, shape.size()));
}

Value spread(const Value& x, const Shape& shape, const Dims& dims) {
  AffineMap map;
  for (const int axis : other_dims(static_cast<int>(shape.size()), dims)) {
    map.push_back(axis_row(shape.size(), axis));
  }
  return view(x, shape, std::move(map));
}

}  // namespace tg::build

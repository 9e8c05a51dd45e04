// Gathers and scatters.

#include <algorithm>

#include "ops/operator.hpp"
#include "tg/indexing.hpp"

namespace tg::onnx {
namespace {

Tensor from_start(const Tensor& index, const SymInt& size) {
  return where(index < 0, index + size, index);
}

Tensor gather_rule(const Call& c) {
  Tensor x = c[0];
  const std::int64_t axis = c.axis(0, x.dim());
  if (c.value(1).known && c[1].dim() == 0) return x.select(axis, c.sizes(1)[0]);
  Tensor index = from_start(c[1], x.sym_size(axis));
  Shape shape = x.sym_sizes();
  shape.insert(shape.erase(shape.begin() + axis), index.sym_sizes().begin(),
               index.sym_sizes().end());
  if (index.dim() < 2 || std::ranges::none_of(index.sym_sizes(), &SymInt::is_symbolic)) {
    return x.index_select(axis, index.flatten()).reshape(shape);
  }
  // Flattening symbolic sizes would copy the result once more.
  const std::int64_t last = axis + index.dim() - 1;
  Shape source = shape;
  source[last] = x.sym_size(axis);
  while (index.dim() < std::ssize(shape) - axis) index = index.unsqueeze(-1);
  while (x.dim() < std::ssize(shape)) x = x.unsqueeze(axis);
  return x.expand(source).gather(last, index.expand(shape));
}

Tensor gather_elements(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t axis = c.axis(0, x.dim());
  return x.gather(axis, from_start(c[1], x.sym_size(axis)));
}

Tensor gather_nd(const Call& c) {
  const Tensor x = c[0], indices = c.with_rank(1, 1);
  if (indices.size(-1) > x.dim())
    refuse("its indices have more coordinates than its input has axes");
  std::vector<indexing::TensorIndex> subscripts;
  for (std::int64_t dim = 0; dim < c.integer("batch_dims", 0); ++dim) {
    subscripts.emplace_back(
        along(arange(x.sym_size(dim), indices.options()), dim, indices.dim() - 1));
  }
  for (const Tensor& coordinate : indices.unbind(-1)) subscripts.emplace_back(coordinate);
  return x.index(subscripts);
}

/// x.scatter, where the updates of one element are combined as the call's `reduction` says.
Tensor scatter_reduced(const Call& c, const Tensor& x, std::int64_t axis, const Tensor& index,
                       const Tensor& updates) {
  const std::string reduction = c.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == "none") return x.scatter(axis, index, updates);
  if (reduction == "add") return x.scatter_add(axis, index, updates);
  const auto combine = reduction == "mul" ? mul : reduction == "max" ? maximum : minimum;
  // With equal indices side by side, a scan leaves their total in the last, which wins the scatter.
  const auto [places, order] = index.sort(axis);
  Tensor totals = updates.gather(axis, order);
  for (std::int64_t reach = 1; reach < index.size(axis); reach *= 2) {
    const Tensor is_same = pad_from(places, axis, {reach}, {-reach}, -1) == places;
    totals = where(is_same, combine(totals, pad_from(totals, axis, {reach}, {-reach})), totals);
  }
  return x.scatter(axis, places, combine(x.gather(axis, places), totals));
}

Tensor scatter_elements(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t axis = c.axis(0, x.dim());
  return scatter_reduced(c, x, axis, from_start(c[1], x.sym_size(axis)), c[2]);
}

Tensor scatter_nd(const Call& c) {
  const Tensor x = c[0], indices = c.with_rank(1, 1);
  const Shape& shape = x.sym_sizes();
  const SymInt count = product(indices.sym_sizes(), 0, indices.dim() - 1);
  const Tensor coordinates = indices.to(kInt64).reshape({count, indices.sym_size(-1)});
  const std::int64_t depth = indices.size(-1);
  Tensor rows = zeros({count}, coordinates.options()), is_outside = zeros_like(rows, kBool);
  for (std::int64_t dim = 0; dim < depth; ++dim) {
    const Tensor coordinate = from_start(coordinates.select(1, dim), x.sym_size(dim));
    is_outside = is_outside | (coordinate < 0) | (coordinate >= shape[dim]);
    rows = rows * shape[dim] + coordinate;
  }
  const SymInt width = product(shape, depth, shape.size());
  const Tensor index = where(is_outside, -1, rows).unsqueeze(1).expand({count, width});
  return scatter_reduced(c, x.reshape({product(shape, 0, depth), width}), 0, index,
                         c[2].reshape({count, width}))
      .reshape(shape);
}

Tensor tensor_scatter(const Call& c) {
  const Tensor cache = c[0], update = c[1];
  const std::int64_t axis = c.axis(-2, cache.dim());
  Tensor index = along(arange(update.sym_size(axis), c.options(kInt64)), axis, cache.dim());
  if (c.has(2)) index = index + along(c[2], 0, cache.dim());
  if (c.choice("mode", {"linear", "circular"}) == "circular") index = index % cache.sym_size(axis);
  return cache.scatter(axis, index.expand_as(update), update);
}

Tensor reverse_sequence(const Call& c) {
  const Tensor x = c.with_rank(0, 2);
  const std::int64_t time = c.integer("time_axis", 0);
  const Tensor lengths = along(c[1], c.integer("batch_axis", 1), x.dim());
  const Tensor steps = along(arange(x.sym_size(time), lengths.options()), time, x.dim());
  return x.gather(time, where(steps < lengths, lengths - 1 - steps, steps).expand_as(x));
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", gather_rule},       {"GatherElements", gather_elements},
      {"GatherND", gather_nd},       {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements}, {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},     {"TensorScatter", tensor_scatter},
  };
}

}  // namespace tg::onnx

#include <algorithm>
#include <utility>

#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/ops.hpp"

namespace tg {

using graph::axis_row;
using graph::Shape;

namespace {

Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.end() - std::min<std::ptrdiff_t>(std::ssize(shape), 2)};
}

void check_factors(const char* op, const Tensor& a, const Tensor& b, std::int64_t b_inner) {
  check_alike(op, a, {b});
  if (a.dtype() == kBool) fail("{}: this is not defined for bool; convert it with to()", op);
  if (a.dim() == 0 || b.dim() == 0 || a.sym_size(-1) != b.sym_size(b_inner)) {
    fail("{}: the shapes {} and {} cannot be multiplied", op, shape_text(a), shape_text(b));
  }
}

}  // namespace

Value build::matmul(const char* op, const Value& a, const Value& b, bool transposed) {
  const Shape batch = broadcast_shapes(op, batch_of(a.shape()), batch_of(b.shape()));
  Shape shape = batch;
  if (a.rank() > 1) shape.push_back(a.shape()[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.shape()[b.rank() - (transposed ? 2 : 1)]);
  const std::size_t inner = shape.size();
  const std::size_t axes = inner + 1;

  AffineMap a_map = broadcast_map(batch_of(a.shape()), batch, axes);
  if (a.rank() > 1) a_map.push_back(axis_row(axes, batch.size()));
  a_map.push_back(axis_row(axes, inner));
  AffineMap b_map = broadcast_map(batch_of(b.shape()), batch, axes);
  b_map.push_back(axis_row(axes, inner));
  if (b.rank() > 1) b_map.insert(b_map.end() - (transposed ? 1 : 0), axis_row(axes, inner - 1));
  return contract(a, std::move(a_map), b, std::move(b_map), std::move(shape), {a.shape().back()});
}

Tensor Tensor::matmul(const Tensor& other) const {
  check_factors("matmul", *this, other, other.dim() > 1 ? -2 : -1);
  const Value a = load(*this);
  return wrap(build::cast(build::matmul("matmul", a, load(other)), dtype()));
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  check_factors("linear", input, weight, -1);
  check_alike("linear", input, {bias});
  if (weight.dim() > 2) {
    fail("linear: the weight must have 1 or 2 dimensions, but is {}", shape_text(weight));
  }
  const Value x = load(input);
  Value y = build::matmul("linear", x, load(weight), true);
  if (bias.defined()) {
    check_broadcasts_to("linear", bias.sym_sizes(), y.shape());
    y = y + build::expand(build::widen(load(bias)), y.shape());
  }
  return wrap(build::cast(y, input.dtype()));
}

}  // namespace tg

#include <algorithm>
#include <utility>

#include "tensor/autocast.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/nn_ops.hpp"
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
  refuse_bool(op, a.dtype());
  if (a.dim() == 0 || b.dim() == 0 || a.sym_size(-1) != b.sym_size(b_inner)) {
    fail("{}: the shapes {} and {} cannot be multiplied", op, shape_text(a), shape_text(b));
  }
}

Tensor multiply(const char* op, const Tensor& left, const Tensor& right) {
  const Tensor a = autocast::lowered(left), b = autocast::lowered(right);
  check_factors(op, a, b, b.dim() > 1 ? -2 : -1);
  const Value x = load(a);
  return wrap(build::cast(build::matmul(op, x, load(b)), a.dtype()));
}

void check_ranks(const char* op, const Tensor& a, int a_rank, const Tensor& b, int b_rank) {
  if (a.dim() != a_rank || b.dim() != b_rank) {
    fail("{}: expected {} and {} dimensions, but the shapes are {} and {}", op, a_rank, b_rank,
         shape_text(a), shape_text(b));
  }
}

Tensor apply_linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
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

Tensor Tensor::matmul(const Tensor& other) const { return multiply("matmul", *this, other); }

Tensor Tensor::mm(const Tensor& mat2) const {
  check_ranks("mm", *this, 2, mat2, 2);
  return multiply("mm", *this, mat2);
}

Tensor Tensor::bmm(const Tensor& mat2) const {
  check_ranks("bmm", *this, 3, mat2, 3);
  check_shape("bmm", "mat2", mat2, {sym_size(0), sym_size(2), mat2.sym_size(2)});
  return multiply("bmm", *this, mat2);
}

Tensor Tensor::mv(const Tensor& vec) const {
  check_ranks("mv", *this, 2, vec, 1);
  return multiply("mv", *this, vec);
}

Tensor Tensor::dot(const Tensor& other) const {
  check_ranks("dot", *this, 1, other, 1);
  return multiply("dot", *this, other);
}

Tensor Tensor::outer(const Tensor& vec2) const {
  check_ranks("outer", *this, 1, vec2, 1);
  return unsqueeze(1) * vec2;
}

Tensor Tensor::addmm(const Tensor& mat1, const Tensor& mat2, const Scalar& beta,
                     const Scalar& alpha) const {
  const char* op = "addmm";
  check_ranks(op, mat1, 2, mat2, 2);
  const Tensor base = autocast::lowered(*this), a = autocast::lowered(mat1),
               b = autocast::lowered(mat2);
  check_factors(op, a, b, 0);
  check_alike(op, a, {base});
  const Value x = load(a);
  const Value product = build::matmul(op, x, load(b));
  check_broadcasts_to(op, sym_sizes(), product.shape());
  const Value factor = build::parameter_like(product, beta);
  // A beta of 0 hides even a NaN.
  const Value kept = build::select(
      factor == 0, 0, factor * build::expand(build::widen(load(base)), product.shape()));
  return wrap(build::cast(kept + build::parameter_like(product, alpha) * product, a.dtype()));
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return apply_linear(autocast::lowered(input), autocast::lowered(weight), autocast::lowered(bias));
}

}  // namespace tg

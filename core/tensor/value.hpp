#pragma once

// The language in which operations and their derivatives are written. Each function builds graph,
// and records it on the tape where a gradient is needed. Only the public operations check
// arguments and promote dtypes. A C++ number here is compiled into the kernel.

#include <cstdint>
#include <memory>
#include <vector>

#include "graph/strided.hpp"
#include "tg/arguments.hpp"

namespace tg::autograd {
struct Entry;
using EntryRef = std::shared_ptr<Entry>;
}  // namespace tg::autograd

namespace tg::build {

using graph::AffineMap;
using graph::Alu;
using graph::Fold;
using graph::Shape;
/// Dimensions, counted from 0. Rising, except in a permutation.
using Dims = std::vector<int>;

/// An array that never changes, with its place on the tape.
struct Value {
  graph::NodeRef node;
  /// Where its gradient goes. Null if it needs none.
  autograd::EntryRef entry;

  bool defined() const { return node != nullptr; }
  DType dtype() const { return node->dtype; }
  Device device() const { return node->device; }
  const Shape& shape() const { return node->shape; }
  int rank() const { return static_cast<int>(node->shape.size()); }
  Value detached() const { return {node, nullptr}; }
};

// The primitives of graph/op.hpp. One that would change nothing returns its source.
Value constant_bits(std::uint64_t bits, DType dtype, Shape shape, Device device);
/// A number that is given when the kernel runs, so that another compiles nothing.
Value parameter(const Scalar& number, DType dtype, Shape shape, Device device);
Value iota(const SymInt& size, DType dtype, Device device);
Value unary(Alu alu, const Value& x);
/// The operands have one shape and dtype.
Value binary(Alu alu, const Value& a, const Value& b);
Value select(const Value& condition, const Value& a, const Value& b);
Value cast(const Value& x, DType dtype);
/// It has no gradient.
Value bitcast(const Value& x, DType dtype);
/// Unlike `reshape`, it takes symbolic sizes at their bounds.
Value regroup(const Value& x, const Shape& shape);
Value view(const Value& x, Shape shape, AffineMap map, std::vector<SymInt> shifts = {});
/// A coordinate out of bounds reads `fill`.
Value padded_view(const Value& x, Shape shape, AffineMap map, std::uint64_t fill = 0);
Value update(const Value& base, const Value& part, AffineMap map, std::vector<SymInt> shifts = {});
Value reduce(Fold fold, const Value& x, const Dims& dims);
/// The maps take the axes of `shape`, then those of `reduced`. The result is `widened`.
Value contract(const Value& a, AffineMap a_map, const Value& b, AffineMap b_map, Shape shape,
               Shape reduced);
Value gather(const Value& x, int dim, const Value& index);
Value scatter(const Value& base, int dim, const Value& index, const Value& part, bool add);
Value copy_to(const Value& x, Device device);

// Constants
Value constant(double number, DType dtype, Shape shape, Device device);
Value constant_like(const Value& like, double number);
inline Value bits_like(const Value& like, std::uint64_t bits) {
  return constant_bits(bits, like.dtype(), like.shape(), like.device());
}
inline Value parameter_like(const Value& like, const Scalar& number) {
  return parameter(number, like.dtype(), like.shape(), like.device());
}
/// A size as a number: a constant, unless it is symbolic.
Value size_like(const Value& like, const SymInt& size);
/// Each element's coordinate along `dim`.
Value coordinate(const Shape& shape, int dim, DType dtype, Device device);

// Shapes
Dims all_dims(int rank);
Dims other_dims(int rank, const Dims& dims);
/// The permutation that undoes `order`.
Dims inverse(const Dims& order);
Shape sizes_at(const Shape& shape, const Dims& dims);
/// The elements that a strided view of `storage` shows, and `storage` with them replaced.
Value read(const Value& storage, const graph::Layout& layout);
Value write(const Value& storage, const graph::Layout& layout, const Value& part);
Value reshape(const Value& x, const Shape& shape);
Value permute(const Value& x, const Dims& order);
Value narrow(const Value& x, int dim, const SymInt& start, const SymInt& length,
             std::int64_t step = 1);
/// With a symbolic size taken at its present value.
Value with_fixed_size(const Value& x, int dim);
Value flip(const Value& x, const Dims& dims);
/// Broadcasts, with the last dimensions aligned. The map may have `axes` beyond those of `to`.
AffineMap broadcast_map(const Shape& from, const Shape& to, std::size_t axes);
Value expand(const Value& x, const Shape& shape);
/// Repeats x along the dimensions `dims` of `shape`, which it lacks: the reverse of `reduce`.
Value spread(const Value& x, const Shape& shape, const Dims& dims);

// Arithmetic
/// The dtype to compute in: float32 for the half types.
constexpr DType widened(DType dtype) {
  return dtype == kFloat16 || dtype == kBFloat16 ? kFloat32 : dtype;
}
constexpr bool is_differentiable(DType dtype) { return dtype >= kFloat16; }
inline Value widen(const Value& x) { return cast(x, widened(x.dtype())); }
inline Value sum(const Value& x, const Dims& dims) { return reduce(Fold::Sum, x, dims); }
Value mean(const Value& x, const Dims& dims);
inline Value abs(const Value& x) { return unary(Alu::Abs, x); }
inline Value exp(const Value& x) { return unary(Alu::Exp, x); }
inline Value log(const Value& x) { return unary(Alu::Log, x); }
inline Value sqrt(const Value& x) { return unary(Alu::Sqrt, x); }
inline Value is_nan(const Value& x) { return binary(Alu::Ne, x, x); }
inline Value operator-(const Value& x) { return unary(Alu::Neg, x); }
inline Value select(const Value& condition, const Value& a, double b) {
  return select(condition, a, constant_like(a, b));
}
inline Value select(const Value& condition, double a, const Value& b) {
  return select(condition, constant_like(b, a), b);
}

#define TG_OPERATOR(symbol, alu)                                                             \
  inline Value operator symbol(const Value& a, const Value& b) { return binary(alu, a, b); } \
  inline Value operator symbol(const Value& a, double b) {                                   \
    return binary(alu, a, constant_like(a, b));                                              \
  }                                                                                          \
  inline Value operator symbol(double a, const Value& b) {                                   \
    return binary(alu, constant_like(b, a), b);                                              \
  }
TG_OPERATOR(+, Alu::Add)
TG_OPERATOR(-, Alu::Sub)
TG_OPERATOR(*, Alu::Mul)
TG_OPERATOR(/, Alu::Div)
TG_OPERATOR(%, Alu::Rem)
TG_OPERATOR(&, Alu::And)
TG_OPERATOR(|, Alu::Or)
TG_OPERATOR(^, Alu::Xor)
TG_OPERATOR(>>, Alu::Shr)
TG_OPERATOR(==, Alu::Eq)
TG_OPERATOR(!=, Alu::Ne)
TG_OPERATOR(<, Alu::Lt)
TG_OPERATOR(<=, Alu::Le)
#undef TG_OPERATOR

// Composites that several operations share
Value sign(const Value& x);
Value sigmoid(const Value& x);
Value log_softmax(const Value& x, const Dims& dims);
/// Max or Min, whose gradient all goes to the first of equals. `position` is where that one is.
Value extreme_at(Fold fold, const Value& x, const Dims& dims, const Value& position);
/// Running sums or products.
Value scan(Fold fold, const Value& x, int dim);
/// The first `count` positions along `dim` of a stable sort.
Value sorted_order(const Value& x, int dim, bool descending, std::int64_t count);
/// How many of the rising last dimension of `sorted` are below each value.
Value count_below(const Value& sorted, const Value& values, bool or_equal);
/// The row-major position of int64 coordinates. It is out of range if one of them is.
Value linear_index(const std::vector<Value>& coordinates, const Shape& sizes);
/// As torch.matmul, but `widened`, and perhaps with the matrices of b transposed. The inner sizes
/// agree. If the batches do not broadcast, the error names `op`.
Value matmul(const char* op, const Value& a, const Value& b, bool transposed = false);
/// Zeroes each element with probability `p`, and scales the rest up to keep the mean.
Value dropout(const Value& x, double p);

}  // namespace tg::build

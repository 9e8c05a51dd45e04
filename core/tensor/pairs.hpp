#pragma once

// Complex numbers. A complex Value stands for a real one with a last dimension of 2, and only that
// reaches a cell or the compiler. PyTorch's gradient of a complex number is the gradient of that
// pair, so an operation that is written on the parts needs no rule.

#include "tensor/value.hpp"

namespace tg::build {

/// The dtype of a complex number's parts. Any other dtype is its own.
constexpr DType part_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == kComplex64 ? kFloat32 : kFloat64;
}
constexpr DType complex_dtype(DType part) { return part == kFloat64 ? kComplex128 : kComplex64; }
inline bool is_complex(const Value& x) { return is_complex(x.dtype()); }

Value as_real(const Value& z);
Value as_complex(const Value& pairs);
/// The node that stores a value.
graph::NodeRef storable(const Value& x);
/// The same elements of the same storage, as floats.
graph::Layout as_real(const graph::Layout& layout);

Value real(const Value& z);
Value imag(const Value& z);
Value complex(const Value& re, const Value& im);
Value conj(const Value& z);
Value magnitude(const Value& z);

/// What the primitives of value.hpp do with complex operands.
namespace pairs {
Value unary(Alu alu, const Value& z);
Value binary(Alu alu, const Value& a, const Value& b);
Value select(const Value& condition, const Value& a, const Value& b);
Value cast(const Value& x, DType dtype);
Value regroup(const Value& z, const Shape& shape);
Value view(const Value& z, const Shape& shape, const AffineMap& map, std::vector<SymInt> shifts);
Value update(const Value& base, const Value& part, const AffineMap& map,
             std::vector<SymInt> shifts);
Value reduce(Fold fold, const Value& z, const Dims& dims);
Value contract(const Value& a, const AffineMap& a_map, const Value& b, const AffineMap& b_map,
               const Shape& shape, const Shape& reduced);
Value gather(const Value& z, int dim, const Value& index);
Value scatter(const Value& base, int dim, const Value& index, const Value& part, bool add);
}  // namespace pairs

}  // namespace tg::build

#pragma once

// Checks of arguments. Each throws an Error that names the operation `op` and the values.

#include <cstdint>
#include <initializer_list>
#include <string>

#include "graph/check.hpp"
#include "tensor/value.hpp"
#include "tg/tensor.hpp"

namespace tg {

inline std::string shape_text(const Tensor& tensor) { return graph::to_string(tensor.sym_sizes()); }
std::string list_text(const IntArrayRef& values);

/// A dimension that may count from the end, as one that counts from the start.
int wrap_dim(const char* op, std::int64_t dim, std::int64_t rank);
/// Sorted, with an empty list standing for all. A tensor of no dimensions accepts 0 and -1.
build::Dims wrap_dims(const char* op, const IntArrayRef& dims, std::int64_t rank);

/// Refuses negative sizes, and those past the limits of a tensor.
graph::Shape checked_shape(const char* op, const SymIntArrayRef& sizes);
graph::Layout checked_layout(const char* op, const IntArrayRef& sizes, const IntArrayRef& strides,
                             std::int64_t offset);
graph::Shape broadcast_shapes(const char* op, const graph::Shape& a, const graph::Shape& b);
void check_broadcasts_to(const char* op, const graph::Shape& from, const graph::Shape& to);
void check_shape(const char* op, const char* name, const Tensor& tensor, const graph::Shape& shape);

void check_floating(const char* op, DType dtype);
/// Floating or complex.
void check_differentiable(const char* op, DType dtype);
void refuse_bool(const char* op, DType dtype);
/// Refuses complex numbers too.
void refuse_floating(const char* op, DType dtype);
void refuse_complex(const char* op, DType dtype);
void check_mask(const char* op, const Tensor& mask);
/// A pair of amounts for each of the last dimensions.
void check_padding(const char* op, const Tensor& self, const IntArrayRef& pad);
/// Refuses a number that `dtype` cannot hold, short of rounding it.
void check_fits(const char* op, const Scalar& number, DType dtype);
void check_same_device(const char* op, const Tensor& a, const Tensor& b);
/// Those of `others` that are defined have the dtype and the device of `first`.
void check_alike(const char* op, const Tensor& first, std::initializer_list<Tensor> others);

/// An argument such as a stride: one number for all `count` dimensions, or one for each.
std::vector<std::int64_t> per_dimension(const char* op, const char* name, const IntArrayRef& values,
                                        int count, std::int64_t least);

}  // namespace tg

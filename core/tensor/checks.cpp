#include "tensor/checks.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/bits.hpp"

namespace tg {

using graph::Shape;

std::string list_text(const IntArrayRef& values) {
  return graph::to_string(Shape(values.begin(), values.end()));
}

int wrap_dim(const char* op, std::int64_t dim, std::int64_t rank) {
  if (rank == 0) fail("{}: a tensor of no dimensions has no dimension {}", op, dim);
  if (dim < -rank || dim >= rank) {
    fail("{}: dimension {} is out of range: expected {} to {}", op, dim, -rank, rank - 1);
  }
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

build::Dims wrap_dims(const char* op, const IntArrayRef& dims, std::int64_t rank) {
  build::Dims wrapped;
  for (const std::int64_t dim : dims) {
    wrapped.push_back(wrap_dim(op, dim, std::max<std::int64_t>(rank, 1)));
  }
  std::ranges::sort(wrapped);
  if (std::ranges::adjacent_find(wrapped) != wrapped.end()) {
    fail("{}: the dimensions {} name one twice", op, list_text(dims));
  }
  return dims.empty() || rank == 0 ? build::all_dims(static_cast<int>(rank)) : wrapped;
}

Shape checked_shape(const char* op, const SymIntArrayRef& sizes) {
  if (std::ranges::any_of(sizes, [](const SymInt& size) { return size < 0; })) {
    fail("{}: the shape {} has a negative size", op, graph::to_string(sizes));
  }
  return graph::row_major(sizes).sizes;
}

graph::Layout checked_layout(const char* op, const IntArrayRef& sizes, const IntArrayRef& strides,
                             std::int64_t offset) {
  graph::Layout layout{checked_shape(op, sizes.vec()), strides, offset};
  bool is_valid = sizes.size() == strides.size() && offset >= 0;
  auto last = static_cast<double>(offset);
  for (std::size_t dim = 0; is_valid && dim < sizes.size(); ++dim) {
    is_valid = strides[dim] >= 0;
    last += static_cast<double>(sizes[dim]) * static_cast<double>(strides[dim]);
  }
  if (!is_valid || last > 0x1p59) {
    fail(
        "{}: the shape {} cannot have the strides {} and the offset {}: there is a stride for each "
        "dimension, nothing is negative, and the span is at most 2^59",
        op, list_text(sizes), list_text(strides), offset);
  }
  return layout;
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const SymInt& x = a[a.size() - back];
    const SymInt& y = b[b.size() - back];
    SymInt& size = shape[shape.size() - back];
    if (graph::is_unit(x) || graph::is_unit(y)) {
      size = graph::is_unit(x) ? y : x;
    } else if (x == y) {
      size = y.is_symbolic() ? x : y;
    } else if (x == 1 || y == 1) {
      size = x == 1 ? y : x;
    } else {
      fail("{}: the shapes {} and {} do not broadcast", op, graph::to_string(a),
           graph::to_string(b));
    }
  }
  return shape;
}

void check_broadcasts_to(const char* op, const Shape& from, const Shape& to) {
  const auto fits = [](const SymInt& a, const SymInt& b) {
    return graph::is_unit(a) || a == b || a == 1;
  };
  if (from.size() > to.size() || !std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) {
    fail("{}: the shape {} does not broadcast to {}", op, graph::to_string(from),
         graph::to_string(to));
  }
}

void check_shape(const char* op, const char* name, const Tensor& tensor, const Shape& shape) {
  if (tensor.defined() && tensor.sym_sizes() != shape) {
    fail("{}: {} has the shape {}, but {} is needed", op, name, shape_text(tensor),
         graph::to_string(shape));
  }
}

void check_floating(const char* op, DType dtype) {
  if (!is_floating_point(dtype)) {
    fail("{}: expected a floating-point dtype, but got {}", op, to_string(dtype));
  }
}

void check_differentiable(const char* op, DType dtype) {
  if (!is_complex(dtype)) check_floating(op, dtype);
}

void refuse_complex(const char* op, DType dtype) {
  if (is_complex(dtype)) fail("{}: this is not defined for {}", op, to_string(dtype));
}

void refuse_bool(const char* op, DType dtype) {
  if (dtype == kBool) fail("{}: this is not defined for bool; convert it with to()", op);
}

void refuse_floating(const char* op, DType dtype) {
  if (build::is_differentiable(dtype)) {
    fail("{}: expected integers or bools, but got {}", op, to_string(dtype));
  }
}

void check_mask(const char* op, const Tensor& mask) {
  if (mask.dtype() != kBool) {
    fail("{}: the condition must be bool, but is {}", op, to_string(mask.dtype()));
  }
}

void check_padding(const char* op, const Tensor& self, const IntArrayRef& pad) {
  if (pad.size() % 2 != 0 || std::ssize(pad) > 2 * self.dim()) {
    fail("{}: {} is not a pair for each of the last dimensions of {}", op, list_text(pad),
         shape_text(self));
  }
}

void check_fits(const char* op, const Scalar& number, DType dtype) {
  if (number.imaginary_part() != 0 && !is_complex(dtype)) {
    fail("{}: a complex value does not fit in {}", op, to_string(dtype));
  }
  if (dtype == kBool || build::is_differentiable(dtype) || number.integer().is_symbolic()) return;
  const auto value = number.to<double>();
  const auto highest = from_bits(highest_bits(dtype), dtype).to<double>();
  // As in PyTorch, a negative integer wraps into an unsigned dtype.
  const bool wraps = !is_signed_integer(dtype) && number.type() != kFloat64;
  const double lowest = wraps ? -highest : from_bits(lowest_bits(dtype), dtype).to<double>();
  if (std::isnan(value) || value < lowest || value > highest) {
    fail("{}: the value {} does not fit in {}", op, value, to_string(dtype));
  }
}

void check_same_device(const char* op, const Tensor& a, const Tensor& b) {
  if (a.device() != b.device()) {
    fail("{}: the tensors are on two devices, {} and {}; move one with to()", op, a.device().str(),
         b.device().str());
  }
}

void check_alike(const char* op, const Tensor& first, std::initializer_list<Tensor> others) {
  for (const Tensor& other : others) {
    if (!other.defined()) continue;
    check_same_device(op, first, other);
    if (other.dtype() != first.dtype()) {
      fail("{}: the tensors have two dtypes, {} and {}; convert one with to()", op,
           to_string(first.dtype()), to_string(other.dtype()));
    }
  }
}

std::vector<std::int64_t> per_dimension(const char* op, const char* name, const IntArrayRef& values,
                                        int count, std::int64_t least) {
  if (values.size() != 1 && std::ssize(values) != count) {
    fail("{}: {} is {}, but needs 1 or {} numbers", op, name, list_text(values), count);
  }
  if (std::ranges::min(values) < least || std::ranges::max(values) > INT32_MAX) {
    fail("{}: {} is {}, but must be from {} to 2^31 - 1", op, name, list_text(values), least);
  }
  return values.size() == 1 ? std::vector(count, values[0]) : values.vec();
}

}  // namespace tg

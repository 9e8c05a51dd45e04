#include "tg/creation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/realize.hpp"
#include "tensor/bits.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pairs.hpp"
#include "tensor/pending.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using graph::Shape;

/// The dtype that a C++ type stands for where none is given.
DType inferred(DType type) {
  if (type == kFloat64) return kFloat32;
  if (type == kComplex128) return kComplex64;
  return type == kInt32 ? kInt64 : type;
}

Shape shape_of(const TensorData& data) {
  if (data.number) return {};
  if (data.dtype) return {std::ssize(data.bytes) / element_size(*data.dtype)};
  Shape shape = data.list.empty() ? Shape() : shape_of(data.list[0]);
  for (const TensorData& item : data.list) {
    if (const Shape other = shape_of(item); other != shape) {
      fail("tensor: the items of one list have the shapes {} and {}", graph::to_string(shape),
           graph::to_string(other));
    }
  }
  shape.insert(shape.begin(), std::ssize(data.list));
  return shape;
}

std::optional<DType> dtype_of_items(const TensorData& data) {
  if (data.dtype) return inferred(*data.dtype);
  std::optional<DType> dtype;
  for (const TensorData& item : data.list) {
    if (const auto own = dtype_of_items(item)) dtype = promote_types(dtype.value_or(*own), *own);
  }
  return dtype;
}

void append(const TensorData& data, DType dtype, std::vector<std::byte>& out) {
  const std::size_t start = out.size();
  if (data.number) {
    check_fits("tensor", *data.number, dtype);
    out.resize(start + element_size(dtype));
    write_element(*data.number, dtype, &out[start]);
  } else if (data.dtype) {
    out.resize(start + data.bytes.size() / element_size(*data.dtype) * element_size(dtype));
    convert(data.bytes, *data.dtype, std::span(out).subspan(start), dtype);
  }
  for (const TensorData& item : data.list) append(item, dtype, out);
}

Tensor upload(std::span<const std::byte> data, DType dtype, Shape shape,
              const TensorOptions& options) {
  if (data.empty()) return zeros(shape, options.dtype(dtype));
  pending::note_upload(std::ssize(data));
  if (is_complex(dtype)) shape.emplace_back(2);
  const Value stored{
      runtime::upload(data, build::part_dtype(dtype), std::move(shape), options.device())};
  return as_leaf(wrap(is_complex(dtype) ? build::as_complex(stored) : stored), options);
}

Tensor filled(const char* op, double number, const SymIntArrayRef& size,
              const TensorOptions& options) {
  return as_leaf(
      wrap(build::constant(number, options.dtype(), checked_shape(op, size), options.device())),
      options);
}

/// `make` is given the dtype and the device.
template <typename Make>
Tensor made_like(const Tensor& self, const TensorOptions& options, const Make& make) {
  const Value value = make(options.dtype_opt().value_or(self.dtype()),
                           options.device_opt().value_or(self.device()));
  return as_leaf(wrap_like(value, {&self}), options);
}

SymInt arange_length(const Scalar& start, const Scalar& end, const Scalar& step, bool is_real) {
  const auto stride = step.to<double>();
  if (stride == 0) fail("arange: the step is 0");
  if (!is_real) {
    const SymInt distance = (end.integer() - start.integer()) * (stride > 0 ? 1 : -1);
    const SymInt spacing = stride > 0 ? step.integer() : -step.integer();
    if (distance >= 0) return (distance - 1) / spacing + 1;
  } else {
    const double length = (end.to<double>() - start.to<double>()) / stride;
    if (length >= 0 && length < 0x1p62) return static_cast<std::int64_t>(std::ceil(length));
  }
  fail("arange: steps of {} do not lead from {} to {}", stride, start.to<double>(),
       end.to<double>());
}

}  // namespace

Tensor tensor(const TensorData& data, const TensorOptions& options) {
  const DType dtype = options.dtype_opt().value_or(dtype_of_items(data).value_or(kFloat32));
  Shape shape = shape_of(data);
  if (!data.number && data.dtype == dtype) return upload(data.bytes, dtype, shape, options);
  std::vector<std::byte> bytes;
  append(data, dtype, bytes);
  return upload(bytes, dtype, std::move(shape), options);
}

Tensor from_bytes(std::span<const std::byte> data, const IntArrayRef& size,
                  const TensorOptions& options) {
  const DType dtype = options.dtype();
  Shape shape = checked_shape("from_bytes", size.vec());
  const std::int64_t needed = graph::element_count(shape).hint() * element_size(dtype);
  if (needed != std::ssize(data)) {
    fail("from_bytes: {} of {} takes {} bytes, but {} were given", list_text(size),
         to_string(dtype), needed, data.size());
  }
  if (dtype != kBool) return upload(data, dtype, std::move(shape), options);
  std::vector<std::byte> zeros_and_ones(data.size());
  convert(data, kUInt8, zeros_and_ones, kBool);
  return upload(zeros_and_ones, dtype, std::move(shape), options);
}

Tensor full(const SymIntArrayRef& size, const Scalar& fill_value, const TensorOptions& options) {
  const DType dtype = options.dtype_opt().value_or(inferred(fill_value.type()));
  check_fits("full", fill_value, dtype);
  return as_leaf(
      wrap(build::parameter(fill_value, dtype, checked_shape("full", size), options.device())),
      options);
}

Tensor zeros(const SymIntArrayRef& size, const TensorOptions& options) {
  return filled("zeros", 0, size, options);
}

Tensor ones(const SymIntArrayRef& size, const TensorOptions& options) {
  return filled("ones", 1, size, options);
}

Tensor full_like(const Tensor& self, const Scalar& fill_value, const TensorOptions& options) {
  return made_like(self, options, [&](DType dtype, Device device) {
    check_fits("full_like", fill_value, dtype);
    return build::parameter(fill_value, dtype, self.sym_sizes(), device);
  });
}

Tensor zeros_like(const Tensor& self, const TensorOptions& options) {
  return made_like(self, options, [&](DType dtype, Device device) {
    return build::constant(0, dtype, self.sym_sizes(), device);
  });
}

Tensor ones_like(const Tensor& self, const TensorOptions& options) {
  return made_like(self, options, [&](DType dtype, Device device) {
    return build::constant(1, dtype, self.sym_sizes(), device);
  });
}

Tensor eye(std::int64_t n, std::int64_t m, const TensorOptions& options) {
  const Shape shape = checked_shape("eye", {n, m});
  const auto position = [&](int dim) {
    return build::coordinate(shape, dim, kInt64, options.device());
  };
  return as_leaf(wrap(build::cast(position(0) == position(1), options.dtype())), options);
}

Tensor linspace(double start, double end, std::int64_t steps, const TensorOptions& options) {
  refuse_bool("linspace", options.dtype());
  const Shape shape = checked_shape("linspace", steps);
  if (!build::is_differentiable(options.dtype())) {
    // Truncation would turn a float32's rounding into a whole step, and a device may lack float64.
    start = std::trunc(start);
    end = std::trunc(end);
    const double step = (end - start) / static_cast<double>(std::max<std::int64_t>(steps - 1, 1));
    std::vector<double> values(steps, start);
    for (std::int64_t i = 1; i < steps; ++i) {
      values[i] = i < steps / 2 ? start + step * static_cast<double>(i)
                                : end - step * static_cast<double>(steps - 1 - i);
    }
    return tensor(values, options);
  }
  const DType real = build::widened(build::part_dtype(options.dtype()));
  const Value position = build::iota(shape[0], kInt64, options.device());
  const Value is_early =
      position < build::size_like(position, std::max<std::int64_t>(steps / 2, 1));
  const Value distance = build::cast(
      build::select(is_early, position, position - build::size_like(position, steps - 1)), real);
  const auto number = [&](double value) { return build::parameter_like(distance, value); };
  const double step = steps > 1 ? (end - start) / static_cast<double>(steps - 1) : 0;
  const Value values =
      build::select(is_early, number(start), number(end)) + distance * number(step);
  return as_leaf(wrap(build::cast(values, options.dtype())), options);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              const TensorOptions& options) {
  for (const Scalar* number : {&start, &end, &step}) refuse_complex("arange", number->type());
  const bool is_real =
      start.type() == kFloat64 || end.type() == kFloat64 || step.type() == kFloat64;
  const DType dtype = options.dtype_opt().value_or(is_real ? kFloat32 : kInt64);
  if (dtype == kBool) fail("arange: this is not defined for bool");
  const Shape shape = checked_shape("arange", arange_length(start, end, step, is_real));
  const DType real = dtype == kFloat64 ? kFloat64 : kFloat32;
  const Value counts = build::iota(shape[0], is_real ? real : kInt64, options.device());
  const Value scaled = counts * build::parameter_like(counts, step);
  return as_leaf(wrap(build::cast(scaled + build::parameter_like(counts, start), dtype)), options);
}

}  // namespace tg

#include "tensor/operands.hpp"

#include <optional>
#include <utility>

#include "tensor/checks.hpp"
#include "tensor/pairs.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

int category(DType dtype) {
  if (dtype == kBool) return 0;
  if (is_complex(dtype)) return 3;
  return is_floating_point(dtype) ? 2 : 1;
}

using MaybeDType = std::optional<DType>;

void promote_into(MaybeDType& all, DType one) { all = all ? promote_types(*all, one) : one; }

MaybeDType unless_outranked(MaybeDType major, MaybeDType minor) {
  // A complex number takes on the precision of the floats that it meets.
  if (major && minor && is_floating_point(*major) && is_complex(*minor)) {
    return build::complex_dtype(*major);
  }
  return !major || (minor && category(*minor) > category(*major)) ? minor : major;
}

DType default_dtype(const Scalar& number) {
  if (number.type() == kFloat64) return kFloat32;
  if (number.type() == kComplex128) return kComplex64;
  return number.type() == kBool ? kBool : kInt64;
}

}  // namespace

DType promote_types(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == kFloat16 && b == kBFloat16) return kFloat32;
  if (a == kFloat64 && b == kComplex64) return kComplex128;
  const bool mixes_signs =
      category(a) == 1 && category(b) == 1 && is_signed_integer(a) != is_signed_integer(b);
  if (!mixes_signs) return b;
  const std::int64_t unsigned_size = element_size(is_signed_integer(a) ? b : a);
  if (element_size(b) > unsigned_size) return b;
  if (unsigned_size == 8) return kFloat64;
  if (unsigned_size == 4) return kInt64;
  return unsigned_size == 2 ? kInt32 : kInt16;
}

bool can_cast(DType from, DType to) { return category(from) <= category(to); }

Tensor map_floats(const Tensor& self, Value (*function)(const Value&)) {
  const DType dtype = floating(self.dtype());
  const Value x = build::cast(load(self), build::widened(dtype));
  return wrap_like(build::cast(function(x), dtype), {&self});
}

Common::Common(const char* op, std::initializer_list<const Operand*> operands,
               const Tensor* condition) {
  MaybeDType arrays, points, numbers;
  if (condition) include(op, *condition);
  for (const Operand* operand : operands) {
    if (const Tensor* tensor = operand->tensor()) {
      include(op, *tensor);
      promote_into(tensor->dim() > 0 ? arrays : points, tensor->dtype());
    } else {
      promote_into(numbers, default_dtype(operand->scalar()));
    }
  }
  if (!first_) fail("{}: at least one operand must be a tensor", op);
  dtype_ = unless_outranked(arrays, unless_outranked(points, numbers)).value_or(kBool);
}

void Common::include(const char* op, const Tensor& tensor) {
  if (!tensor.defined()) fail("{}: an operand is an undefined tensor", op);
  if (!first_) {
    first_ = &tensor;
    return;
  }
  check_same_device(op, *first_, tensor);
  if (graph::is_same(shape(), tensor.sym_sizes())) return;
  shape_ = broadcast_shapes(op, shape(), tensor.sym_sizes());
  is_broadcast_ = true;
}

Value Common::load(const Operand& operand, DType dtype) const {
  if (!operand.tensor())
    return build::parameter(operand.scalar(), dtype, shape(), first_->device());
  Value value = tg::load(*operand.tensor());
  if (value.dtype() != dtype) value = build::cast(value, dtype);
  return is_broadcast_ ? build::expand(value, shape_) : value;
}

}  // namespace tg

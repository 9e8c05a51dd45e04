#pragma once

// Promotion and broadcasting of the operands of elementwise operations.

#include <initializer_list>

#include "tensor/impl.hpp"

namespace tg {

/// What the operands of one operation are brought to.
class Common {
 public:
  /// Checks that they are on one device and broadcast. At least one is a tensor. A `condition`
  /// takes part in all but the choice of dtype.
  Common(const char* op, std::initializer_list<const Operand*> operands,
         const Tensor* condition = nullptr);

  /// PyTorch's: tensors outrank those of no dimensions, and those outrank numbers, except that
  /// a complex number always beats a float, a float an integer, and an integer a bool.
  DType dtype() const { return dtype_; }
  Value load(const Operand& operand, DType dtype) const;
  Value load(const Operand& operand) const { return load(operand, dtype_); }

 private:
  void include(const char* op, const Tensor& tensor);
  const graph::Shape& shape() const { return is_broadcast_ ? shape_ : first_->sym_sizes(); }

  const Tensor* first_ = nullptr;
  /// Only if the operands' shapes differ.
  graph::Shape shape_;
  bool is_broadcast_ = false;
  DType dtype_ = kBool;
};

/// Integers and bools become float32.
inline DType floating(DType dtype) { return build::is_differentiable(dtype) ? dtype : kFloat32; }
/// Integers and bools become int64.
inline DType summed_dtype(DType dtype) { return build::is_differentiable(dtype) ? dtype : kInt64; }

/// A function of floating numbers, which rounds once even in a half type.
Tensor map_floats(const Tensor& self, Value (*function)(const Value&));

/// Defines a free function of the operands `self` and `other`, and the member that calls it.
#define TG_BINARY(name, result)                                             \
  Tensor name(const Operand& self, const Operand& other) { return result; } \
  Tensor Tensor::name(const Operand& other) const { return tg::name(*this, other); }

/// Whether a result may be written to a tensor of dtype `to` with no explicit conversion.
bool can_cast(DType from, DType to);

}  // namespace tg

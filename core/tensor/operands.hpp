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
  /// a float always beats an integer, and an integer a bool.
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
inline DType floating(DType dtype) { return is_floating_point(dtype) ? dtype : kFloat32; }

/// Whether a result may be written to a tensor of dtype `to` with no explicit conversion.
bool can_cast(DType from, DType to);

}  // namespace tg

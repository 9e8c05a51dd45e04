#pragma once

// What operations do with their operands under an AutocastGuard. With none, and for an operand
// that is undefined, float64 or no float, each returns its argument.

#include "tg/tensor.hpp"

namespace tg::autocast {

/// In the guard's dtype: for products, convolutions and attention.
Tensor lowered(const Tensor& operand);
/// In float32: for losses.
Tensor raised(const Tensor& operand);

}  // namespace tg::autocast

#pragma once

#include "tg/tensor.hpp"

namespace tg {

/// A copy of the elements' bits as another dtype of the same size, neither of them bool or complex.
/// It has no gradient.
TG_API Tensor bitcast(const Tensor& self, DType dtype);

}  // namespace tg

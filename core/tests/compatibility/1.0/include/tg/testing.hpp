#pragma once

#include "tg/tensor.hpp"

namespace tg::testing {

/// Throws an Error unless the shapes are equal and |actual - desired| <= atol + rtol * |desired|
/// for each element, as NumPy's function of this name. Dtypes and devices may differ. The message
/// counts the mismatches, and shows the first and the largest.
TG_API void assert_allclose(const Tensor& actual, const Tensor& desired, double rtol = 1e-7,
                            double atol = 0, bool equal_nan = true);

}  // namespace tg::testing

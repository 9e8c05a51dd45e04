#pragma once

#include "checkpoint/weights.hpp"
#include "hub/fail.hpp"
#include "tg/nn_ops.hpp"

namespace tg::models {

/// Over one or two dimensions, padded by half its kernel. Its groups follow from the shapes.
struct Convolution {
  explicit Convolution(const Weights& w, std::int64_t stride = 1)
      : weight(w.tensor("weight")), bias(w.optional("bias")), stride(stride) {
    if (weight.dim() < 3 || weight.numel() == 0) fail("a convolution's weight has no kernel");
  }

  Tensor operator()(const Tensor& x) const {
    return (weight.dim() == 3 ? conv1d : conv2d)(x, weight, bias, stride, weight.size(-1) / 2, 1,
                                                 x.size(1) / weight.size(1));
  }

  Tensor weight, bias;
  std::int64_t stride;
};

}  // namespace tg::models

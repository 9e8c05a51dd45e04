#pragma once

#include "ops/call.hpp"

namespace tg::onnx {

/// How a kernel moves over the spatial axes, as the attributes of convolutions and pools say.
struct Geometry {
  Geometry(const Call& call, Ints kernel_sizes);

  /// Sets the pads that `auto_pad` asks for. The sizes are those of the spatial axes.
  void pad_for(const Call& call, const Shape& sizes);
  std::size_t count() const { return kernel.size(); }
  std::int64_t reach(std::size_t i) const { return (kernel[i] - 1) * dilations[i] + 1; }
  /// The windows of a padded tensor, with an axis of taps added at the end for each spatial one.
  Tensor windows_of(Tensor padded) const;

  Ints kernel, strides, dilations, before, after;
};

inline Shape spatial_sizes(const Tensor& x) {
  return {x.sym_sizes().begin() + 2, x.sym_sizes().end()};
}

}  // namespace tg::onnx

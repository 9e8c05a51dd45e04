#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tg/onnx.hpp"

namespace tg::onnx {

/// Bounds the kernels for inputs whose sizes vary. A size is compiled for exactly while it has its
/// first value. Any other shares the kernels of all those up to the next power of two.
class SizeClasses {
 public:
  /// Gives the inputs symbolic sizes where they should have them, and says whether any has.
  bool generalize(const std::vector<ValueInfo>& declared, std::vector<Tensor>& inputs);

 private:
  std::int64_t first_value(const std::string& dimension, std::int64_t value);

  std::mutex mutex_;
  std::map<std::string, std::int64_t> first_values_;
};

/// A copy of the tensor whose sizes are fixed at their present values.
Tensor with_fixed_sizes(const Tensor& tensor);

}  // namespace tg::onnx

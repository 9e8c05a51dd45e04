#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tg/tensor.hpp"

namespace tg::onnx {

using Ints = std::vector<std::int64_t>;
using Shape = std::vector<SymInt>;

/// The elements of a tensor, on the host. Integers may be symbolic, as sizes are.
struct Known {
  DType dtype = kInt64;
  Ints shape;
  std::vector<Scalar> numbers;
};

/// Whether a tensor is small enough to be shape arithmetic, which is done on the host.
bool fits_host(DType dtype, const Shape& shape);
/// It waits for the tensor.
Known read_known(const Tensor& tensor);

/// What flows along an edge of the graph: a tensor, a sequence of them, or nothing.
struct Value {
  Value() = default;
  Value(Tensor tensor) : stored(std::move(tensor)) {}
  Value(Known numbers) : known(std::make_shared<const Known>(std::move(numbers))) {}
  explicit Value(std::vector<Value> items)
      : sequence(std::make_shared<const std::vector<Value>>(std::move(items))) {}

  bool is_tensor() const { return stored.defined() || known; }
  bool defined() const { return is_tensor() || sequence; }
  // These three refuse what is no tensor.
  DType dtype() const;
  Shape shape() const;
  Tensor tensor(Device device) const;

  /// A tensor has either or both of these.
  Tensor stored;
  std::shared_ptr<const Known> known;
  std::shared_ptr<const std::vector<Value>> sequence;
  /// Of ONNX's 2-bit and 4-bit integers, which are held in bytes; else 0.
  int narrow_bits = 0;
};

}  // namespace tg::onnx

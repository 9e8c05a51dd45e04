#include "value.hpp"

#include <algorithm>

#include "errors.hpp"
#include "tg/creation.hpp"
#include "tg/ops.hpp"

namespace tg::onnx {
namespace {

template <typename T>
std::vector<Scalar> scalars_of(const Tensor& tensor) {
  std::vector<Scalar> numbers;
  for (const T number : tensor.to_vector<T>()) numbers.emplace_back(number);
  return numbers;
}

template <typename T>
Tensor upload_as(const Known& known, const TensorOptions& options) {
  std::vector<T> numbers;
  for (const Scalar& number : known.numbers) numbers.push_back(number.to<T>());
  return tensor(numbers, options).view(known.shape);
}

void require_tensor(const Value& value) {
  if (!value.is_tensor()) {
    refuse("expected a tensor, but got {}", value.sequence ? "a sequence" : "nothing");
  }
}

}  // namespace

bool fits_host(DType dtype, const Shape& shape) {
  // Floats are only scales and bounds, where integers are also tables of positions.
  const std::int64_t most = is_floating_point(dtype) ? 16 : 256;
  std::int64_t count = 1;
  for (const SymInt& size : shape) {
    if (size.is_symbolic() || size.hint() < 0 || size.hint() > most) return false;
    count *= size.hint();
    if (count > most) return false;
  }
  return !is_complex(dtype);
}

Known read_known(const Tensor& tensor) {
  Known known{tensor.dtype(), tensor.sizes()};
  if (tensor.is_floating_point()) {
    known.numbers = scalars_of<double>(tensor);
  } else if (tensor.dtype() == kUInt64) {
    known.numbers = scalars_of<std::uint64_t>(tensor);
  } else {
    known.numbers = scalars_of<std::int64_t>(tensor);
  }
  return known;
}

DType Value::dtype() const {
  require_tensor(*this);
  return known ? known->dtype : stored.dtype();
}

Shape Value::shape() const {
  require_tensor(*this);
  return known ? Shape(known->shape.begin(), known->shape.end()) : stored.sym_sizes();
}

Tensor Value::tensor(Device device) const {
  require_tensor(*this);
  const TensorOptions options = TensorOptions(device).dtype(dtype());
  // One number reaches a kernel as an argument, and needs no buffer.
  if (known && known->numbers.size() == 1) return full(known->shape, known->numbers[0], options);
  if (stored.defined()) return stored;
  if (is_floating_point(dtype())) return upload_as<double>(*known, options);
  const auto is_symbolic = [](const Scalar& number) { return number.integer().is_symbolic(); };
  if (std::ranges::none_of(known->numbers, is_symbolic)) {
    return upload_as<std::int64_t>(*known, options);
  }
  std::vector<Tensor> parts;
  for (const Scalar& number : known->numbers) parts.push_back(full({1}, number, options));
  return cat(parts).view(known->shape);
}

}  // namespace tg::onnx

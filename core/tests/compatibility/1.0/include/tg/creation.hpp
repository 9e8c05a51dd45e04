#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {

/// What `tensor` takes: a number, nested braces of numbers, or a vector, array or span of them.
/// It refers to the caller's memory, so do not keep one.
struct TensorData {
  template <Element T>
  TensorData(T value) : dtype(dtype_of<T>()), number(value) {}
  TensorData(std::initializer_list<TensorData> values) : list(values.begin(), values.size()) {}
  template <typename Range>
    requires Element<typename Range::value_type> && requires(const Range& r) { r.data(); }
  TensorData(const Range& values)
      : dtype(dtype_of<typename Range::value_type>()),
        bytes(std::as_bytes(std::span(values.data(), values.size()))) {}
  TensorData() = default;

  /// Unset for braces.
  std::optional<DType> dtype;
  std::optional<Scalar> number;
  std::span<const std::byte> bytes;
  std::span<const TensorData> list;
};

/// A copy of host data. By default float and double give float32, and int gives int64.
TG_API Tensor tensor(const TensorData& data, const TensorOptions& options = {});
/// A copy of row-major elements that have the options' dtype already. They need no alignment.
TG_API Tensor from_bytes(std::span<const std::byte> data, const IntArrayRef& size,
                         const TensorOptions& options = {});

TG_API Tensor full(const SymIntArrayRef& size, const Scalar& fill_value,
                   const TensorOptions& options = {});
TG_API Tensor zeros(const SymIntArrayRef& size, const TensorOptions& options = {});
TG_API Tensor ones(const SymIntArrayRef& size, const TensorOptions& options = {});
inline Tensor empty(const SymIntArrayRef& size, const TensorOptions& options = {}) {
  return zeros(size, options);
}
TG_API Tensor full_like(const Tensor& self, const Scalar& fill_value,
                        const TensorOptions& options = {});
TG_API Tensor zeros_like(const Tensor& self, const TensorOptions& options = {});
TG_API Tensor ones_like(const Tensor& self, const TensorOptions& options = {});
inline Tensor empty_like(const Tensor& self, const TensorOptions& options = {}) {
  return zeros_like(self, options);
}

TG_API Tensor eye(std::int64_t n, std::int64_t m, const TensorOptions& options = {});
inline Tensor eye(std::int64_t n, const TensorOptions& options = {}) { return eye(n, n, options); }

/// Both ends are exact.
TG_API Tensor linspace(double start, double end, std::int64_t steps,
                       const TensorOptions& options = {});
TG_API Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
                     const TensorOptions& options = {});
inline Tensor arange(const Scalar& start, const Scalar& end, const TensorOptions& options = {}) {
  return arange(start, end, 1, options);
}
inline Tensor arange(const Scalar& end, const TensorOptions& options = {}) {
  return arange(0, end, 1, options);
}

}  // namespace tg

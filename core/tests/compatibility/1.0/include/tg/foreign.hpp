#pragma once

// Memory that tg shares with other code. Such storage is *pinned*: it keeps its address and layout,
// a read sees what others have written, and an operation on it has finished when it returns. Where
// a device cannot use the memory itself, each read copies it in and each write copies it out.

#include <cstdint>
#include <functional>
#include <memory>

#include "tg/tensor.hpp"

namespace tg {

struct ForeignMemory {
  /// DLPack's number for the host.
  static constexpr std::int32_t host = 1;

  /// A DLDeviceType.
  std::int32_t device_type = host;
  std::int32_t device_index = 0;
  /// An address, or the object of the device's API, as in DLPack.
  void* handle = nullptr;
  /// From `handle` to the tensor's first element.
  std::uint64_t byte_offset = 0;
  /// Nobody will change it. It is then not pinned: reads stay lazy, and a write goes to a copy.
  bool immutable = false;
  /// Keeps the memory alive.
  std::shared_ptr<void> owner;
};

/// Strides count elements, and with none the elements are in row-major order.
TG_API Tensor import_memory(const ForeignMemory& memory, const IntArrayRef& sizes,
                            const IntArrayRef& strides = {}, const TensorOptions& options = {});
/// The elements lie at the tensor's `strides()`.
TG_API ForeignMemory export_memory(const Tensor& tensor);

/// Host memory, which has to outlive the tensor and what its gradient needs. `deleter` is called
/// when tg is done with it, but not if this throws.
TG_API Tensor from_blob(void* data, const IntArrayRef& sizes, const IntArrayRef& strides,
                        std::function<void(void*)> deleter, const TensorOptions& options = {});
inline Tensor from_blob(void* data, const IntArrayRef& sizes, std::function<void(void*)> deleter,
                        const TensorOptions& options = {}) {
  return from_blob(data, sizes, {}, std::move(deleter), options);
}
inline Tensor from_blob(void* data, const IntArrayRef& sizes, const IntArrayRef& strides,
                        const TensorOptions& options = {}) {
  return import_memory({.handle = data}, sizes, strides, options);
}
inline Tensor from_blob(void* data, const IntArrayRef& sizes, const TensorOptions& options = {}) {
  return import_memory({.handle = data}, sizes, {}, options);
}

}  // namespace tg

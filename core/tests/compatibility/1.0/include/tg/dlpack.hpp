#pragma once

// Tensors to and from DLPack 1.x, with no copy; foreign.hpp says what sharing means. This header
// needs DLPack's own, so tg.hpp leaves it out.

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tg/foreign.hpp"

#if !defined(DLPACK_MAJOR_VERSION) || DLPACK_MAJOR_VERSION != 1
#error "tg/dlpack.hpp needs DLPack 1.x"
#endif

namespace tg {
namespace detail {

inline DLDataType to_dlpack_dtype(DType dtype) {
  DLDataTypeCode code = is_signed_integer(dtype) ? kDLInt : kDLUInt;
  if (is_floating_point(dtype)) code = dtype == kBFloat16 ? kDLBfloat : kDLFloat;
  if (is_complex(dtype)) code = kDLComplex;
  if (dtype == kBool) code = kDLBool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * element_size(dtype)), 1};
}

inline DType from_dlpack_dtype(DLDataType type) {
  for (int number = 0; number <= static_cast<int>(kComplex128); ++number) {
    const DLDataType ours = to_dlpack_dtype(static_cast<DType>(number));
    if (ours.code == type.code && ours.bits == type.bits && type.lanes == 1) {
      return static_cast<DType>(number);
    }
  }
  throw Error("from_dlpack: tg has no dtype of code " + std::to_string(type.code) + " with " +
              std::to_string(type.lanes) + " lanes of " + std::to_string(type.bits) + " bits");
}

inline Device from_dlpack_device(DLDevice device) {
  const std::string index = ":" + std::to_string(device.device_id);
  switch (device.device_type) {
    case kDLCPU: return default_device();
    case kDLCUDA: return "CUDA" + index;
    case kDLROCM: return "AMD" + index;
    case kDLOpenCL: return "OPENCL" + index;
    case kDLVulkan: return "VULKAN" + index;
    case kDLMetal: return "METAL" + index;
    case kDLOneAPI: return "LEVEL_ZERO" + index;
    case kDLWebGPU: return "WEBGPU" + index;
    default:
      throw Error("from_dlpack: name a device for the device type " +
                  std::to_string(device.device_type));
  }
}

}  // namespace detail

/// The caller owns the result, and calls its deleter once.
inline DLManagedTensorVersioned* to_dlpack(const Tensor& tensor) {
  struct Export {
    ForeignMemory memory;
    std::vector<std::int64_t> sizes, strides;
    DLManagedTensorVersioned managed{.dl_tensor = {.device = {kDLCPU, 0}}};
  };
  auto* shared = new Export{export_memory(tensor), tensor.sizes(), tensor.strides()};
  const ForeignMemory& memory = shared->memory;
  DLManagedTensorVersioned& managed = shared->managed;
  managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed.manager_ctx = shared;
  managed.deleter = [](DLManagedTensorVersioned* self) {
    delete static_cast<Export*>(self->manager_ctx);
  };
  managed.dl_tensor = {memory.handle,
                       {static_cast<DLDeviceType>(memory.device_type), memory.device_index},
                       static_cast<std::int32_t>(tensor.dim()),
                       detail::to_dlpack_dtype(tensor.dtype()),
                       shared->sizes.data(),
                       shared->strides.data(),
                       memory.byte_offset};
  return &managed;
}

/// Takes `managed` over, even if it throws. Host memory goes to the default device unless another
/// is named. Memory that is marked read-only is copied, since its owner may still change it.
inline Tensor from_dlpack(DLManagedTensorVersioned* managed, std::optional<Device> device = {}) {
  if (managed == nullptr) throw Error("from_dlpack: the tensor is null");
  const std::shared_ptr<void> owner(managed, [](DLManagedTensorVersioned* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw Error("from_dlpack: the major version is " + std::to_string(managed->version.major) +
                ", but must be 1");
  }
  const DLTensor& source = managed->dl_tensor;
  if (source.ndim < 0 || source.ndim > 64 || (source.ndim > 0 && source.shape == nullptr)) {
    throw Error("from_dlpack: there is no shape of " + std::to_string(source.ndim) + " dimensions");
  }
  const auto rank = static_cast<std::size_t>(source.ndim);
  const Tensor tensor =
      import_memory({source.device.device_type, source.device.device_id, source.data,
                     source.byte_offset, false, owner},
                    std::span(source.shape, rank),
                    std::span(source.strides, source.strides != nullptr ? rank : 0),
                    TensorOptions(detail::from_dlpack_dtype(source.dtype))
                        .device(device ? *device : detail::from_dlpack_device(source.device)));
  return (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0 ? tensor.clone() : tensor;
}

}  // namespace tg

// The wgpu-native library, opened at run time.
#pragma once

#include <wgpu.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "tg/sdk/driver_library.hpp"

// clang-format off
#define TG_WEBGPU_CALLS(X) \
  X(wgpuAdapterGetInfo) X(wgpuAdapterGetLimits) X(wgpuAdapterHasFeature) \
  X(wgpuAdapterInfoFreeMembers) X(wgpuAdapterRequestDevice) \
  X(wgpuBindGroupLayoutRelease) X(wgpuBindGroupRelease) X(wgpuBufferGetConstMappedRange) \
  X(wgpuBufferGetSize) X(wgpuBufferMapAsync) X(wgpuBufferRelease) X(wgpuCommandBufferRelease) \
  X(wgpuCommandEncoderBeginComputePass) X(wgpuCommandEncoderCopyBufferToBuffer) \
  X(wgpuCommandEncoderFinish) X(wgpuCommandEncoderRelease) X(wgpuCommandEncoderResolveQuerySet) \
  X(wgpuComputePassEncoderDispatchWorkgroups) X(wgpuComputePassEncoderEnd) \
  X(wgpuComputePassEncoderRelease) X(wgpuComputePassEncoderSetBindGroup) \
  X(wgpuComputePassEncoderSetPipeline) X(wgpuComputePipelineRelease) X(wgpuCreateInstance) \
  X(wgpuDeviceCreateBindGroup) X(wgpuDeviceCreateBindGroupLayout) X(wgpuDeviceCreateBuffer) \
  X(wgpuDeviceCreateCommandEncoder) X(wgpuDeviceCreateComputePipeline) \
  X(wgpuDeviceCreatePipelineLayout) X(wgpuDeviceCreateQuerySet) X(wgpuDeviceCreateShaderModule) \
  X(wgpuDeviceGetQueue) X(wgpuDevicePoll) X(wgpuDeviceRelease) X(wgpuInstanceEnumerateAdapters) \
  X(wgpuPipelineLayoutRelease) X(wgpuQuerySetRelease) X(wgpuQueueGetTimestampPeriod) \
  X(wgpuQueueOnSubmittedWorkDone) X(wgpuQueueRelease) X(wgpuQueueSubmit) X(wgpuQueueWriteBuffer) \
  X(wgpuShaderModuleRelease)
// clang-format on

namespace tg::webgpu {

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration
#define TG_DECLARE(name) decltype(&::name) name = nullptr;
  TG_WEBGPU_CALLS(TG_DECLARE)  // NOLINT(readability-identifier-naming): the API's own
#undef TG_DECLARE
  WGPUInstance instance = nullptr;
};

/// Starts the driver on the first call. Throws if it is missing, and in a forked child.
const Driver& gpu();

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const {
    if (!sdk::is_forked_from_driver()) (gpu().*Release)(handle);
  }
};

/// The driver keeps an object alive for as long as submitted work needs it.
template <typename Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;
using Buffer = Owned<WGPUBuffer, &Driver::wgpuBufferRelease>;

inline WGPUStringView to_view(std::string_view text) { return {text.data(), text.size()}; }

inline std::string_view to_text(WGPUStringView view) {
  if (view.data == nullptr) return {};
  return view.length == WGPU_STRLEN ? view.data : std::string_view(view.data, view.length);
}

}  // namespace tg::webgpu

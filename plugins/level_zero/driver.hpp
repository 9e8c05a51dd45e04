// Level Zero's loader, opened at run time.
#pragma once

#include <level_zero/ze_api.h>

#include <string_view>

#include "tg/sdk/driver_library.hpp"

namespace tg::level_zero {

/// Throws a Failure that names the call and the code, unless that is success.
void check(ze_result_t code, std::string_view call);
void check_explaining(ze_result_t code, std::string_view call, const std::string& detail);

// clang-format off
/// All are in version 1.0.
#define TG_ZE_CALLS(X) \
  X(zeInit) X(zeDriverGet) X(zeDriverGetProperties) \
  X(zeDeviceGet) X(zeDeviceGetProperties) X(zeDeviceGetComputeProperties) \
  X(zeDeviceGetModuleProperties) X(zeDeviceGetMemoryProperties) X(zeDeviceGetCacheProperties) \
  X(zeDeviceGetCommandQueueGroupProperties) \
  X(zeContextCreate) X(zeContextDestroy) X(zeMemAllocDevice) X(zeMemAllocHost) X(zeMemFree) \
  X(zeModuleCreate) X(zeModuleDestroy) X(zeModuleGetKernelNames) X(zeModuleGetNativeBinary) \
  X(zeModuleBuildLogGetString) X(zeModuleBuildLogDestroy) \
  X(zeKernelCreate) X(zeKernelDestroy) X(zeKernelGetProperties) X(zeKernelSetGroupSize) \
  X(zeKernelSetArgumentValue) \
  X(zeCommandQueueCreate) X(zeCommandQueueDestroy) X(zeCommandQueueExecuteCommandLists) \
  X(zeCommandQueueSynchronize) X(zeFenceCreate) X(zeFenceDestroy) X(zeFenceHostSynchronize) \
  X(zeCommandListCreate) X(zeCommandListDestroy) X(zeCommandListReset) X(zeCommandListClose) \
  X(zeCommandListAppendBarrier) X(zeCommandListAppendMemoryCopy) \
  X(zeCommandListAppendLaunchKernel) X(zeCommandListAppendWriteGlobalTimestamp)
// clang-format on

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DECLARE(name) sdk::DriverCall<check, decltype(::name)> name{#name};
  TG_ZE_CALLS(TG_DECLARE)  // NOLINT(readability-identifier-naming)
#undef TG_DECLARE
};

/// Throws if there is no loader, or in a child that was forked after it started.
const Driver& ze();

template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Makes a call whose last argument takes a new object.
template <typename Handle>
Owned<Handle> create(const auto& make, const sdk::DriverCall<check, ze_result_t(Handle)>& destroy,
                     auto... arguments) {
  Handle handle = nullptr;
  make(arguments..., &handle);
  return sdk::own(handle, destroy);
}

/// Makes a call whose last two arguments are a count and a list, once for each.
template <typename Item>
std::vector<Item> list_of(const auto& call, const Item& blank, auto... arguments) {
  std::uint32_t count = 0;
  call(arguments..., &count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) call(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

/// A device with a context of its own.
struct Context {
  Context(ze_driver_handle_t driver, ze_device_handle_t device_handle);

  ze_context_handle_t get() const { return owned.get(); }
  /// `is_large` is for more than the device's usual limit.
  std::shared_ptr<void> device_memory(std::uint64_t bytes, bool is_large) const;
  /// The device can reach it too.
  std::shared_ptr<void> host_memory(std::uint64_t bytes) const;

  ze_device_handle_t device;
  Owned<ze_context_handle_t> owned;
};

}  // namespace tg::level_zero

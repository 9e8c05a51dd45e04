#include "driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "tg/sdk/entry.hpp"

namespace tg::cuda {
namespace {

std::atomic<bool> is_forked_child = false;

Driver open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw sdk::Failure(TG_NO_DEVICE, std::string(dlerror()) + "; install NVIDIA's driver");
  const auto find = [&](auto& call) {
    call.unchecked = reinterpret_cast<decltype(call.unchecked)>(dlsym(library, call.name));
    if (call.unchecked != nullptr) return;
    throw sdk::Failure(TG_NO_DEVICE, std::string("libcuda.so.1 lacks ") + call.name +
                                         "; install a driver for CUDA 12.0 or later");
  };
  Driver driver;
#define TG_FIND(name, ...) find(driver.name);
  TG_CUDA_CALLS(TG_FIND)
#undef TG_FIND
  pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  return driver;
}

tg_status status_of(Result code) {
  switch (code) {
    case api::out_of_memory: return TG_OUT_OF_MEMORY;
    case api::out_of_resources: return TG_TOO_FEW_RESOURCES;
    case api::deinitialized:
    case api::device_unavailable:
    case api::ecc_uncorrectable:
    case api::illegal_address:
    case api::launch_timeout:
    case api::context_destroyed:
    case api::failed_assertion:
    case api::unknown_error: return TG_DEVICE_LOST;
    default:
      return code >= api::first_kernel_fault && code <= api::last_kernel_fault ? TG_DEVICE_LOST
                                                                               : TG_ERROR;
  }
}

Result leave_context(Handle context) { return cu().cuCtxPopCurrent_v2.unchecked(&context); }

}  // namespace

const Driver& cu() {
  if (is_forked_child) {
    throw sdk::Failure(
        TG_DEVICE_LOST,
        "CUDA was started before this process was forked; fork first, or start a new program");
  }
  static const Driver driver = open_driver();
  return driver;
}

void check(Result code, const char* call, const std::string& detail) {
  if (code == api::success) return;
  const char* name = nullptr;
  const bool is_named = cu().cuGetErrorName.unchecked(code, &name) == api::success;
  throw sdk::Failure(status_of(code), std::string(call) + " failed with " +
                                          (is_named ? name : "error " + std::to_string(code)) +
                                          (detail.empty() ? "" : ": " + detail));
}

Context::Context(int device) : driver_(cu()), device_(device) {
  driver_.cuDevicePrimaryCtxRetain(&handle_, device);
}

Context::~Context() {
  if (!is_forked_child) driver_.cuDevicePrimaryCtxRelease_v2.unchecked(device_);
}

Owned Context::enter() const {
  cu().cuCtxPushCurrent_v2(handle_);
  return Owned(handle_, {leave_context});
}

Owned Context::try_enter() const noexcept {
  if (is_forked_child || driver_.cuCtxPushCurrent_v2.unchecked(handle_) != api::success) return {};
  return Owned(handle_, {leave_context});
}

}  // namespace tg::cuda

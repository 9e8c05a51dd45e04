#include "driver.hpp"

#include "tg/sdk/entry.hpp"

namespace tg::cuda {
namespace {

Driver open_driver() {
  const sdk::DriverLibrary library("libcuda.so.1",
                                   "install NVIDIA's driver, for CUDA 12.0 or later");
  Driver driver;
#define TG_FIND(name, ...) library.find(driver.name);
  TG_CUDA_CALLS(TG_FIND)
#undef TG_FIND
  return driver;
}

tg_status status_of(Result code) {
  switch (code) {
    case api::out_of_memory: return TG_OUT_OF_MEMORY;
    case api::out_of_resources: return TG_TOO_FEW_RESOURCES;
    case api::deinitialized:
    case api::device_unavailable:
    case api::ecc_uncorrectable:
    case api::contained_fault:
    case api::illegal_address:
    case api::launch_timeout:
    case api::context_destroyed:
    case api::failed_assertion:
    case api::tensor_memory_leak:
    case api::client_terminated:
    case api::external_device_fault:
    case api::unknown_error: return TG_DEVICE_LOST;
    default:
      return code >= api::first_kernel_fault && code <= api::last_kernel_fault ? TG_DEVICE_LOST
                                                                               : TG_ERROR;
  }
}

}  // namespace

const Driver& cu() {
  sdk::require_no_fork("CUDA");
  static const Driver driver = open_driver();
  return driver;
}

void check(Result code, const char* call) {
  if (code != api::success) check_explaining(code, call, "");
}

void check_explaining(Result code, const char* call, const std::string& detail) {
  if (code == api::success) return;
  const char* name = nullptr;
  const bool is_named = cu().cuGetErrorName.unchecked(code, &name) == api::success;
  throw sdk::Failure(status_of(code), std::string(call) + " failed with " +
                                          (is_named ? name : "error " + std::to_string(code)) +
                                          (detail.empty() ? "" : ": " + detail));
}

void LeaveContext::operator()(Handle context) const { cu().cuCtxPopCurrent_v2.unchecked(&context); }

Context::Context(int device) : driver_(cu()), device_(device) {
  driver_.cuDevicePrimaryCtxRetain(&handle_, device);
}

Context::~Context() {
  if (!sdk::is_forked_from_driver()) driver_.cuDevicePrimaryCtxRelease_v2.unchecked(device_);
}

Entered Context::enter() const {
  cu().cuCtxPushCurrent_v2(handle_);
  return Entered(handle_);
}

Entered Context::try_enter() const noexcept {
  if (sdk::is_forked_from_driver() ||
      driver_.cuCtxPushCurrent_v2.unchecked(handle_) != api::success)
    return {};
  return Entered(handle_);
}

}  // namespace tg::cuda

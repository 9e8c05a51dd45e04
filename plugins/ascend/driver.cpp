#include "driver.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tg/sdk/entry.hpp"

namespace tg::ascend {
namespace {

constexpr const char* cann_remedy = "install CANN 8.5 or later, and source its set_env.sh";

#define TG_FIND(call, ...) library.find(calls.call);
Driver open_driver() {
  const sdk::DriverLibrary library("libascendcl.so", cann_remedy);
  Driver calls;
  TG_ASCEND_CALLS(TG_FIND)
  library.find(calls.aclrtGetSocName, "aclrtGetSocName");
  library.find(calls.aclGetRecentErrMsg, "aclGetRecentErrMsg");
  return calls;
}

RuntimeCompiler open_compiler() {
  const sdk::DriverLibrary library("libacl_rtc.so", cann_remedy);
  RuntimeCompiler calls;
  TG_ASCEND_COMPILER_CALLS(TG_FIND)
  return calls;
}
#undef TG_FIND

}  // namespace

const Driver& acl() {
  sdk::require_no_fork("AscendCL");
  static const Driver driver = open_driver();
  return driver;
}

const RuntimeCompiler& aclrtc() {
  static const RuntimeCompiler compiler = open_compiler();
  return compiler;
}

void check(Result code, const char* call) {
  if (code == api::success) return;
  const bool is_lost = std::ranges::count(api::device_faults, code) > 0;
  const bool is_full = std::ranges::count(api::lacks_of_memory, code) > 0;
  const char* message = acl().aclGetRecentErrMsg();
  throw sdk::Failure(
      is_lost   ? TG_DEVICE_LOST
      : is_full ? TG_OUT_OF_MEMORY
                : TG_ERROR,
      fmt::format("{} failed with error {}{}{}", call, code, message != nullptr ? ": " : "",
                  message != nullptr ? message : ""));
}

Current::Current(Handle context) : driver_(acl()) {
  if (driver_.aclrtGetCurrentContext.unchecked(&previous_) != api::success) previous_ = nullptr;
  if (context == nullptr) return;
  if (context == previous_) {
    previous_ = nullptr;
  } else {
    driver_.aclrtSetCurrentContext(context);
  }
}

Current::~Current() {
  if (previous_ != nullptr) driver_.aclrtSetCurrentContext.unchecked(previous_);
}

namespace {

/// If the context cannot be entered, it is gone with all that it held.
void release(Handle context, Handle object, Result (*destroy)(Handle)) noexcept try {
  const Current current(context);
  destroy(object);
} catch (...) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace

Owned new_context(int device) {
  const Current restored(nullptr);
  Handle context = nullptr;
  acl().aclrtCreateContext(&context, device);
  return {context, [destroy = acl().aclrtDestroyContext.unchecked](Handle dead) {
            release(dead, dead, destroy);
          }};
}

Owned own(const Owned& context, Handle object, const Call<Handle>& destroy) {
  return {object,
          [context, call = destroy.unchecked](Handle dead) { release(context.get(), dead, call); }};
}

}  // namespace tg::ascend

// AscendCL and aclrtc, opened at run time so that the plugin loads without them.
#pragma once

#include <memory>

#include "api.hpp"
#include "tg/sdk/driver_library.hpp"

namespace tg::ascend {

using api::Handle;
using api::Result;

/// Throws a Failure with the call, the code and the driver's message, unless that is success.
void check(Result code, const char* call);

template <typename... Args>
using Call = sdk::DriverCall<check, Result(Args...)>;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define TG_DECLARE(name, ...) Call<__VA_ARGS__> name{#name};
struct Driver {
  TG_ASCEND_CALLS(TG_DECLARE)
  const char* (*aclrtGetSocName)() = nullptr;
  const char* (*aclGetRecentErrMsg)() = nullptr;
};
struct RuntimeCompiler {
  TG_ASCEND_COMPILER_CALLS(TG_DECLARE)
};
#undef TG_DECLARE
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

/// Both throw if the library is missing; `acl` also in a child that was forked after it started.
const Driver& acl();
const RuntimeCompiler& aclrtc();

/// The thread's context while it lives. The application's own, if there was one, then comes back.
class Current {
 public:
  /// With null, it only restores.
  explicit Current(Handle context);
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

 private:
  const Driver& driver_;
  Handle previous_ = nullptr;
};

/// Something of the driver's, which keeps the context that it belongs to.
using Owned = std::shared_ptr<void>;

Owned new_context(int device);
Owned own(const Owned& context, Handle object, const Call<Handle>& destroy);

}  // namespace tg::ascend

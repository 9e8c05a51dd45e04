// NVIDIA's driver, opened at run time so that the plugin loads without it.
#pragma once

#include <memory>
#include <string>

#include "api.hpp"
#include "tg/sdk/driver_library.hpp"

namespace tg::cuda {

/// Throws a Failure that names the call and the code, unless that is success.
void check(Result code, const char* call);
void check_explaining(Result code, const char* call, const std::string& detail);

template <typename... Args>
using Call = sdk::DriverCall<check, Result(Args...)>;

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DECLARE(name, ...) Call<__VA_ARGS__> name{#name};
  TG_CUDA_CALLS(TG_DECLARE)  // NOLINT(readability-identifier-naming)
#undef TG_DECLARE
};

/// Throws if there is no driver, or in a child that was forked after the driver started.
const Driver& cu();

using Owned = std::shared_ptr<Opaque>;

struct LeaveContext {
  void operator()(Handle context) const;
};
using Entered = std::unique_ptr<Opaque, LeaveContext>;

/// A device's primary context, which other libraries of the process share.
class Context {
 public:
  explicit Context(int device);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Handle get() const { return handle_; }
  /// Makes it this thread's context while the result lives. The application's own then comes back.
  [[nodiscard]] Entered enter() const;
  /// Likewise, for releasing things, which cannot fail. The result is null if it was not entered.
  [[nodiscard]] Entered try_enter() const noexcept;

 private:
  const Driver& driver_;
  int device_;
  Handle handle_ = nullptr;
};

}  // namespace tg::cuda

// NVIDIA's driver, opened at run time so that the plugin loads without it.
#pragma once

#include <memory>
#include <string>

#include "api.hpp"

namespace tg::cuda {

/// Throws a Failure that names the call and the code, unless that is success.
void check(Result code, const char* call, const std::string& detail = "");

template <typename... Args>
struct Call {
  const char* name;
  Result (*unchecked)(Args...) = nullptr;

  void operator()(Args... args) const { check(unchecked(args...), name); }
};

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DECLARE(name, ...) Call<__VA_ARGS__> name{#name};
  TG_CUDA_CALLS(TG_DECLARE)  // NOLINT(readability-identifier-naming)
#undef TG_DECLARE
};

/// Throws if there is no driver, or in a child that was forked after the driver started.
const Driver& cu();

struct Release {
  Result (*call)(Handle) = nullptr;
  void operator()(Handle handle) const { call(handle); }
};
using Owned = std::unique_ptr<Opaque, Release>;

/// Makes a call whose first argument takes a new object.
template <typename Create, typename... Args>
Owned create(const Create& make, const Call<Handle>& destroy, Args... args) {
  Handle handle = nullptr;
  make(&handle, args...);
  return Owned(handle, {destroy.unchecked});
}

/// A device's primary context, which other libraries of the process share.
class Context {
 public:
  explicit Context(int device);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Handle get() const { return handle_; }
  /// Makes it this thread's context while the result lives. The application's own then comes back.
  [[nodiscard]] Owned enter() const;
  /// Likewise, for releasing things, which cannot fail. The result is null if it was not entered.
  [[nodiscard]] Owned try_enter() const noexcept;

 private:
  const Driver& driver_;
  int device_;
  Handle handle_ = nullptr;
};

}  // namespace tg::cuda

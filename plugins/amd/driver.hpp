// HIP's runtime, of ROCm 5, 6 or 7.
#pragma once

#include <bit>

#include "api.hpp"
#include "tg/sdk/driver_library.hpp"

namespace tg::amd {

/// Throws a Failure that names the call and the code, unless that is success.
void check(Result code, std::string_view call);

template <typename... Args>
using Call = sdk::DriverCall<check, Result(Args...)>;

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DECLARE(name, ...) Call<__VA_ARGS__> name{#name};
  TG_HIP_CALLS(TG_DECLARE)  // NOLINT(readability-identifier-naming)
#undef TG_DECLARE
  sdk::DriverCall<check, const char*(Result)> error_name{"hipGetErrorName"};
  /// One of these two is found.
  Call<Properties5*, int> properties5{"hipGetDeviceProperties"};
  Call<Properties6*, int> properties6{"hipGetDevicePropertiesR0600"};
};

/// Throws if there is no runtime, or in a child that was forked after it started.
const Driver& hip();

/// Whether the call succeeded. HIP keeps a failure as the thread's last error, where another
/// library would take it for its own, so that is cleared.
bool succeeded(Result code);

using Owned = std::shared_ptr<Opaque>;

inline void* pointer(std::uint64_t address) { return std::bit_cast<void*>(address); }

/// Makes a device this thread's while it lives. The application's own then comes back.
class CurrentDevice {
 public:
  explicit CurrentDevice(int ordinal);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  const Driver& driver_;
  int ordinal_;
  int before_ = 0;
};

}  // namespace tg::amd

#include "driver.hpp"

#include "tg/sdk/entry.hpp"

namespace tg::amd {
namespace {

Driver open_driver() {
  // AMD's installer does not always put its folder on the loader's path.
  const sdk::DriverLibrary library(
      {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"},
      "install HIP's runtime, of ROCm 5.2 or later");
  Driver driver;
#define TG_FIND(name, ...) library.find(driver.name);
  TG_HIP_CALLS(TG_FIND)
#undef TG_FIND
  library.find(driver.error_name);
  if (library.has(driver.properties6.name)) {
    library.find(driver.properties6);
  } else {
    library.find(driver.properties5);
  }
  return driver;
}

tg_status status_of(Result code) {
  switch (code) {
    case api::out_of_memory: return TG_OUT_OF_MEMORY;
    case api::out_of_resources: return TG_TOO_FEW_RESOURCES;
    case api::deinitialized:
    case api::prior_launch_failure:
    case api::ecc_uncorrectable:
    case api::illegal_address:
    case api::launch_timeout:
    case api::context_destroyed:
    case api::failed_assertion:
    case api::launch_failure: return TG_DEVICE_LOST;
    default: return TG_ERROR;
  }
}

}  // namespace

const Driver& hip() {
  sdk::require_no_fork("HIP");
  static const Driver driver = open_driver();
  return driver;
}

bool succeeded(Result code) {
  if (code != api::success) hip().hipGetLastError.unchecked();
  return code == api::success;
}

void check(Result code, std::string_view call) {
  if (succeeded(code)) return;
  const char* name = hip().error_name.unchecked(code);
  throw sdk::Failure(status_of(code), std::string(call) + " failed with " +
                                          (name != nullptr ? name : std::to_string(code)));
}

CurrentDevice::CurrentDevice(int ordinal) : driver_(hip()), ordinal_(ordinal) {
  driver_.hipGetDevice(&before_);
  if (before_ != ordinal_) driver_.hipSetDevice(ordinal_);
}

CurrentDevice::~CurrentDevice() {
  if (before_ != ordinal_) driver_.hipSetDevice.unchecked(before_);
}

}  // namespace tg::amd

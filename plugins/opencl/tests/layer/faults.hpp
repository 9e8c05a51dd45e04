// An OpenCL layer, above the installed driver, that fails on request.
#pragma once

#include <cstddef>

namespace tg::test {

struct OpenClFaults {
  /// Each command ends with an error.
  bool commands_fail = false;
  /// A cl_device_info that the driver does not know.
  unsigned refused_question = 0;
  /// Of any kernel's group. Zero for no limit.
  std::size_t most_threads = 0;
  /// Of the groups that were dispatched.
  std::size_t largest_group = 0;
};

[[gnu::visibility("default")]] OpenClFaults& opencl_faults();

}  // namespace tg::test

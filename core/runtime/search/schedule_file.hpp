// The results of searches, as a text file that can be shipped. docs/runtime.md gives the format.
#pragma once

#include <map>
#include <string>

#include "lower/tuning.hpp"

namespace tg::runtime {

struct StoredSchedule {
  /// For people only.
  std::string kernel;
  lower::Tuning tuning{};
};
/// By a digest, in hexadecimal, of the Target and of the kernel's default schedule.
using Schedules = std::map<std::string, StoredSchedule>;

/// A file that is not there has none. Throws an Error that names the line at fault.
Schedules read_schedules(const std::string& path);
void write_schedules(const Schedules& schedules, const std::string& path);

}  // namespace tg::runtime

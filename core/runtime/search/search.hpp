// Where a kernel's tuning comes from: the file of schedules, or else a search.
#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "runtime/driver.hpp"

namespace tg::runtime {

class OpenDevice;

/// As lower::Options::tune. It is empty where the settings ask for neither a file nor a search.
using Tuner = std::function<lower::Tuning(const lower::Trial&)>;

Tuner stored_tunings(const Compiler& compiler);
/// The result refers to its arguments, and is called while `lock`, the device's, is let go.
Tuner searched_tunings(OpenDevice& device, std::span<const std::uint64_t> parameters,
                       std::unique_lock<std::mutex>& lock);

}  // namespace tg::runtime

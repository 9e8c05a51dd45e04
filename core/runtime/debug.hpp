// What DEBUG prints.
#pragma once

#include <cstdint>
#include <string_view>

#include "lower/plan.hpp"
#include "runtime/driver.hpp"

namespace tg::runtime {

void log_device(const Driver& driver);

void log_new_kernel(const lower::Step& step, const Compiled& compiled, bool from_disk,
                    double seconds);

/// One timed run of a kernel.
struct Launch {
  std::string_view name;
  std::int64_t flops = 0;
  std::int64_t bytes = 0;
  double seconds = 0;
};

/// `number` counts the device's launches.
void log_launch(const Driver& driver, std::int64_t number, const Launch& launch);

/// Closes the lines of a plan's `count` launches with their sum.
void log_plan_total(const Driver& driver, std::size_t count, const Launch& total);

}  // namespace tg::runtime

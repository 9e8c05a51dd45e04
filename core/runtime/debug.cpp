#include "runtime/debug.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/settings.hpp"

namespace tg::runtime {
namespace {

void log_section(Level level, const lower::Step& step, std::string_view title,
                 std::string_view text) {
  if (text.empty() || !logs(level)) return;
  log(level, fmt::format("--- {}: {}\n{}", step.kernel.name, title, text));
}

void log_rates(const Driver& driver, std::string_view number, const Launch& launch) {
  const double nanoseconds = std::max(launch.seconds * 1e9, 1.0);
  log(Level::Launches, fmt::format("{} {:>6}  {:<48} {:>11.1f} us {:>8.1f} GFLOP/s {:>7.1f} GB/s",
                                   driver.name(), number, launch.name, launch.seconds * 1e6,
                                   static_cast<double>(launch.flops) / nanoseconds,
                                   static_cast<double>(launch.bytes) / nanoseconds));
}

}  // namespace

void log_device(const Driver& driver) {
  const loader::Plugin& plugin = driver.plugin();
  log(Level::Devices, fmt::format("opened {}: {}, {} MiB, plugin {} {} from {}", driver.name(),
                                  driver.info().description, driver.info().memory_bytes >> 20,
                                  plugin.name, plugin.version, plugin.origin));
}

void log_new_kernel(const lower::Step& step, const Compiled& compiled, bool from_disk,
                    double seconds) {
  if (!logs(Level::Schedule)) return;
  const bool claimed = step.kernel.form == TG_KERNEL_STRUCTURED;
  const std::uint32_t* grid = claimed ? compiled.claim.grid : step.grid.data();
  log(Level::Schedule, fmt::format("--- {}: {} in {:.1f} ms, grid {}x{}x{}\n{}", step.kernel.name,
                                   from_disk ? "read from the disk" : "compiled", seconds * 1e3,
                                   grid[0], grid[1], grid[2], step.schedule));
  log_section(Level::Structured, step, "structured kernel", step.structured_text);
  log_section(Level::Ir, step, "scheduled IR", step.scheduled_text);
  if (logs(Level::Ir)) log_section(Level::Ir, step, "legal IR", ir::to_text(step.kernel));
  log_section(Level::Source, step, "source", compiled.source);
  log_section(Level::Assembly, step, "assembly", compiled.assembly);
}

void log_launch(const Driver& driver, std::int64_t number, const Launch& launch) {
  log_rates(driver, std::to_string(number), launch);
}

void log_plan_total(const Driver& driver, std::size_t count, const Launch& total) {
  const std::string name = fmt::format("the {} kernels above", count);
  log_rates(driver, "sum", {name, total.flops, total.bytes, total.seconds});
}

}  // namespace tg::runtime

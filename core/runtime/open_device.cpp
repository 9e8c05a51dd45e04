#include "runtime/open_device.hpp"

#include "graph/check.hpp"
#include "runtime/checks/validation.hpp"
#include "runtime/fork.hpp"
#include "runtime/settings.hpp"
#include "runtime/unlocked.hpp"

namespace tg::runtime {

OpenDevice::OpenDevice(const loader::Candidate& candidate, std::uint32_t threads)
    : owned_driver_(settings::validate() ? open_validated(candidate, threads)
                                         : std::make_unique<Driver>(candidate, threads)),
      driver(*owned_driver_),
      pool(driver),
      io(driver),
      programs(driver, counts) {}

std::unique_lock<std::mutex> OpenDevice::lock() {
  refuse_if_forked();
  std::unique_lock lock(mutex_);
  if (!driver.is_open()) fail("{} was closed by tg::shutdown, with its tensors", driver.name());
  return lock;
}

void OpenDevice::finish(std::unique_lock<std::mutex>& lock) {
  const tg_ticket ticket = driver.last_ticket();
  {
    const Unlocked unlocked(lock);
    driver.wait(ticket);
  }
  io.collect();
}

void OpenDevice::close() {
  auto held = lock();
  try {
    if (driver.works()) finish(held);
  } catch (const Error& error) {
    log(Level::Warning, error.what());  // A lost device can still be closed.
  }
  plans.clear();
  programs.close();
  pool.close();
  driver.close();
  io.close();
  snapshot = {};
  if (reference) reference->close();
}

}  // namespace tg::runtime

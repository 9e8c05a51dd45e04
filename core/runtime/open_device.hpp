#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "runtime/driver.hpp"
#include "runtime/host_io.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/pool.hpp"
#include "runtime/programs.hpp"
#include "runtime/snapshot.hpp"
#include "tg/runtime.hpp"

namespace tg::runtime {

/// All that the runtime has for one device. It is never destroyed, so handles and buffers may
/// outlive `shutdown`.
///
/// One lock guards these members, the plugin's calls, and the runtime's fields in the device's
/// nodes. It is let go to plan, to compile and to wait for a read. No thread holds two devices',
/// but for a reference's.
class OpenDevice {
  std::unique_ptr<Driver> owned_driver_;

 public:
  /// With the validation layer, if the settings ask for it.
  OpenDevice(const loader::Candidate& candidate, std::uint32_t threads);

  /// Throws if the device is closed, or belongs to a parent process.
  std::unique_lock<std::mutex> lock();
  /// Waits for what was submitted so far, and lets go of `lock` meanwhile.
  void finish(std::unique_lock<std::mutex>& lock);
  void close();

  Driver& driver;
  /// The pool keeps the fields about memory.
  Statistics counts;
  BufferPool pool;
  HostIo io;
  ProgramCache programs;
  PlanCache plans;
  Snapshot snapshot;
  /// For TG_COMPARE: a device of its own, which is used only under this one's lock.
  std::unique_ptr<OpenDevice> reference;

 private:
  std::mutex mutex_;
};

/// The compiler for a DEV string, or for the default device if that is empty. With an ARCH, most
/// plugins need no hardware for it.
Compiler compiler_for(std::string_view dev);

/// The default device, or null if none has been needed yet.
const OpenDevice* chosen_default();

}  // namespace tg::runtime

#pragma once

#include <mutex>

namespace tg::runtime {

/// Called before the first driver starts. From then on, a child of this process is `forked`.
void watch_for_fork();

/// Whether the devices belong to a parent process. Their threads are gone, and their locks may be
/// held for ever, so ask this before taking one.
bool forked();

/// Throws an Error if `forked`.
void refuse_if_forked();

/// Locking it throws if `forked`.
class ForkAwareMutex : std::mutex {
 public:
  void lock() {
    refuse_if_forked();
    std::mutex::lock();
  }
  using std::mutex::unlock;
};

}  // namespace tg::runtime

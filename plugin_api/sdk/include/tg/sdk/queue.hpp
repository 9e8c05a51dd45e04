// For a device whose driver runs batches of commands in order, while the host goes on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "tg/plugin.h"

namespace tg::sdk {

/// A newer core's commands are longer.
inline const tg_command& nth_command(const tg_command* commands, std::uint32_t position) {
  return *reinterpret_cast<const tg_command*>(reinterpret_cast<const std::byte*>(commands) +
                                              std::size_t{position} * commands->size);
}

/// Throws if the binding reaches outside a buffer of that size.
void require_inside(const tg_binding& binding, std::uint64_t buffer_bytes);

/// Work that a driver has been given. Both calls throw if it has failed, and any thread makes them.
class PendingBatch {
 public:
  virtual ~PendingBatch() = default;
  virtual bool is_complete() = 0;
  virtual void await() = 0;
};

/// Numbers a queue's batches, and keeps each until it is complete.
class Tickets {
 public:
  tg_ticket add(std::shared_ptr<PendingBatch> batch);
  /// Whether the ticket completed in time. It polls unless the time has no limit.
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);

 private:
  /// The caller holds the lock.
  void forget_complete();

  std::mutex mutex_;
  tg_ticket completed_ = 0;
  std::deque<std::shared_ptr<PendingBatch>> pending_;
};

}  // namespace tg::sdk

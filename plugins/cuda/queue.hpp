// A stream whose batches have tickets. The caller has entered the context.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <mutex>

#include "commands.hpp"

namespace tg::cuda {

class Queue {
 public:
  Queue();

  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  /// What `enqueue` adds to the stream is a batch.
  tg_ticket run(const std::function<void(Handle stream)>& enqueue);
  /// Whether the ticket completed in time. It may run beside the other calls.
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);
  std::uint64_t elapsed_nanoseconds() const;

 private:
  using Event = std::shared_ptr<Opaque>;

  /// A copy to or from the staging memory, which the driver's thread makes in the stream's order.
  struct HostCopy {
    void* to;
    const void* from;
    std::size_t bytes;
  };

  struct Batch {
    Event end;
    std::list<HostCopy> copies;
  };

  tg_ticket run_batch(bool timed, const std::function<void(Batch&)>& fill);
  Event record(bool timed) const;
  void enqueue(const tg_command& command, Batch& batch);
  void transfer(const tg_command& command, Batch& batch);
  /// Forgets the batches that are complete. The caller holds the lock.
  void retire();

  Owned stream_;
  /// Pinned memory. With any other, the driver's transfers would wait for the stream.
  std::unique_ptr<void, Result (*)(void*)> staging_;
  /// The start and end of the latest timed batch.
  std::array<Event, 2> timed_;

  std::mutex mutex_;
  tg_ticket completed_ = 0;
  std::deque<Batch> pending_;
};

}  // namespace tg::cuda

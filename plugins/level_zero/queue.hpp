// A command queue whose batches have tickets.
#pragma once

#include <span>

#include "list.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::level_zero {

class Queue {
 public:
  Queue(const Context& context, std::uint32_t group);

  List new_list() const { return {context_, group_}; }

  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  /// Runs lists that are closed, and are not running.
  tg_ticket run(std::span<List* const> lists);
  /// Whether the ticket completed in time. It may run beside the other calls.
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns) {
    return tickets_.wait(ticket, timeout_ns);
  }
  /// The device's clock at the start and the end of the latest timed batch.
  std::span<std::uint64_t, 2> timestamps() const {
    return std::span<std::uint64_t, 2>(static_cast<std::uint64_t*>(timestamps_.get()), 2);
  }

 private:
  class Batch;
  /// From the staging memory to the caller's, once the device has written it.
  struct Delivery {
    std::byte* to;
    const std::byte* from;
    std::size_t bytes;
  };

  List& idle_list();
  /// Hands it the deliveries so far. After a failure, nothing is running.
  std::shared_ptr<Batch> execute(std::span<List* const> lists);
  void transfer(const tg_command& command, List& list);
  /// Finishes all work, that of the open list too, so that the staging memory is free.
  void flush(List& list);
  void forget_staged();

  const Context& context_;
  std::uint32_t group_;
  Owned<ze_command_queue_handle_t> queue_;
  std::shared_ptr<void> timestamps_;

  /// A device cannot reach the host's ordinary memory, so transfers pass through this.
  std::shared_ptr<void> staging_;
  std::size_t staged_bytes_ = 0;
  std::vector<Delivery> deliveries_;
  /// A range of the host's addresses that holds every unfinished delivery.
  std::uintptr_t undelivered_start_ = UINTPTR_MAX;
  std::uintptr_t undelivered_end_ = 0;

  /// The one that was used longest ago comes first.
  std::deque<List> lists_;
  sdk::Tickets tickets_;
  tg_ticket latest_ = 0;
};

}  // namespace tg::level_zero

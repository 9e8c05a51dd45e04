// The launcher of a driver with streams, events and graphs, as CUDA and HIP have.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "tg/sdk/addresses.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::sdk {

/// Turns batches of commands into a stream's work. A plugin supplies the driver's calls.
class Stream {
 public:
  virtual ~Stream() = default;

  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  /// Gives a ticket to what `enqueue` puts on the stream.
  tg_ticket submit(const std::function<void()>& enqueue);
  /// Whether the ticket completed in time. It may run beside the other calls.
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns) {
    return tickets_.wait(ticket, timeout_ns);
  }
  /// Of the latest timed batch.
  std::uint64_t elapsed_nanoseconds() const;

 protected:
  using Event = std::shared_ptr<void>;
  static constexpr std::uint64_t staging_bytes = 4 << 20;

  /// A copy to or from the staging memory.
  struct HostCopy {
    void* to;
    const void* from;
    std::size_t bytes;

    void run() const;
  };

  /// `staging_bytes` of pinned memory. With any other, the driver's transfers would wait.
  virtual void* staging() const = 0;
  virtual void enqueue_dispatch(const tg_command& dispatch) = 0;
  /// `kind` is the command's. An address on the host is that of the staging memory.
  virtual void enqueue_copy(std::uint32_t kind, std::uint64_t to, std::uint64_t from,
                            std::uint64_t bytes) = 0;
  /// Has the driver's thread run it in the stream's order. It lives until then.
  virtual void enqueue_on_host(HostCopy& copy) = 0;
  virtual Event record(bool timed) = 0;
  virtual bool has_happened(const Event& event) const = 0;
  virtual void wait_for(const Event& event) const = 0;
  virtual float milliseconds_between(const Event& start, const Event& end) const = 0;
  /// Waits for all work, whatever has failed.
  virtual void drain() noexcept = 0;

 private:
  class Work;

  tg_ticket run(bool timed, const std::function<void(Work&)>& fill);
  void enqueue(const tg_command& command, Work& work);
  void transfer(const tg_command& command, Work& work);

  Tickets tickets_;
  /// The start and end of the latest timed batch.
  std::array<Event, 2> timed_;
};

/// A replay as a chain of a graph's nodes, which are patched where a launch differs from the last.
class NodeChain {
 public:
  virtual ~NodeChain() = default;

  /// Declines if the driver refuses a change. Launches that are under way are not affected.
  void patch(const tg_command* commands, std::uint32_t count);

 protected:
  /// Starts a chain. It throws unless all are dispatches and copies.
  void add_nodes(const tg_command* commands, std::uint32_t count);
  /// Adds one that depends on the one before.
  virtual void add_node(const tg_command& command) = 0;
  virtual void update_node(std::uint32_t position, const tg_command& command) = 0;

 private:
  std::vector<Arguments> arguments_;
};

}  // namespace tg::sdk

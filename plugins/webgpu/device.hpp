// An open device: its buffers, programs and tickets.
#pragma once

#include <deque>
#include <mutex>

#include "recorder.hpp"

namespace tg::webgpu {

class Device {
 public:
  explicit Device(Found found);

  tg_buffer* allocate(std::uint64_t bytes);
  void free(tg_buffer* buffer);
  tg_program* load(std::string_view blob);
  void unload(tg_program* program);
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  /// Whether the ticket completed in time. It may run beside the other calls.
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);
  std::uint64_t elapsed_nanoseconds();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Download {
    Buffer words;
    Range from;
    void* host = nullptr;
  };

  /// The work of one ticket.
  struct Batch {
    /// Callbacks that are still to come. Releasing a download's buffer may bring one.
    int awaited = 0;
    std::vector<Download> downloads;
  };

  void record(const tg_command& command, Lock& lock);
  void download(Range from, void* host);
  /// Whether a download is still to write any of these bytes.
  bool is_awaited(const void* host, std::uint64_t bytes) const;
  tg_ticket send();
  /// Finishes the batches that are complete.
  void retire();
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns, Lock& lock);

  Found found_;
  /// It guards all that follows, and every call on the device.
  std::mutex mutex_;
  Connection connection_;
  Recorder recorder_;
  std::vector<Download> unsent_;
  tg_ticket completed_ = 0;
  /// One for each ticket after that.
  std::deque<Batch> pending_;
  std::array<std::uint64_t, 2> ticks_{};
};

}  // namespace tg::webgpu

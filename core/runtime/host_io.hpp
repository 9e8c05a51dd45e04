#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/driver.hpp"
#include "runtime/pool.hpp"

namespace tg::runtime {

/// Moves bytes between the host and the start of a buffer. Its calls take the device's lock, and
/// may let go of it while they wait.
class HostIo {
 public:
  explicit HostIo(Driver& driver) : driver_(driver) {}

  /// The caller may reuse `data` on return.
  void write(Buffer& buffer, std::span<const std::byte> data, std::unique_lock<std::mutex>& lock);
  /// Returns when `out` is filled.
  void read(Buffer& buffer, std::span<std::byte> out, std::unique_lock<std::mutex>& lock);
  /// As `write`, but it keeps the lock: for a few bytes.
  void write_staged(Buffer& buffer, std::span<const std::byte> data);
  /// Frees the copies whose uploads are complete.
  void collect();
  /// Frees them all, once the device is closed.
  void close() { staged_.clear(); }

 private:
  struct Staged {
    tg_ticket ticket;
    std::vector<std::byte> data;
  };

  bool is_at_hand(const Buffer& buffer);
  tg_ticket submit(std::uint32_t kind, Buffer& buffer, std::span<const std::byte> host);

  Driver& driver_;
  /// Copies of the data of unfinished uploads, oldest first.
  std::deque<Staged> staged_;
  std::size_t staged_bytes_ = 0;
};

}  // namespace tg::runtime

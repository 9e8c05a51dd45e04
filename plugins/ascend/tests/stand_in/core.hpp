// One core while it runs a kernel. Instructions take effect at once, but each belongs to a pipe,
// and may touch a buffer only if its pipe has waited for the other pipes that did.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "controls.hpp"
#include "soc.hpp"

namespace model {

constexpr unsigned block = 32, line = 64;

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> rule, Args&&... args) {
  if (!holds) [[unlikely]]
    throw std::logic_error(fmt::format(rule, std::forward<Args>(args)...));
}

struct Allocation {
  explicit Allocation(std::size_t size);

  std::size_t bytes;
  /// It has whole blocks, and one more.
  std::unique_ptr<std::byte, void (*)(void*)> start;
  /// For each line, the number of the last core that wrote it.
  std::vector<std::uint32_t> writers;
};

/// For each pipe, the time of its last instruction that is known to be complete.
using Clock = std::array<std::uint64_t, all_pipes>;

struct Buffer {
  enum State : std::uint8_t { Free, Held, Queued };

  int queue;
  std::vector<std::byte> bytes;
  State state = Free;
  unsigned lease = 0;
  /// What the next holder waits for.
  Clock signal{};
  Clock reads{}, writes{};
};

struct Queue {
  int position, depth, first, count;
  int turn = 0;
  std::deque<int> waiting;
};

struct Launch {
  const Soc& soc;
  CoreKind kind;
  long blocks;
  /// Those that its arguments point into.
  std::vector<Allocation*> allocations;
  /// Cores are numbered over all launches.
  std::uint32_t first_core;
};

class Core {
 public:
  Core(const Launch& launch, long index);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();
  /// Checks what the kernel has left behind.
  void finish() const;

  const Queue& queue_of(const Local& tensor) const;
  /// Starts an instruction.
  void issue(Pipe pipe);
  /// The instruction's access to `bytes` of a tensor, which is at one of the `positions`.
  std::byte* touch(const Local& tensor, std::size_t bytes, bool writes, unsigned positions,
                   unsigned alignment = block);
  /// A copy of whole blocks may reach into an allocation's `spare` bytes.
  void touch_global(const void* address, std::size_t bytes, bool writes, unsigned spare = 0);

  Clock signal_from(int pipe) const;
  void wait_for(int pipe, const Clock& signal);
  bool has_waited(int pipe, int other) const { return signal_from(pipe)[other] >= latest_[other]; }

  const Launch& launch;
  const Soc& soc;
  Counters& counters;
  long index;
  std::vector<Queue> queues;
  std::vector<Buffer> buffers;
  std::map<std::array<int, 3>, Clock> flags;
  bool has_cached_writes = false;

 private:
  Pipe pipe_ = scalar_pipe;
  std::uint64_t now_ = 0;
  Clock latest_{};
  std::array<Clock, all_pipes> known_{};
};

/// The one that is running.
Core& core();

constexpr unsigned at(auto... positions) { return ((1U << positions) | ...); }
constexpr unsigned unified_buffer = at(vec_in, vec_calc, vec_out, co2);

/// Throws unless the chip has the instruction for the dtype.
void require_dtype(int op, int dtype);

}  // namespace model

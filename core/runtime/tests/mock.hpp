#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tg/sdk/kernel.hpp"
#include "tg/tg.hpp"

namespace tg::test {

/// A device like a discrete GPU, on top of the interpreter: the host cannot reach its memory, and
/// its commands run only when somebody waits for them. One exists at a time, and its end shuts tg
/// down. The plugin MOCK has no optional slot, and FULL has claims, graphs and a clock. WHOLE has
/// every slot that the core calls and that can fail, and asks `on_call` first.
class Mock {
 public:
  Mock();
  Mock(const Mock&) = delete;
  Mock& operator=(const Mock&) = delete;
  ~Mock();

  /// Shuts tg down, and checks that it gave everything back, and nothing too soon.
  void close_all() const;

  /// `count` floats, each `value`, in a buffer of their own.
  Tensor filled(std::int64_t count, float value) const;

  std::atomic<std::int64_t> capacity = std::int64_t{1} << 40;
  std::atomic<bool> fail_compile = false;
  std::atomic<bool> fail_submit = false;
  std::atomic<int> loads_to_fail = 0;
  /// A compile waits, for a few seconds at most, until this many have run at once.
  std::atomic<int> compiles_to_meet = 1;

  /// Answers an offer, and may write a scheduled kernel over it, whose last binding is the
  /// workspace.
  std::function<tg_status(sdk::Kernel&, tg_claim&)> on_claim;
  /// Faults: these change a kernel before it is compiled, and a dispatch's bindings before it runs.
  std::function<void(sdk::Kernel&)> on_compile;
  std::function<void(std::vector<tg_binding>&)> on_dispatch;
  /// Takes a slot's name, or "poll" for a wait with no time. The call fails with any other answer
  /// than TG_OK, and a failed wait or a loss ends the device's work.
  std::function<tg_status(std::string_view)> on_call;
  /// Whether `compile`, or `load`, has too few resources for a kernel.
  std::function<bool(const sdk::Kernel&)> too_large_to_compile, too_large_to_load;
  /// The nanoseconds that FULL's clock gives a dispatch.
  std::function<std::uint64_t(const tg_program*)> clock = [](const tg_program*) {
    return 7'000'000'000;
  };
  const tg_program* last_program = nullptr;
  bool repeat_buffer = false;
  bool repeat_ticket = false;
  tg_status graph_create_status = TG_OK;
  tg_status graph_launch_status = TG_OK;
  tg_status elapsed_status = TG_OK;

  int graphs_asked = 0;
  int live_graphs = 0;
  int graph_launches = 0;
  std::atomic<std::int64_t> allocated_bytes = 0;
  std::atomic<int> loaded_programs = 0;
  std::atomic<int> open_devices = 0;
  std::atomic<int> submits = 0;
  std::atomic<int> compiling = 0;
  std::atomic<int> most_compiling = 0;
  /// Buffers, programs and graphs that were given back while a command still needed them.
  std::atomic<int> early_frees = 0;
  std::atomic<int> calls_after_loss = 0;

  const Device device;
};

/// Collects what tg logs at a DEBUG level, until the end of the scope.
class Log {
 public:
  explicit Log(int level);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  std::string text;
  std::vector<int> levels;
};

}  // namespace tg::test

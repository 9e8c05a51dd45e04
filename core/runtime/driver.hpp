#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "loader/plugin.hpp"
#include "tg/plugin.h"

namespace tg::loader {
struct Candidate;
}

namespace tg::runtime {

/// What the plugin's compiler yields. The texts are there only if they were asked for.
struct Compiled {
  std::string blob;
  std::string source;
  std::string assembly;
  /// Of a structured kernel.
  tg_claim claim{};
};

/// The plugin's calls on one device, with failures as Errors. But for `compile`, `wait` and
/// `is_complete`, they need the device's lock.
class Driver {
 public:
  /// Opens the device.
  Driver(const loader::Candidate& candidate, std::uint32_t threads);

  const std::string& name() const { return name_; }
  const loader::Plugin& plugin() const { return plugin_; }
  const loader::DeviceInfo& info() const { return info_; }
  bool is_open() const { return open_; }
  void close();

  /// Throws OutOfMemory if that is the cause.
  tg_buffer* allocate(std::uint64_t bytes);
  void free(tg_buffer* buffer) { plugin_.allocator.free(device_, buffer); }
  /// Null if the host cannot reach the buffer.
  std::byte* host_pointer(tg_buffer* buffer);

  bool can_claim() const { return plugin_.compiler.claim != nullptr; }
  /// Nothing if the kernel is structured, and the plugin declines it.
  std::optional<Compiled> compile(const tg_kernel& kernel, bool with_source,
                                  bool with_assembly) const;
  tg_program* load(std::string_view blob);
  void unload(tg_program* program) { plugin_.launcher.unload(device_, program); }

  tg_ticket submit(std::span<const tg_command> commands, std::uint32_t flags = 0);
  /// Runs one command alone and returns its seconds, by the device's clock if it has one.
  double run_timed(const tg_command& command);
  tg_ticket last_ticket() const { return submitted_; }
  void wait(tg_ticket ticket);
  bool is_complete(tg_ticket ticket) { return wait_for(ticket, 0); }

 private:
  bool wait_for(tg_ticket ticket, std::uint64_t timeout_ns);
  void check(tg_status status, const loader::Sink& error, std::string_view action) const;

  const loader::Plugin& plugin_;
  std::string name_;
  loader::DeviceInfo info_;
  tg_device* device_ = nullptr;
  bool open_ = true;
  tg_ticket submitted_ = 0;
  std::atomic<tg_ticket> completed_ = 0;
};

}  // namespace tg::runtime

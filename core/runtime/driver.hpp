#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "loader/plugin.hpp"
#include "lower/plan.hpp"
#include "tg/error.hpp"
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

/// A smaller schedule of the same work may succeed.
class TooFewResources : public Error {
 public:
  using Error::Error;
};

/// The plugin was built to load blobs only.
class NoCompiler : public Error {
 public:
  using Error::Error;
};

/// A plugin's compiler for one Target. It needs no device, and any thread may call it.
struct Compiler {
  /// Nothing if the plugin declines a structured kernel, or a user's source.
  std::optional<Compiled> compile(const lower::Step& step, bool with_source,
                                  bool with_assembly) const;

  const loader::Plugin* plugin;
  tg_target target;
  /// The DEV string, for messages.
  std::string name;
};

/// The plugin's calls on one device, with failures as Errors. But for `compiler`, the waits and
/// `is_complete`, they need the device's lock. The validation layer overrides the virtual ones.
class Driver {
 public:
  /// Opens the device.
  Driver(const loader::Candidate& candidate, std::uint32_t threads);
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  const std::string& name() const { return name_; }
  const loader::Plugin& plugin() const { return plugin_; }
  const loader::DeviceInfo& info() const { return info_; }
  bool is_open() const { return open_; }
  /// Open, and not lost. A device is lost once it says so, or once work fails after it was
  /// submitted, since nothing tells which buffers are whole. Only releasing and closing then reach
  /// the plugin, and the other calls throw.
  bool works() const { return open_ && !lost_; }
  void close();

  /// Throws OutOfMemory if that is the cause.
  virtual tg_buffer* allocate(std::uint64_t bytes);
  virtual void free(tg_buffer* buffer) { plugin_.allocator.free(device_, buffer); }
  /// Null if the host cannot reach the buffer.
  virtual std::byte* host_pointer(tg_buffer* buffer);
  /// Null if the plugin cannot use the memory.
  virtual tg_buffer* import_memory(const tg_native_memory& memory);
  virtual std::optional<tg_native_memory> export_memory(tg_buffer* buffer);
  /// The first bytes of the buffer are about to hold a new value.
  virtual void renew(tg_buffer* /*buffer*/, std::uint64_t /*bytes*/) {}

  bool can_claim() const { return plugin_.compiler.claim != nullptr; }
  Compiler compiler() const { return {&plugin_, info_.target, name_}; }
  virtual tg_program* load(std::string_view blob, const lower::Step& step);
  virtual void unload(tg_program* program) { plugin_.launcher.unload(device_, program); }

  virtual tg_ticket submit(std::span<const tg_command> commands, std::uint32_t flags);
  /// Whether `copy_peer` may work, with either as the source.
  virtual bool has_peers() const { return plugin_.launcher.copy_peer != nullptr; }
  /// False if the plugin declines. The source is of the same plugin, and needs no lock.
  bool copy_peer(const tg_binding& to, const Driver& source, const tg_binding& from);
  /// Null if the plugin has no graphs, or will not record this one.
  virtual tg_graph* create_graph(std::span<const tg_command> commands);
  /// False if the plugin declines.
  bool launch_graph(tg_graph* graph, std::span<const tg_command> commands);
  void destroy_graph(tg_graph* graph) { plugin_.launcher.graph_destroy(device_, graph); }
  /// Runs one command alone and returns its seconds, by the device's clock if it has one.
  double run_timed(const tg_command& command);
  tg_ticket last_ticket() const { return submitted_; }
  void wait(tg_ticket ticket);
  bool is_complete(tg_ticket ticket) { return wait_for(ticket, 0); }
  /// As `wait`, before something is released. The next call that can throw reports a failure, and
  /// a timeout is one.
  void wait_quietly(tg_ticket ticket, std::uint64_t timeout_ns = TG_WAIT_FOREVER) noexcept;

 protected:
  /// Asks the plugin to wait, even for a ticket that it has called complete.
  tg_status ask_to_wait(tg_ticket ticket, std::uint64_t timeout_ns, loader::Sink& error) {
    return plugin_.launcher.wait(device_, ticket, timeout_ns, error.get());
  }

 private:
  bool wait_for(tg_ticket ticket, std::uint64_t timeout_ns);
  void check(tg_status status, const loader::Sink& error, std::string_view action);
  void lose(std::string_view action, std::string_view cause);
  void refuse_if_lost() const;

  const loader::Plugin& plugin_;
  std::string name_;
  loader::DeviceInfo info_;
  tg_device* device_ = nullptr;
  std::atomic<bool> open_ = true;
  std::atomic<bool> lost_ = false;
  /// The text of the Error, which is written before `lost_` is set.
  std::string loss_;
  std::once_flag losing_;
  std::atomic<tg_ticket> submitted_ = 0;
  std::atomic<tg_ticket> completed_ = 0;
};

}  // namespace tg::runtime

// Runs hand-built kernels on a plugin, through its C table alone.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "loader/plugin.hpp"
#include "lower/ir/expression.hpp"

namespace tg::conformance {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

using Values = std::vector<double>;
using Grid = std::array<std::uint32_t, 3>;

/// The number that tg/kernel.h gives it.
constexpr int abi_of(DType dtype) { return static_cast<int>(dtype); }

/// Elements, each as its bits.
struct Column {
  DType dtype{};
  std::vector<std::uint64_t> bits;

  /// Rounds or wraps each value to the dtype.
  static Column of(DType dtype, const Values& values);
  static Column zeros(DType dtype, std::size_t count);
  double value(std::size_t index) const;
  Values values() const;
  /// As the elements lie in memory.
  std::string bytes() const;
  /// Such as "1.5 (0x3fc00000)".
  std::string text(std::size_t index) const;
};

/// Calls a slot that takes `error` last, and throws its text if it fails.
template <typename Slot, typename... Args>
void call(const char* name, Slot slot, Args... args) {
  loader::Sink error;
  const tg_status status = slot(args..., error.get());
  if (status != TG_OK) throw std::runtime_error(name + (" failed: " + error.cause(status)));
}

/// TG_PLUGIN_PATH, then the plugins that were built or installed with this program.
std::vector<std::filesystem::path> search_folders();
const loader::Plugin& plugin_named(const std::string& name);
/// Makes a plugin known by its name, here and to the core, in place of any file of that name.
const loader::Plugin& add_plugin(tg_plugin_entry_fn entry);

/// A Target that the host need not be able to run.
tg_target described_target(const std::string& dev);

struct Compiled {
  std::string blob, source, assembly;
};

/// Legalizes and verifies first.
Compiled compile(const std::string& plugin, const tg_target& target, const ir::Kernel& kernel,
                 bool with_text = false);

tg_binding binding_of(tg_buffer* buffer, std::uint64_t offset, std::uint64_t bytes,
                      std::uint32_t access = TG_READ | TG_WRITE);

/// A command, and the lists that it points to.
struct Command {
  static Command upload(tg_binding to, const void* from);
  static Command download(tg_binding from, void* to);
  static Command copy(tg_binding from, tg_binding to);
  tg_command view() const;

  tg_program* program = nullptr;
  std::vector<tg_binding> bindings;
  std::vector<std::uint64_t> scalars;
  Grid grid{1, 1, 1};
  tg_binding workspace{};
  std::uint32_t kind = TG_COMMAND_DISPATCH;
  void* host = nullptr;
};

std::vector<tg_command> views_of(const std::vector<Command>& commands);

/// An open device. A call that fails throws its text.
class Rig {
 public:
  using Buffer = std::shared_ptr<tg_buffer>;
  using Program = std::shared_ptr<tg_program>;

  explicit Rig(const std::string& dev, std::uint32_t threads = 0);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  Buffer alloc(std::uint64_t bytes) const;
  Buffer buffer_with(const std::string& bytes) const;
  std::string read(const Buffer& buffer, std::uint64_t bytes, std::uint64_t offset = 0) const;
  Program load(const std::string& blob) const;
  Program build(const ir::Kernel& kernel) const;

  tg_ticket submit(const std::vector<Command>& commands, std::uint32_t flags = 0) const;
  void wait(tg_ticket ticket) const;
  /// Submits one command and waits for it.
  void finish(const Command& command) const { wait(submit({command})); }

  /// Returns the bindings as the kernel leaves them. Throws if it wrote beside one, or into one
  /// that it may only read.
  std::vector<Column> run(const ir::Kernel& kernel, std::vector<Column> bindings,
                          const std::vector<std::uint64_t>& scalars = {},
                          Grid grid = {1, 1, 1}) const;
  /// Likewise, for a dispatch that lacks only its bindings.
  std::vector<Column> run(Command dispatch, const std::vector<std::uint32_t>& access,
                          std::vector<Column> bindings) const;

  const loader::Plugin* plugin;
  tg_target target{};
  tg_device* device = nullptr;
};

}  // namespace tg::conformance

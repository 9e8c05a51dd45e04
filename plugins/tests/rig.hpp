// Runs hand-built kernels on a plugin, through its C table alone.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "loader/plugin.hpp"
#include "lower/ir_expression.hpp"

namespace tg::testing {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Elements, each as its bits.
struct Column {
  DType dtype{};
  std::vector<std::uint64_t> bits;

  /// Rounds or wraps each value to the dtype.
  static Column of(DType dtype, const std::vector<double>& values);
  std::vector<double> values() const;
};

struct Compiled {
  std::string blob, source, assembly;
};

const loader::Plugin& plugin_named(const std::string& name);
/// A Target that the host need not be able to run.
tg_target described_target(const std::string& dev);
/// Legalizes and verifies first.
Compiled compile(const std::string& plugin, const tg_target& target, const ir::Kernel& kernel,
                 bool with_text = false);

/// The host's CPU, and each older one that it can stand in for.
std::vector<std::string> cpu_devices();
std::vector<std::string> with_cpu_devices(std::vector<std::string> devices);

/// An open device. A call that fails throws its text.
class Rig {
 public:
  explicit Rig(const std::string& dev, std::uint32_t threads = 0);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  /// Returns the bindings as the kernel leaves them.
  std::vector<Column> run(const ir::Kernel& kernel, std::vector<Column> bindings,
                          const std::vector<std::uint64_t>& scalars = {},
                          std::array<std::uint32_t, 3> grid = {1, 1, 1}) const;

  using Formula = std::function<std::vector<ir::Expr>(const std::vector<ir::Expr>&)>;
  /// Applies a formula to columns of one length, so many lanes at a time.
  std::vector<Column> map(std::vector<Column> inputs, int lanes, const Formula& formula) const;

  tg_program* load(const std::string& blob) const;

  const loader::Plugin* plugin;
  tg_target target{};
  tg_device* device = nullptr;
};

}  // namespace tg::testing

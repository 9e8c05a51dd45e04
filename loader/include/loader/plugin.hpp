#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "loader/dev_string.hpp"
#include "tg/plugin.h"

namespace tg::loader {

/// Collects what a plugin writes to a tg_sink.
class Sink {
 public:
  Sink();
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  const tg_sink* get() { return &sink_; }
  /// All that was written. Throws std::bad_alloc if some could not be kept.
  std::string take();
  /// The cause of a failed call, or else its status in words.
  std::string cause(tg_status status) const;

 private:
  tg_sink sink_;
  std::string data_;
  bool complete_ = true;
};

struct DeviceInfo {
  std::uint32_t rank = 0;
  std::string description;
  std::uint64_t memory_bytes = 0;
  tg_target target{};
};

/// The one that has the DEV string's index, or else a LoadError.
DeviceInfo device_at(std::vector<DeviceInfo> devices, const DevString& dev);

/// A plugin's tables at the core's sizes: what it lacks is null, and what is newer is cut off.
struct Plugin {
  /// Calls the entry and checks what it returns, or throws a LoadError.
  Plugin(tg_plugin_entry_fn entry, std::string origin);

  bool answers_to(std::string_view wanted) const;
  /// Starts the plugin's driver. Throws a LoadError with the reason if there is no device.
  std::vector<DeviceInfo> enumerate(const DevString& dev, std::uint32_t threads) const;
  /// The device that ARCH describes, if the plugin can tell with no driver; or else the real one.
  DeviceInfo describe(const DevString& dev, std::uint32_t threads) const;

  tg_plugin_entry_fn entry;
  /// Its file, for messages.
  std::string origin;
  std::string name;
  std::vector<std::string> aliases;
  std::string version;
  std::string build_id;
  /// The lower of the plugin's and the core's.
  std::uint32_t abi_minor = 0;
  tg_device_api device{};
  tg_allocator_api allocator{};
  tg_compiler_api compiler{};
  tg_launcher_api launcher{};
};

}  // namespace tg::loader

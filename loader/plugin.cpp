#include "loader/plugin.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <utility>

#include "loader/error.hpp"

namespace tg::loader {
namespace {

/// Reads a struct that begins with its size, which may be below or above ours.
template <typename Table>
Table read_sized(const Table* theirs) {
  Table ours{};
  if (theirs != nullptr)
    std::memcpy(&ours, theirs, std::min<std::size_t>(theirs->size, sizeof ours));
  ours.size = sizeof ours;
  return ours;
}

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

std::string checked_name(std::string_view name) {
  if (!is_name(name) || name != to_upper(name)) {
    throw LoadError(fmt::format("its name \"{}\" is not upper-case letters, digits and _", name));
  }
  return std::string(name);
}

std::vector<std::string> read_aliases(std::string_view list) {
  std::vector<std::string> aliases;
  while (!list.empty()) {
    aliases.push_back(checked_name(list.substr(0, list.find(','))));
    list.remove_prefix(std::min(aliases.back().size() + 1, list.size()));
  }
  return aliases;
}

void check_slots(const Plugin& plugin) {
  std::string missing;
  const auto require = [&](auto slot, std::string_view name) {
    if (slot == nullptr) missing += fmt::format("{}{}", missing.empty() ? "" : ", ", name);
  };
  require(plugin.device.enumerate, "device.enumerate");
  require(plugin.device.open, "device.open");
  require(plugin.device.close, "device.close");
  require(plugin.allocator.alloc, "allocator.alloc");
  require(plugin.allocator.free, "allocator.free");
  require(plugin.compiler.compile, "compiler.compile");
  const tg_launcher_api& launcher = plugin.launcher;
  require(launcher.load, "launcher.load");
  require(launcher.unload, "launcher.unload");
  require(launcher.submit, "launcher.submit");
  require(launcher.wait, "launcher.wait");
  if (launcher.graph_create || launcher.graph_launch || launcher.graph_destroy) {
    require(launcher.graph_create, "launcher.graph_create");
    require(launcher.graph_launch, "launcher.graph_launch");
    require(launcher.graph_destroy, "launcher.graph_destroy");
  }
  if (!missing.empty()) throw LoadError("it lacks " + missing);
}

struct DeviceList {
  std::vector<DeviceInfo> devices;
  const char* fault = nullptr;
};

void add_device(void* context, const tg_device_info* theirs) noexcept {
  auto& list = *static_cast<DeviceList*>(context);
  const tg_device_info info = read_sized(theirs);
  if (info.target == nullptr) list.fault = "the plugin described a device without a target";
  tg_target target = read_sized(info.target);
  target.renderer[sizeof target.renderer - 1] = target.arch[sizeof target.arch - 1] = '\0';
  try {
    list.devices.push_back({info.rank, text_or_empty(info.description), info.memory_bytes, target});
  } catch (const std::bad_alloc&) {
    list.fault = "out of host memory";
  }
}

/// Empty if the slot is optional, and declines.
std::vector<DeviceInfo> list_devices(decltype(tg_device_api::enumerate) slot, const DevString& dev,
                                     std::uint32_t threads, bool is_optional = false) {
  const tg_request request = dev.request(threads);
  DeviceList list;
  const tg_device_sink sink{&list, add_device};
  Sink error;
  const tg_status status = slot(&request, &sink, error.get());
  if (status == TG_DECLINED && is_optional) return {};
  if (status != TG_OK) throw LoadError(error.cause(status));
  if (list.fault != nullptr) throw LoadError(list.fault);
  if (list.devices.empty()) throw LoadError(error.cause(TG_NO_DEVICE));
  return std::move(list.devices);
}

}  // namespace

Sink::Sink()
    : sink_{this, [](void* context, const void* data, std::uint64_t size) noexcept {
              auto& self = *static_cast<Sink*>(context);
              try {
                self.data_.append(static_cast<const char*>(data), size);
              } catch (const std::exception&) {
                self.complete_ = false;
              }
            }} {}

std::string Sink::take() {
  if (!complete_) throw std::bad_alloc();
  return std::move(data_);
}

std::string Sink::cause(tg_status status) const {
  constexpr std::array<std::string_view, 9> words{
      "no error",          "an error",    "invalid argument", "no device", "out of memory",
      "too few resources", "device lost", "timed out",        "declined"};
  if (!data_.empty()) return data_;
  if (status >= 0 && status < std::ssize(words)) return std::string(words[status]);
  return fmt::format("status {}", status);
}

Plugin::Plugin(tg_plugin_entry_fn entry, std::string origin)
    : entry(entry), origin(std::move(origin)) {
  const tg_plugin* theirs = entry(TG_ABI_MAJOR, TG_ABI_MINOR);
  if (theirs == nullptr) {
    throw LoadError(fmt::format("it refused ABI {}.{}", TG_ABI_MAJOR, TG_ABI_MINOR));
  }
  const tg_plugin table = read_sized(theirs);
  if (table.abi_major != TG_ABI_MAJOR) {
    throw LoadError(fmt::format("it has ABI {}.{}, and this tg needs major version {}",
                                table.abi_major, table.abi_minor, TG_ABI_MAJOR));
  }
  abi_minor = std::min<std::uint32_t>(table.abi_minor, TG_ABI_MINOR);
  name = checked_name(text_or_empty(table.name));
  aliases = read_aliases(text_or_empty(table.aliases));
  version = text_or_empty(table.version);
  build_id = text_or_empty(table.build_id);
  if (build_id.empty()) throw LoadError("it lacks build_id");
  device = read_sized(table.device);
  allocator = read_sized(table.allocator);
  compiler = read_sized(table.compiler);
  launcher = read_sized(table.launcher);
  check_slots(*this);
}

bool Plugin::answers_to(std::string_view wanted) const {
  return name == wanted || std::ranges::find(aliases, wanted) != aliases.end();
}

std::vector<DeviceInfo> Plugin::enumerate(const DevString& dev, std::uint32_t threads) const {
  return list_devices(device.enumerate, dev, threads);
}

DeviceInfo Plugin::describe(const DevString& dev, std::uint32_t threads) const {
  if (device.describe != nullptr && !dev.arch.empty()) {
    const std::vector<DeviceInfo> described = list_devices(device.describe, dev, threads, true);
    if (!described.empty()) return described.front();
  }
  return device_at(enumerate(dev, threads), dev);
}

DeviceInfo device_at(std::vector<DeviceInfo> devices, const DevString& dev) {
  if (dev.index >= devices.size()) {
    throw LoadError(fmt::format("there is no index {}: the last device of {} has index {}",
                                dev.index, dev.name, devices.size() - 1));
  }
  return std::move(devices[dev.index]);
}

}  // namespace tg::loader

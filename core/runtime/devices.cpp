// Which devices are open, which is the default, and the controls that act on them.
#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "graph/check.hpp"
#include "loader/error.hpp"
#include "loader/registry.hpp"
#include "os/path.hpp"
#include "runtime/debug.hpp"
#include "runtime/exit.hpp"
#include "runtime/foreign.hpp"
#include "runtime/fork.hpp"
#include "runtime/open_device.hpp"
#include "runtime/settings.hpp"
#include "tg/device.hpp"
#include "tg/runtime.hpp"

namespace tg {
namespace {

using runtime::OpenDevice;
namespace settings = runtime::settings;

class Devices {
 public:
  OpenDevice& open(std::string_view text) try {
    const loader::DevString dev = loader::parse_dev(text);
    OpenDevice*& device = by_spelling_[dev.str()];
    if (device == nullptr)
      device = &open(registry().resolve(dev, settings::threads()), find_reference());
    return *device;
  } catch (const loader::LoadError& error) {
    fail("cannot open the device \"{:.80}\": {}", text, error.what());
  }

  OpenDevice& open_best() {
    // A bad setting throws here, where it cannot pass for a device's fault.
    const bool logs = runtime::logs(runtime::Level::Devices);
    settings::validate();
    const std::optional<loader::Candidate> reference = find_reference();
    std::string reasons;
    for (const loader::Candidate& candidate : registry().rank(settings::threads(), reasons)) {
      try {
        OpenDevice& device = open(candidate, reference);
        if (logs && !reasons.empty()) {
          runtime::log(runtime::Level::Devices, "passed over:" + reasons);
        }
        return device;
      } catch (const Error& error) {
        reasons += fmt::format("\n  {}", error.what());
      }
    }
    fail("found no working device{}{}", reasons, registry_.report());
  }

  loader::Registry& registry() {
    std::vector<std::filesystem::path> folders;
    for (const std::string& folder : plugin_folders()) folders.push_back(os::to_path(folder));
    registry_.set_folders(std::move(folders));
    return registry_;
  }

  std::vector<OpenDevice*> all() const {
    std::vector<OpenDevice*> devices;
    for (const auto& [identity, device] : by_identity_) devices.push_back(device);
    return devices;
  }

  void close_all() {
    for (OpenDevice* device : all()) device->close();
    by_identity_.clear();
    by_spelling_.clear();
  }

 private:
  static std::string identity_of(const loader::Candidate& candidate) {
    // The Target spells out what the DEV string left to the plugin.
    const tg_target& target = candidate.info.target;
    return fmt::format("{}:{}:{}:{}", candidate.plugin->name, candidate.dev.index, target.renderer,
                       target.arch);
  }

  /// The device that TG_COMPARE names.
  std::optional<loader::Candidate> find_reference() {
    const std::string text = settings::compare();
    if (text.empty()) return std::nullopt;
    try {
      return registry().resolve(loader::parse_dev(text), settings::threads());
    } catch (const loader::LoadError& error) {
      fail("cannot compare with the device \"{:.80}\": {}", text, error.what());
    }
  }

  OpenDevice& open(const loader::Candidate& candidate,
                   const std::optional<loader::Candidate>& reference) {
    const std::string identity = identity_of(candidate);
    if (const auto known = by_identity_.find(identity); known != by_identity_.end()) {
      return *known->second;
    }
    OpenDevice& device = storage_.emplace_back(candidate, settings::threads());
    if (reference && identity_of(*reference) != identity) {
      try {
        device.reference = std::make_unique<OpenDevice>(*reference, settings::threads());
      } catch (const Error&) {
        device.close();
        throw;
      }
    }
    by_identity_[identity] = &device;
    runtime::finish_at_exit(device.driver);
    runtime::log_device(device.driver);
    return device;
  }

  loader::Registry registry_;
  std::deque<OpenDevice> storage_;
  std::map<std::string, OpenDevice*> by_identity_;
  std::map<std::string, OpenDevice*> by_spelling_;
};

/// Never destroyed: at exit, the drivers may be gone before us.
std::pair<Devices, runtime::ForkAwareMutex>& shared_devices() {
  static auto& instance = *new std::pair<Devices, runtime::ForkAwareMutex>;
  return instance;
}

/// Calls `use` with the one Devices, under its lock.
template <typename Use>
decltype(auto) with_devices(const Use& use) {
  auto& [devices, mutex] = shared_devices();
  const std::scoped_lock lock(mutex);
  return use(devices);
}

std::vector<OpenDevice*> open_devices() {
  return with_devices([](const Devices& devices) { return devices.all(); });
}

/// A check that silently missed the devices in use would be worse than none.
void refuse_if_open(std::string_view call) {
  const std::vector<OpenDevice*> devices = open_devices();
  if (devices.empty()) return;
  fail("{}: {} is open already; call this before the first tensor is made, or after tg::shutdown",
       call, devices.front()->driver.name());
}

std::atomic<OpenDevice*> the_default = nullptr;

}  // namespace

const OpenDevice* runtime::chosen_default() { return the_default; }

runtime::Compiler runtime::compiler_for(std::string_view dev) try {
  if (dev.empty()) return default_device().impl().driver.compiler();
  const loader::DevString parsed = loader::parse_dev(dev);
  watch_for_fork();
  return with_devices([&](Devices& devices) {
    const loader::Plugin& plugin = devices.registry().find(parsed.name);
    return Compiler{&plugin, plugin.describe(parsed, settings::threads()).target, parsed.str()};
  });
} catch (const loader::LoadError& error) {
  fail("cannot compile for the device \"{:.80}\": {}", dev, error.what());
}

Device::Device(std::string_view dev) {
  runtime::watch_for_fork();
  device_ = with_devices([&](Devices& devices) { return &devices.open(dev); });
}

const std::string& Device::str() const { return device_->driver.name(); }

Device default_device() {
  OpenDevice* device = the_default.load(std::memory_order_acquire);
  if (device != nullptr) return Device(*device);
  runtime::watch_for_fork();
  OpenDevice* chosen = with_devices([](Devices& devices) {
    const std::optional<std::string> dev = settings::dev();
    return dev ? &devices.open(*dev) : &devices.open_best();
  });
  return Device(the_default.compare_exchange_strong(device, chosen) ? *chosen : *device);
}

void set_default_device(Device device) { the_default = &device.impl(); }

bool is_available(std::string_view dev) try {
  return Device(dev).impl().driver.works();
} catch (const Error&) {
  return false;
}

std::vector<std::string> plugin_folders() {
  std::vector<std::string> folders;
  for (const auto& folder : settings::plugin_path()) folders.push_back(os::to_utf8(folder));
  folders.push_back(os::to_utf8(loader::bundled_folder()));
  return folders;
}

void set_validate(bool validate) {
  refuse_if_open("set_validate");
  settings::set_validate(validate);
}

void set_compare(std::string dev) {
  refuse_if_open("set_compare");
  settings::set_compare(std::move(dev));
}

void register_plugin(tg_plugin_entry_fn entry) try {
  with_devices([&](Devices& devices) { devices.registry().add(entry); });
} catch (const loader::LoadError& error) {
  fail("register_plugin: {}", error.what());
}

Statistics statistics(Device device) {
  const auto lock = device.impl().lock();
  Statistics result = device.impl().counts;
  device.impl().pool.report(result);
  return result;
}

Statistics statistics() {
  Statistics sum;
  for (OpenDevice* device : open_devices()) {
    const Statistics part = statistics(Device(*device));
    for (const auto field :
         {&Statistics::plans_made, &Statistics::plan_cache_hits, &Statistics::kernels_compiled,
          &Statistics::disk_cache_hits, &Statistics::kernels_launched, &Statistics::allocations,
          &Statistics::bytes_in_use, &Statistics::bytes_pooled, &Statistics::peak_bytes}) {
      sum.*field += part.*field;
    }
  }
  return sum;
}

void set_memory_limit(Device device, std::int64_t bytes) {
  if (bytes < 0) fail("set_memory_limit: the limit is {}, below 0", bytes);
  const auto lock = device.impl().lock();
  device.impl().pool.set_limit(bytes);
}

void trim() {
  runtime::release_imports();
  for (OpenDevice* device : open_devices()) {
    auto lock = device->lock();
    if (device->driver.works()) device->finish(lock);
    device->pool.trim();
  }
}

void shutdown() {
  if (runtime::forked()) return;  // The devices are the parent's to close.
  runtime::release_imports();
  the_default = nullptr;
  with_devices([](Devices& devices) { devices.close_all(); });
}

}  // namespace tg

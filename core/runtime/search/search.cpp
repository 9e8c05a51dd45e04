#include "runtime/search/search.hpp"

#include <filesystem>
#include <utility>

#include "graph/check.hpp"
#include "os/path.hpp"
#include "runtime/open_device.hpp"
#include "runtime/search/beam.hpp"
#include "runtime/search/schedule_file.hpp"
#include "runtime/settings.hpp"

namespace tg::runtime {
namespace {

/// The schedules of the file that the settings name, which is read once.
class ScheduleStore {
 public:
  static ScheduleStore& instance() {
    static auto& store = *new ScheduleStore;  // tg works in the destructor of a global.
    return store;
  }

  std::optional<lower::Tuning> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    follow_settings();
    const auto found = schedules_.find(key);
    return found != schedules_.end() ? std::optional(found->second.tuning) : std::nullopt;
  }

  /// A file that cannot be written costs only the next search's time.
  void add(const std::string& key, StoredSchedule schedule) {
    const std::scoped_lock lock(mutex_);
    schedules_[key] = std::move(schedule);
    if (path_.empty()) return;
    try {
      schedules_.merge(read(path_));  // Other processes may have added theirs.
      write_schedules(schedules_, path_);
    } catch (const Error& error) {
      if (!std::exchange(has_warned_, true)) log(Level::Warning, error.what());
    }
  }

 private:
  void follow_settings() {
    std::string path = settings::schedules();
    is_named_ = !path.empty();
    if (const auto folder = settings::cache_dir(); folder && !is_named_)
      path = os::to_utf8(*folder / "schedules.txt");
    if (path == path_) return;
    if (std::error_code error;
        is_named_ && settings::beam() == 0 && !std::filesystem::exists(os::to_path(path), error))
      fail("there is no file of schedules at {}; a run with BEAM=2 writes one", path);
    schedules_ = path.empty() ? Schedules() : read(path);
    path_ = std::move(path);
  }

  /// The cache's own file is written afresh if it is damaged.
  Schedules read(const std::string& path) const {
    try {
      return read_schedules(path);
    } catch (const Error&) {
      if (is_named_) throw;
      return {};
    }
  }

  std::mutex mutex_;
  std::string path_;
  bool is_named_ = false;
  bool has_warned_ = false;
  Schedules schedules_;
};

/// It leaves out the plugin's build, so that a file serves other machines with the same Target.
std::string schedule_key(const lower::Twin& usual, const Compiler& compiler) {
  return to_hex(
      digest_steps(usual, digest_all({compiler.plugin->name, bytes_of(&compiler.target)})));
}

}  // namespace

Tuner stored_tunings(const Compiler& compiler) {
  if (settings::beam() == 0 && settings::schedules().empty()) return {};
  return [compiler](const lower::Trial& trial) {
    return ScheduleStore::instance()
        .find(schedule_key(trial({}), compiler))
        .value_or(lower::Tuning{});
  };
}

Tuner searched_tunings(OpenDevice& device, std::span<const std::uint64_t> parameters,
                       std::unique_lock<std::mutex>& lock) {
  const int width = settings::beam();
  if (width == 0) return stored_tunings(device.driver.compiler());
  return [=, &device, &lock](const lower::Trial& trial) {
    const lower::Twin usual = trial({});
    const std::string key = schedule_key(usual, device.driver.compiler());
    ScheduleStore& store = ScheduleStore::instance();
    if (const auto known = store.find(key)) return *known;
    const std::scoped_lock relocked(lock);
    const std::optional<lower::Tuning> best =
        search_beam(trial, usual, width, device, parameters, lock);
    if (best) store.add(key, {usual.name, *best});
    return best.value_or(lower::Tuning{});
  };
}

}  // namespace tg::runtime

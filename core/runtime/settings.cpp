#include "runtime/settings.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <mutex>
#include <sstream>
#include <utility>

#include "graph/check.hpp"
#include "loader/dev_string.hpp"
#include "os/environment.hpp"
#include "os/path.hpp"
#include "runtime/fork.hpp"
#include "tg/runtime.hpp"

namespace tg::runtime {
namespace {

namespace fs = std::filesystem;

constexpr int max_threads = 4096;
constexpr int widest_beam = 64;
constexpr double longest_search = 3600;
constexpr int unread = -1;

// Every realize or replay reads these, so they need no lock.
std::atomic<int> debug_level = unread;
std::atomic<int> jit_check_on = unread;
std::atomic<bool> fusion_on = true;

std::atomic<bool> use_environment = true;
std::atomic<bool> use_disk = true;

struct Calls {
  ForkAwareMutex mutex;
  std::optional<int> debug;
  std::optional<bool> jit_check;
  std::optional<bool> validate;
  std::optional<std::string> compare;
  std::optional<int> threads;
  std::optional<std::vector<std::string>> plugin_path;
  std::optional<std::string> cache_dir;
  std::optional<int> beam;
  std::optional<double> beam_seconds;
  std::optional<std::string> schedules;
  LogCallback log;
};

/// Never destroyed, so that tg works in the destructor of a global.
Calls& calls() {
  static auto& instance = *new Calls;
  return instance;
}

template <typename T>
T get(T Calls::* field) {
  const std::scoped_lock lock(calls().mutex);
  return calls().*field;
}

template <typename T, typename Value>
void set(T Calls::* field, Value&& value) {
  const std::scoped_lock lock(calls().mutex);
  calls().*field = std::forward<Value>(value);
}

std::optional<std::string> variable(const char* name) {
  return use_environment ? os::variable(name) : std::nullopt;
}

std::optional<int> parse_count(const std::string& text) {
  int count = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, count);
  if (error != std::errc() || end != last || count < 0) return std::nullopt;
  return count;
}

void warn_foreign(std::atomic<bool>& warned, std::string_view name, std::string_view value) {
  if (warned.exchange(true)) return;
  log(Level::Warning,
      fmt::format("ignoring {0}={1}, which seems meant for another program; TG_{0} overrides it",
                  name, value));
}

/// A number from TG_NAME, or from a bare NAME unless that seems meant for another program.
int read_level(std::optional<int> Calls::* call, const std::string& name, std::string_view meaning,
               std::atomic<bool>& warned) {
  if (const auto level = get(call)) return *level;
  if (const auto text = variable(("TG_" + name).c_str())) {
    if (const auto level = parse_count(*text)) return *level;
    fail("TG_{}={} is not {}", name, *text, meaning);
  }
  if (const auto text = variable(name.c_str())) {
    if (const auto level = parse_count(*text)) return *level;
    warn_foreign(warned, name, *text);
  }
  return 0;
}

int read_debug() {
  static std::atomic<bool> warned = false;
  return read_level(&Calls::debug, "DEBUG", "a level from 0 to 7", warned);
}

bool read_switch(std::optional<bool> Calls::* call, const char* name) {
  if (const auto on = get(call)) return *on;
  const std::string text = variable(name).value_or("0");
  if (text != "0" && text != "1") fail("{}={} is neither 0 nor 1", name, text);
  return text == "1";
}

int read_jit_check() { return static_cast<int>(read_switch(&Calls::jit_check, "TG_JIT_CHECK")); }

int remembered(std::atomic<int>& memory, int (*read)()) {
  int current = memory.load(std::memory_order_relaxed);
  if (current != unread) return current;
  const int value = read();
  return memory.compare_exchange_strong(current, value) ? value : current;
}

/// A misspelt name is not foreign: it must fail, or work would land on the wrong device.
bool is_foreign_dev(const std::string& text) {
  constexpr std::array<std::string_view, 13> switches{
      "true", "false", "yes",         "no",   "on",         "off", "y",
      "n",    "dev",   "development", "prod", "production", "test"};
  const std::size_t start = std::min(text.find_first_not_of(" \t"), text.size());
  return !loader::is_name(text.substr(start, 1)) ||
         std::ranges::find(switches, loader::to_lower(text)) != switches.end();
}

std::vector<std::string> split_path(std::string_view list) {
  std::vector<std::string> folders;
  while (!list.empty()) {
    folders.emplace_back(list.substr(0, list.find(os::list_separator)));
    list.remove_prefix(std::min(folders.back().size() + 1, list.size()));
  }
  return folders;
}

}  // namespace

bool logs(Level level) {
  return level == Level::Warning || remembered(debug_level, read_debug) >= static_cast<int>(level);
}

void log(Level level, std::string_view message) {
  if (!logs(level)) return;
  while (message.ends_with('\n')) message.remove_suffix(1);
  const std::scoped_lock lock(calls().mutex);
  if (calls().log) {
    calls().log(static_cast<int>(level), message);
  } else {
    const std::string line = fmt::format("{}{}\n", level == Level::Warning ? "tg: " : "", message);
    std::fwrite(line.data(), 1, line.size(), stderr);
  }
}

std::optional<std::string> settings::dev() {
  if (auto text = variable("TG_DEV")) return text;
  auto text = variable("DEV");
  if (!text || !is_foreign_dev(*text)) return text;
  static std::atomic<bool> warned = false;
  warn_foreign(warned, "DEV", *text);
  return std::nullopt;
}

std::vector<fs::path> settings::plugin_path() {
  std::vector<fs::path> folders;
  for (const std::string& folder :
       get(&Calls::plugin_path).value_or(split_path(variable("TG_PLUGIN_PATH").value_or("")))) {
    // Unlike in PATH, an empty entry does not mean the working directory.
    if (folder.empty()) continue;
    fs::path absolute = os::absolute_path(os::to_path(folder));
    if (absolute.has_root_directory()) folders.push_back(std::move(absolute));
  }
  return folders;
}

std::optional<fs::path> settings::cache_dir() {
  if (!use_disk) return std::nullopt;
  if (const auto folder = get(&Calls::cache_dir)) return os::to_path(*folder);
  if (const auto folder = variable("TG_CACHE_DIR")) return os::to_path(*folder);
  for (const auto& [name, below] :
       {std::pair{"XDG_CACHE_HOME", "tg"}, std::pair{"HOME", ".cache/tg"},
        std::pair{"LOCALAPPDATA", "tg"}}) {
    const fs::path base = os::to_path(os::variable(name).value_or(""));
    if (base.is_absolute()) return base / below;
  }
  return std::nullopt;
}

std::uint32_t settings::threads() {
  if (const auto count = get(&Calls::threads)) return *count;
  const std::string text = variable("TG_THREADS").value_or("0");
  const std::optional<int> count = parse_count(text);
  if (!count || *count > max_threads) {
    fail("TG_THREADS={} is not a count from 0 to {}", text, max_threads);
  }
  return *count;
}

bool settings::fusion() { return fusion_on.load(std::memory_order_relaxed); }
bool settings::jit_check() { return remembered(jit_check_on, read_jit_check) != 0; }
bool settings::validate() { return read_switch(&Calls::validate, "TG_VALIDATE"); }

std::string settings::compare() {
  return get(&Calls::compare).value_or(variable("TG_COMPARE").value_or(""));
}

int settings::beam() {
  static std::atomic<bool> warned = false;
  return std::min(read_level(&Calls::beam, "BEAM", "a count", warned), widest_beam);
}

double settings::beam_seconds() {
  if (const auto seconds = get(&Calls::beam_seconds)) return *seconds;
  const std::string text = variable("TG_BEAM_SECONDS").value_or("2");
  double seconds = 0;
  // Apple's std::from_chars reads no floats.
  std::istringstream number(text);
  number.imbue(std::locale::classic());
  if (!(number >> seconds) || !number.eof() || !(seconds > 0 && seconds <= longest_search))
    fail("TG_BEAM_SECONDS={} is not a time above 0 and up to {}", text, longest_search);
  return seconds;
}

std::string settings::schedules() {
  return get(&Calls::schedules).value_or(variable("TG_SCHEDULES").value_or(""));
}

std::string settings::trace() { return variable("TG_TRACE").value_or(""); }

std::string settings::viz() {
  // A bare VIZ may be another program's, so it names no file.
  const std::string text = variable("TG_VIZ").value_or(variable("VIZ") == "1" ? "1" : "0");
  return text == "0" ? "" : text == "1" ? "tg-viz.html" : text;
}

bool settings::shows_progress() { return !get(&Calls::log) && os::is_stderr_a_terminal(); }

void settings::set_validate(bool validate) { set(&Calls::validate, validate); }
void settings::set_compare(std::string dev) { set(&Calls::compare, std::move(dev)); }

}  // namespace tg::runtime

namespace tg {

using runtime::Calls;

void set_debug(int level) {
  if (level < 0) fail("set_debug: the level is {}, below 0", level);
  runtime::set(&Calls::debug, level);
  runtime::debug_level = level;
}

void set_plugin_path(std::vector<std::string> folders) {
  runtime::set(&Calls::plugin_path, std::move(folders));
}

void set_cache_dir(std::string folder) {
  if (folder.empty()) fail("set_cache_dir: the path is empty; set_use_disk(false) turns it off");
  runtime::set(&Calls::cache_dir, std::move(folder));
}

void set_threads(int count) {
  if (count < 0 || count > runtime::max_threads) {
    fail("set_threads: {} is not a count from 0 to {}", count, runtime::max_threads);
  }
  runtime::set(&Calls::threads, count);
}

void set_beam(int width) {
  if (width < 0) fail("set_beam: the width is {}, below 0", width);
  runtime::set(&Calls::beam, width);
}

void set_beam_seconds(double seconds) {
  if (!(seconds > 0 && seconds <= runtime::longest_search))
    fail("set_beam_seconds: {} is not a time above 0 and up to {}", seconds,
         runtime::longest_search);
  runtime::set(&Calls::beam_seconds, seconds);
}

void set_schedules(std::string path) { runtime::set(&Calls::schedules, std::move(path)); }

void set_jit_check(bool check) {
  runtime::set(&Calls::jit_check, check);
  runtime::jit_check_on = static_cast<int>(check);
}

void set_use_environment(bool use) {
  runtime::use_environment = use;
  runtime::debug_level = runtime::jit_check_on = runtime::unread;
}

void set_use_disk(bool use) { runtime::use_disk = use; }
void set_fusion(bool fuse) { runtime::fusion_on = fuse; }
void set_log_callback(LogCallback callback) { runtime::set(&Calls::log, std::move(callback)); }

}  // namespace tg

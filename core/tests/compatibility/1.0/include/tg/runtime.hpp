// The host application's controls. A call wins over the environment variable that it names.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tg/device.hpp"
#include "tg/export.hpp"

struct tg_plugin;

namespace tg {

class Tensor;

/// DEBUG: 1 devices, 2 each launch with its time, and for each new kernel 3 its schedule,
/// 4 its source, 5 its structured form, 6 its IR, 7 its assembly.
TG_API void set_debug(int level);
/// TG_PLUGIN_PATH: folders to search before the one beside the library.
TG_API void set_plugin_path(std::vector<std::string> folders);
/// Every folder that is searched for plugins, in order.
TG_API std::vector<std::string> plugin_folders();
/// TG_CACHE_DIR: where compiled kernels are kept.
TG_API void set_cache_dir(std::string folder);
/// TG_THREADS: host threads for devices that are opened from now on, and for compiling. With 0, all
/// that the process may use.
TG_API void set_threads(int count);
/// TG_JIT_CHECK: `jit` runs its function on every call, and throws if a replay would have differed.
TG_API void set_jit_check(bool check);
/// TG_VALIDATE: checks all that passes to and from a plugin, fills new buffers with NaN and guards
/// their ends. It throws if a device is open.
TG_API void set_validate(bool validate);
/// TG_COMPARE: runs each kernel on this device too, and throws at the first that differs. An empty
/// string turns that off. It throws if a device is open.
TG_API void set_compare(std::string dev);

/// BEAM: times other schedules of each new kernel, keeping this many at each turn, and stores the
/// fastest. 0 does not search.
TG_API void set_beam(int width);
/// TG_BEAM_SECONDS: the search of one kernel stops after this long. The default is 2.
TG_API void set_beam_seconds(double seconds);
/// TG_SCHEDULES: the file in which searches keep their results. A file that is named is used
/// without a search too. With an empty path, it is in the cache's folder.
TG_API void set_schedules(std::string path);
/// TG_TRACE: records a timeline for Perfetto. The file is written when the process ends, or when
/// this is called again; an empty path records nothing.
TG_API void set_trace(const std::string& path);
/// VIZ: likewise, for a page that shows the graphs that are planned from now on, their kernels and
/// their times.
TG_API void set_viz(const std::string& path);

/// Realizes a weight, and lets products keep copies of it in the layouts that they read fastest,
/// until it is changed or dropped. That takes its size again, and up to three times if it is used
/// in many shapes. It does nothing under `jit`, or to memory that is shared with other code.
TG_API void keep_packed(const Tensor& weight);

/// When false, DEV, DEBUG, BEAM, VIZ and the TG_ variables are ignored.
TG_API void set_use_environment(bool use);
/// When false, no kernel is read from the disk or written to it.
TG_API void set_use_disk(bool use);
/// When false, no rewrite rule runs and every operation is a kernel of its own.
TG_API void set_fusion(bool fuse);

/// Takes a message, which has no final newline, with its DEBUG level, or 0 for a warning. It is
/// called by one thread at a time, and must not call tg.
using LogCallback = std::function<void(int level, std::string_view message)>;
/// An empty callback restores the default, which writes to stderr.
TG_API void set_log_callback(LogCallback callback);

/// Adds a plugin that is linked into the program. It is preferred to any file of the same name.
TG_API void register_plugin(const tg_plugin* (*entry)(std::uint32_t, std::uint32_t));

/// Counts since the device was opened, and its memory now.
struct Statistics {
  std::int64_t plans_made = 0;        ///< graphs of a new structure, which were scheduled
  std::int64_t plan_cache_hits = 0;   ///< graphs that were replayed
  std::int64_t kernels_compiled = 0;  ///< by the plugin
  std::int64_t disk_cache_hits = 0;   ///< kernels that were read instead
  std::int64_t kernels_launched = 0;
  std::int64_t allocations = 0;  ///< buffers that were asked of the plugin
  std::int64_t bytes_in_use = 0;
  std::int64_t bytes_pooled = 0;  ///< idle, and kept for reuse
  std::int64_t peak_bytes = 0;    ///< the most in use since the last `trim`
};

TG_API Statistics statistics(Device device);
/// The sum over all open devices.
TG_API Statistics statistics();

/// Work that would take the device's buffers past `bytes` throws OutOfMemory. 0 lifts the limit.
TG_API void set_memory_limit(Device device, std::int64_t bytes);

/// Waits for every device, and gives back its pooled buffers.
TG_API void trim();

/// Waits for every device, frees all that it holds and closes it. No other thread may be using tg.
/// Earlier tensors can then only be dropped; a device that is named again is opened afresh.
TG_API void shutdown();

}  // namespace tg

// What the calls of tg/runtime.hpp have set, or else the environment, or else the default.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tg::runtime {

/// The DEBUG level from which each kind of message is logged.
enum class Level : std::uint8_t {
  Warning,
  Devices,
  Launches,
  Schedule,
  Source,
  Structured,
  Ir,
  Assembly,
};

bool logs(Level level);
/// Does nothing unless `logs(level)`.
void log(Level level, std::string_view message);

namespace settings {

/// Nothing if the environment names no device.
std::optional<std::string> dev();
/// Absolute, in the order of search, without the bundled folder.
std::vector<std::filesystem::path> plugin_path();
/// Nothing if no disk is to be used.
std::optional<std::filesystem::path> cache_dir();
/// 0 for all.
std::uint32_t threads();
bool fusion();
bool jit_check();
bool validate();
/// The DEV string of the device to compare with, or empty.
std::string compare();

int beam();
double beam_seconds();
/// Each is empty if the user named no such file.
std::string schedules();
std::string trace();
std::string viz();
/// Whether progress may be drawn: stderr is a terminal, and no callback takes the messages.
bool shows_progress();

void set_validate(bool validate);
void set_compare(std::string dev);

}  // namespace settings
}  // namespace tg::runtime

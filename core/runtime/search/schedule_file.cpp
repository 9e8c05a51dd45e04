#include "runtime/search/schedule_file.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <sstream>

#include "graph/check.hpp"
#include "os/path.hpp"
#include "tg/detail/whole_file.hpp"

namespace tg::runtime {
namespace {

constexpr std::string_view schedules_heading = "tg schedules 1";
constexpr std::size_t largest_schedule_file = 16 << 20;

/// Reads a word such as "tile=2".
bool read_knob(std::string_view word, lower::Tuning& tuning) {
  const std::size_t sign = word.find('=');
  const auto* knob = std::ranges::find(lower::knobs, word.substr(0, sign), &lower::KnobRange::name);
  if (sign == std::string_view::npos || knob == lower::knobs.end()) return false;
  int& value = tuning[knob - lower::knobs.begin()];
  const char* last = word.data() + word.size();
  const auto [end, error] = std::from_chars(word.data() + sign + 1, last, value);
  return error == std::errc() && end == last && value >= knob->low && value <= knob->high;
}

}  // namespace

Schedules read_schedules(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(os::to_path(path), error)) return {};
  const detail::FileContents file = detail::read_whole_file(path);
  if (file.bytes.size() > largest_schedule_file)
    fail("{} is over the 16 MiB that schedules may take", path);
  std::string_view text(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Schedules schedules;
  std::istringstream lines{std::string(text)};
  bool has_heading = false;
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    line.erase(line.find_last_not_of(" \t\r") + 1);
    has_heading = has_heading || line == schedules_heading;
    // Files that were joined have several headings.
    if (line.empty() || line == schedules_heading) continue;
    if (!has_heading) fail("{} does not begin with '{}'", path, schedules_heading);
    std::istringstream words(line);
    std::string key;
    StoredSchedule schedule;
    if (!(words >> key >> schedule.kernel) || key.size() != 32 ||
        key.find_first_not_of("0123456789abcdef") != std::string::npos)
      fail("line {} of {} does not begin with a key and a kernel's name", number, path);
    for (std::string word; words >> word;) {
      if (!read_knob(word, schedule.tuning))
        fail("line {} of {} has '{:.40}', which is no knob with a value in its range", number, path,
             word);
    }
    schedules[key] = std::move(schedule);
  }
  return schedules;
}

void write_schedules(const Schedules& schedules, const std::string& path) {
  std::string text(schedules_heading);
  for (const auto& [key, schedule] : schedules) {
    text += fmt::format("\n{} {}", key, schedule.kernel);
    for (std::size_t knob = 0; knob < lower::knobs.size(); ++knob) {
      if (schedule.tuning[knob] != 0)
        text += fmt::format(" {}={}", lower::knobs[knob].name, schedule.tuning[knob]);
    }
  }
  text += '\n';
  if (text.size() > largest_schedule_file)
    fail("{} would be over the 16 MiB that schedules may take", path);
  detail::write_whole_file(path, {std::as_bytes(std::span(text))});
}

}  // namespace tg::runtime

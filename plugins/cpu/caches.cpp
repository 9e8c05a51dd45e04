#include "caches.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <string>

#include "os/linux_files.hpp"

namespace tg::cpu {
namespace {

/// The number that the file starts with, or 0.
std::uint64_t read_number(const std::string& path) {
  const std::string text = os::first_line(path);
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// The file holds a mask of processors, in hexadecimal with commas.
int count_processors(const std::string& path) {
  int count = 0;
  for (const char digit : os::first_line(path)) {
    unsigned bits = 0;
    std::from_chars(&digit, &digit + 1, bits, 16);
    count += std::popcount(bits);
  }
  return std::max(count, 1);
}

}  // namespace

void describe_caches(tg_target& target) {
  target.cache_bytes[0] = 32 << 10;
  target.cache_bytes[1] = 512 << 10;
  target.cache_line_bytes = 64;
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    const std::uint64_t level = read_number(folder + "/level");
    if (level == 0) return;
    const std::uint64_t bytes = read_number(folder + "/size") << 10;
    if (level > 3 || bytes == 0 || os::first_line(folder + "/type") == "Instruction") continue;
    const int sharers = level < 3 ? count_processors(folder + "/shared_cpu_map") : 1;
    target.cache_bytes[level - 1] = bytes / sharers;
    if (const std::uint64_t line = read_number(folder + "/coherency_line_size");
        level == 1 && line > 0) {
      target.cache_line_bytes = static_cast<std::uint32_t>(line);
    }
  }
}

}  // namespace tg::cpu

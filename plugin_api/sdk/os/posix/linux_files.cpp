#include "os/linux_files.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "tg/sdk/entry.hpp"

namespace tg::os {
namespace {

/// 0 for what is not a positive number, such as "max" and "-1", which both mean no limit.
std::uint64_t number(std::string_view text) {
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// The folders of our cgroup and its ancestors, whose limits all apply. In a container the
/// innermost ones may not exist.
std::vector<std::string> cgroup_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream membership(root + "/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    // A line is ID:CONTROLLERS:PATH, with no controllers in version 2.
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const auto controllers = sdk::split(line.substr(first + 1, second - first - 1));
    if (!controllers.empty() && std::ranges::count(controllers, controller) == 0) continue;
    std::string folder = root + "/sys/fs/cgroup/";
    if (!controllers.empty()) folder.append(controller).append("/");
    folders.push_back(folder);
    for (const std::string& part : sdk::split(line.substr(second + 1), '/')) {
      folders.push_back(folder.append(part).append("/"));
    }
  }
  return folders;
}

}  // namespace

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

std::uint64_t cores_in_cgroup(std::uint64_t most, const std::string& root) {
  const auto limit = [&](std::uint64_t quota, std::uint64_t period) {
    if (quota > 0 && period > 0) most = std::min(most, (quota + period - 1) / period);
  };
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    const auto fields = sdk::split(first_line(folder + "cpu.max"), ' ');
    if (fields.size() == 2) limit(number(fields[0]), number(fields[1]));
    limit(number(first_line(folder + "cpu.cfs_quota_us")),
          number(first_line(folder + "cpu.cfs_period_us")));
  }
  return most;
}

std::uint64_t memory_in_cgroup(std::uint64_t most, const std::string& root) {
  for (const std::string& folder : cgroup_folders(root, "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (const auto limit = number(first_line(folder + file))) most = std::min(most, limit);
    }
  }
  return most;
}

}  // namespace tg::os

// What Linux tells in files. `root` stands for the file system's root.
#pragma once

#include <cstdint>
#include <string>

namespace tg::os {

/// Empty if the file cannot be read.
std::string first_line(const std::string& path);

/// Each gives `most`, or less under the limits of this process's cgroup.
std::uint64_t cores_in_cgroup(std::uint64_t most, const std::string& root = "");
std::uint64_t memory_in_cgroup(std::uint64_t most, const std::string& root = "");

}  // namespace tg::os

// How much of the host this process may use. `root` stands for the file system's root.
#pragma once

#include <cstdint>
#include <string>

namespace tg::sdk {

/// The processors in the affinity mask, or fewer under a cgroup's quota. At least 1.
std::uint32_t usable_cores(const std::string& root = "");

/// The bytes of physical memory, or fewer under a cgroup's limit.
std::uint64_t usable_memory(const std::string& root = "");

/// Empty if the file cannot be read.
std::string first_line(const std::string& path);

}  // namespace tg::sdk

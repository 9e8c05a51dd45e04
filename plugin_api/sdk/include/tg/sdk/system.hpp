// How much of the host this process may use.
#pragma once

#include <cstdint>

namespace tg::sdk {

/// The processors in the affinity mask, or fewer under a cgroup's quota. At least 1.
std::uint32_t usable_cores();

/// The bytes of physical memory, or fewer under the limit of a cgroup or a Windows job.
std::uint64_t usable_memory();

}  // namespace tg::sdk

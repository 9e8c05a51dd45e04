#include "tg/sdk/system.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "os/linux_files.hpp"

namespace tg::sdk {

std::uint32_t usable_cores() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return os::cores_in_cgroup(CPU_COUNT(&mask));
#endif
  return os::cores_in_cgroup(std::max(std::thread::hardware_concurrency(), 1U));
}

std::uint64_t usable_memory() {
  return os::memory_in_cgroup(static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) *
                              sysconf(_SC_PAGESIZE));
}

}  // namespace tg::sdk

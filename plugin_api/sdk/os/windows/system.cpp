#ifdef _WIN32

#include "tg/sdk/system.hpp"

#include <algorithm>
#include <bit>

#include "support.hpp"

namespace tg::sdk {

std::uint32_t usable_cores() {
  DWORD_PTR ours = 0, all = 0;
  // A mask covers one group of at most 64 processors.
  if (GetProcessAffinityMask(GetCurrentProcess(), &ours, &all) != FALSE && ours != all)
    return std::max(std::popcount(ours), 1);
  return std::max<DWORD>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

std::uint64_t usable_memory() {
  MEMORYSTATUSEX memory{sizeof memory};
  GlobalMemoryStatusEx(&memory);
  std::uint64_t bytes = memory.ullTotalPhys;
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job, nullptr);
  const DWORD limits = job.BasicLimitInformation.LimitFlags;
  if ((limits & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0)
    bytes = std::min<std::uint64_t>(bytes, job.JobMemoryLimit);
  if ((limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0)
    bytes = std::min<std::uint64_t>(bytes, job.ProcessMemoryLimit);
  return bytes;
}

}  // namespace tg::sdk

#endif

#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace tg::os {

void* map_pages(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

void* map_huge_pages(std::size_t bytes, std::size_t huge_page) {
  bytes += -bytes % sysconf(_SC_PAGESIZE);
  auto* const start = static_cast<std::byte*>(map_pages(bytes + huge_page));
  if (start == nullptr) return nullptr;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  if (skipped > 0) munmap(start, skipped);
  munmap(start + skipped + bytes, huge_page - skipped);
#ifdef MADV_HUGEPAGE
  madvise(start + skipped, bytes, MADV_HUGEPAGE);
#endif
  return start + skipped;
}

void unmap_pages(void* start, std::size_t bytes) { munmap(start, bytes); }

}  // namespace tg::os

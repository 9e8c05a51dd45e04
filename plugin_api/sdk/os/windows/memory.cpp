#ifdef _WIN32

#include "os/memory.hpp"

#include "support.hpp"

namespace tg::os {

void* map_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

/// Large pages take a privilege that users seldom have.
void* map_huge_pages(std::size_t bytes, std::size_t /*huge_page*/) { return map_pages(bytes); }

void unmap_pages(void* start, std::size_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }

}  // namespace tg::os

#endif

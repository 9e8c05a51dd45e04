#include "tg/sdk/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "tg/sdk/entry.hpp"
#include "tg/sdk/system.hpp"

namespace tg::sdk {
namespace {

constexpr std::uint64_t huge_page = HostMemory::huge_page;
/// From here on a block is mapped, so that freeing it gives the memory back to the system.
constexpr std::uint64_t mapped_from = 256 << 10;

std::atomic<std::uint64_t> live_bytes;

void* map(std::uint64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

void* map_huge_pages(std::uint64_t bytes) {
  bytes = round_up(bytes, sysconf(_SC_PAGESIZE));
  auto* const start = static_cast<std::byte*>(map(bytes + huge_page));
  if (start == nullptr) return nullptr;
  const std::uint64_t skipped = -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  if (skipped > 0) munmap(start, skipped);
  munmap(start + skipped + bytes, huge_page - skipped);
#ifdef MADV_HUGEPAGE
  madvise(start + skipped, bytes, MADV_HUGEPAGE);
#endif
  return start + skipped;
}

void* allocate(std::uint64_t bytes) {
  if (bytes >= huge_page) return map_huge_pages(bytes);
  if (bytes >= mapped_from) return map(bytes);
  return std::aligned_alloc(HostMemory::alignment, round_up(bytes, HostMemory::alignment));
}

}  // namespace

HostMemory::HostMemory(std::uint64_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  if (bytes <= capacity()) {
    const std::uint64_t total = live_bytes += bytes;
    if (total <= capacity()) data_ = static_cast<std::byte*>(allocate(bytes));
    if (data_ != nullptr) return;
    live_bytes -= bytes;
  }
  throw Failure(TG_OUT_OF_MEMORY, "the host has no room for " + std::to_string(bytes) +
                                      " bytes: this process may use " + std::to_string(capacity()) +
                                      ", and its buffers hold " + std::to_string(in_use()));
}

HostMemory::~HostMemory() {
  if (size_ >= mapped_from) {
    munmap(data_, size_);
  } else {
    std::free(data_);
  }
  live_bytes -= size_;
}

std::uint64_t HostMemory::capacity() {
  static const std::uint64_t bytes = usable_memory();
  return bytes;
}

std::uint64_t HostMemory::in_use() { return live_bytes; }

}  // namespace tg::sdk

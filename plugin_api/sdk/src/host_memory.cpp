#include "tg/sdk/host_memory.hpp"

#include <atomic>
#include <new>

#include "os/memory.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/system.hpp"

namespace tg::sdk {
namespace {

constexpr std::align_val_t heap_alignment{HostMemory::alignment};
/// From here on a block is mapped, so that freeing it gives the memory back to the system.
constexpr std::uint64_t mapped_from = 256 << 10;

std::atomic<std::uint64_t> live_bytes;

void* allocate_block(std::uint64_t bytes) {
  if (bytes >= HostMemory::huge_page) return os::map_huge_pages(bytes, HostMemory::huge_page);
  if (bytes >= mapped_from) return os::map_pages(bytes);
  return ::operator new(round_up(bytes, HostMemory::alignment), heap_alignment, std::nothrow);
}

}  // namespace

HostMemory::HostMemory(std::uint64_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  if (bytes <= capacity()) {
    const std::uint64_t total = live_bytes += bytes;
    if (total <= capacity()) data_ = static_cast<std::byte*>(allocate_block(bytes));
    if (data_ != nullptr) return;
    live_bytes -= bytes;
  }
  throw Failure(TG_OUT_OF_MEMORY, "the host has no room for " + std::to_string(bytes) +
                                      " bytes: this process may use " + std::to_string(capacity()) +
                                      ", and its buffers hold " + std::to_string(in_use()));
}

HostMemory::~HostMemory() {
  if (size_ >= mapped_from) {
    os::unmap_pages(data_, size_);
  } else {
    ::operator delete(data_, heap_alignment);
  }
  live_bytes -= size_;
}

std::uint64_t HostMemory::capacity() {
  static const std::uint64_t bytes = usable_memory();
  return bytes;
}

std::uint64_t HostMemory::in_use() { return live_bytes; }

}  // namespace tg::sdk

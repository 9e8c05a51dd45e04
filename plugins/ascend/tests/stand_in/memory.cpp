// AscendCL's memory and copies.
#include <cstring>

#include "runtime.hpp"

namespace model {
namespace {

constexpr int host_to_device = 1, device_to_host = 2, device_to_device = 3;

void check_copy(void* to, std::size_t room, const void* from, std::size_t bytes, int kind) {
  require(bytes <= room, "a copy is longer than its destination");
  require((allocation_of(to, bytes) != nullptr) == (kind != device_to_host) &&
              (allocation_of(from, bytes) != nullptr) == (kind != host_to_device),
          "a copy's memory is not of its kind, or not within one allocation");
}

}  // namespace

Allocation* allocation_of(const void* address, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  auto entry = runtime().allocations.upper_bound(first);
  if (entry == runtime().allocations.begin()) return nullptr;
  --entry;
  const std::size_t size = entry->second.bytes;
  const auto offset = static_cast<std::size_t>(first - entry->first);
  return offset <= size && bytes <= size - offset ? &entry->second : nullptr;
}

// NOLINTBEGIN(readability-identifier-naming)
TG_EXPORT int aclrtMalloc(void** address, std::size_t bytes, int policy) {
  return serve([&] {
    current_context();
    require(bytes > 0 && policy >= 0 && policy <= 2, "an allocation is empty, or has no policy");
    if (bytes >
        controls().memory_bytes - std::min(runtime().allocated_bytes, controls().memory_bytes))
      throw Refusal{no_memory, fmt::format("{} bytes are not free", bytes)};
    Allocation allocation(bytes);
    *address = allocation.start.get();
    runtime().allocations.emplace(static_cast<std::byte*>(*address), std::move(allocation));
    runtime().allocated_bytes += bytes;
  });
}

TG_EXPORT int aclrtFree(void* address) {
  return serve([&] {
    current_context();
    const auto entry = runtime().allocations.extract(static_cast<std::byte*>(address));
    require(!entry.empty(), "what is freed is no allocation");
    runtime().allocated_bytes -= entry.mapped().bytes;
  });
}

TG_EXPORT int aclrtGetMemInfo(int /*kind*/, std::size_t* free_bytes, std::size_t* total_bytes) {
  return serve([&] {
    current_context();
    *total_bytes = controls().memory_bytes;
    *free_bytes = *total_bytes - std::min<std::size_t>(runtime().allocated_bytes, *total_bytes);
  });
}

/// It waits for no stream.
TG_EXPORT int aclrtMemcpy(void* to, std::size_t room, const void* from, std::size_t bytes,
                          int kind) {
  return serve([&] {
    current_context();
    check_copy(to, room, from, bytes, kind);
    std::memcpy(to, from, bytes);
  });
}

TG_EXPORT int aclrtMemcpyAsync(void* to, std::size_t room, const void* from, std::size_t bytes,
                               int kind, void* stream) {
  return serve([&] {
    require(kind == device_to_device, "a stream is given memory that is not pinned");
    require(
        (reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % line == 0,
        "a copy on the device is not aligned to 64 bytes");
    find<Stream>(stream)->work.emplace_back([=] {
      check_copy(to, room, from, bytes, kind);
      std::memcpy(to, from, bytes);
    });
  });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace model

// Allocations and copies.
#include <cstring>

#include "state.hpp"

namespace stand_in {
namespace {

/// No host has such addresses. None is used twice.
CUdeviceptr next_address = CUdeviceptr{1} << 62;

std::size_t free_bytes() {
  std::size_t left = controls().memory_bytes;
  for (const auto& [address, bytes] : current().allocations) left -= std::min(left, bytes.size());
  return left;
}

void require_pinned(const void* host, std::size_t bytes) {
  const auto* start = static_cast<const std::byte*>(host);
  auto found = current().pinned.upper_bound(start);
  require(found != current().pinned.begin() &&
              start + bytes <= std::prev(found)->first + std::prev(found)->second.size(),
          "an asynchronous copy has pinned memory");
}

}  // namespace

Work device_copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  require(to + bytes <= from || from + bytes <= to, "the sides of a copy are apart");
  current().bytes_at(to, bytes);
  current().bytes_at(from, bytes);
  return
      [=] { std::memcpy(current().bytes_at(to, bytes), current().bytes_at(from, bytes), bytes); };
}

}  // namespace stand_in

using namespace stand_in;

ptx::Region CUctx_st::region_at(CUdeviceptr address) {
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return {};
  auto& [base, bytes] = *--found;
  return address - base < bytes.size() ? ptx::Region{base, bytes} : ptx::Region{};
}

std::byte* CUctx_st::bytes_at(CUdeviceptr address, std::size_t count) {
  const ptx::Region region = region_at(address);
  require(count > 0 && address - region.base + count <= region.bytes.size(),
          "a copy lies within a live allocation of its context");
  return &region.bytes[address - region.base];
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return call([&] {
    require(bytes > 0, "an allocation has bytes");
    if (bytes > free_bytes()) throw Status{CUDA_ERROR_OUT_OF_MEMORY};
    current().allocations[*address = next_address].assign(bytes, std::byte{0xFF});
    next_address += (bytes / 256 + 2) * 256;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(
      [&] { require(current(true).allocations.erase(address) == 1, "memory is freed once"); });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return call([&] {
    *free = free_bytes();
    *total = Controls().memory_bytes;
  });
}

CUresult cuMemHostAlloc(void** host, std::size_t bytes, unsigned flags) {
  return call([&] {
    require(flags == 0 && bytes > 0, "pinned memory has bytes and no flags");
    std::vector<std::byte> memory(bytes);
    *host = memory.data();
    current().pinned[static_cast<std::byte*>(*host)] = std::move(memory);
  });
}

CUresult cuMemFreeHost(void* host) {
  return call([&] {
    require(current(true).pinned.erase(static_cast<std::byte*>(host)) == 1, "memory is freed once");
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return call([&] {
    require_pinned(from, bytes);
    find(stream)->queue.emplace_back(
        [=] { std::memcpy(current().bytes_at(to, bytes), from, bytes); });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call([&] {
    require_pinned(to, bytes);
    find(stream)->queue.emplace_back(
        [=] { std::memcpy(to, current().bytes_at(from, bytes), bytes); });
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call([&] { find(stream)->queue.push_back(device_copy(to, from, bytes)); });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call([&] {
    require(flags == 0 && peer != &current(), "a peer is another context, and has no flags");
    // Cards of different generations have no link.
    if (peer->capability != current().capability) throw Status{CUDA_ERROR_PEER_ACCESS_UNSUPPORTED};
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext destination, CUdeviceptr from,
                           CUcontext source, std::size_t bytes, CUstream stream) {
  return call([&] {
    ++controls().peer_copies;
    find(stream)->queue.emplace_back([=] {
      std::memcpy(destination->bytes_at(to, bytes), source->bytes_at(from, bytes), bytes);
    });
  });
}

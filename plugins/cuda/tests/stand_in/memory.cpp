// Allocations and copies.
#include "state.hpp"

using namespace stand_in;

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return call([&] { *address = current().memory.allocate(bytes); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call([&] { context().memory.free(address); });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return call([&] {
    *free = current().memory.free_bytes();
    *total = Controls().memory_bytes;
  });
}

CUresult cuMemHostAlloc(void** host, std::size_t bytes, unsigned flags) {
  return call([&] { *host = current().pin(bytes, flags); });
}

CUresult cuMemFreeHost(void* host) {
  return call([&] { context().pinned.free(address_of(host)); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return call([&] {
    find(stream)->work.push_back(
        copy_between(current().memory, to, current().pinned, address_of(from), bytes));
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call([&] {
    find(stream)->work.push_back(
        copy_between(current().pinned, address_of(to), current().memory, from, bytes));
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call([&] { find(stream)->work.push_back(device_copy(to, from, bytes)); });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call([&] {
    require(flags == 0 && peer != &current(), "a peer is another context, and has no flags");
    // Cards of different generations have no link.
    if (peer->capability != context().capability) throw Status{CUDA_ERROR_PEER_ACCESS_UNSUPPORTED};
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext destination, CUdeviceptr from,
                           CUcontext source, std::size_t bytes, CUstream stream) {
  return call([&] {
    find(stream)->work.push_back(
        copy_between(destination->memory, to, source->memory, from, bytes));
    ++controls().peer_copies;
  });
}

// Memory, streams and events.
#include <bit>

#include "state.hpp"

struct ihipEvent_t : stand_in::Event {};

namespace stand_in {
namespace {

hipError_t release(Memory Device::* kind, void* pointer) {
  return call([&] {
    Card* owner = &current_card();
    for (Card& card : cards())
      owner = (card.*kind).region_at(address_of(pointer)).bytes.empty() ? owner : &card;
    (owner->*kind).free(address_of(pointer));
  });
}

}  // namespace

Work copy_of(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind) {
  require(kind >= hipMemcpyHostToDevice && kind <= hipMemcpyDeviceToDevice,
          "a copy has a direction");
  Device& device = current();
  return copy_between(kind == hipMemcpyDeviceToHost ? device.pinned : device.memory, address_of(to),
                      kind == hipMemcpyHostToDevice ? device.pinned : device.memory,
                      address_of(from), bytes);
}

}  // namespace stand_in

using namespace stand_in;

hipError_t hipMalloc(void** pointer, std::size_t bytes) {
  return call([&] { *pointer = std::bit_cast<void*>(current().memory.allocate(bytes)); });
}

hipError_t hipHostMalloc(void** pointer, std::size_t bytes, unsigned flags) {
  return call([&] { *pointer = current().pin(bytes, flags); });
}

hipError_t hipFree(void* pointer) { return release(&Device::memory, pointer); }
hipError_t hipHostFree(void* pointer) { return release(&Device::pinned, pointer); }

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total) {
  return call([&] {
    *free = current().memory.free_bytes();
    *total = Controls().memory_bytes;
  });
}

hipError_t hipPointerGetAttribute(void* value, hipPointer_attribute attribute, void* pointer) {
  return call([&] {
    require(attribute == HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the attribute is implemented");
    for (int ordinal = 0; ordinal < std::ssize(cards()); ++ordinal) {
      *static_cast<int*>(value) = ordinal;
      if (!card_at(ordinal).memory.region_at(address_of(pointer)).bytes.empty()) return;
    }
    throw Status{hipErrorInvalidValue};
  });
}

hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return call([&] { find(stream)->work.push_back(copy_of(to, from, bytes, kind)); });
}

hipError_t hipMemcpyPeerAsync(void* to, int destination, const void* from, int source,
                              std::size_t bytes, hipStream_t stream) {
  return call([&] {
    find(stream)->work.push_back(copy_between(card_at(destination).memory, address_of(to),
                                              card_at(source).memory, address_of(from), bytes));
    ++controls().peer_copies;
  });
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  return call([&] { add(stream).fault = &current_card().fault; });
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned flags) {
  return call([&] {
    require(flags == 0, "a callback has no flags");
    find(stream)->work.emplace_back([=] { callback(stream, hipSuccess, data); });
  });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return call([&] { find(stream)->drain(); });
}

hipError_t hipStreamDestroy(hipStream_t stream) { return destroy(stream); }

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return call([&] { add(event).is_timed = (flags & hipEventDisableTiming) == 0; });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return call([&] { find(event)->record(find(stream)); });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return call([&] { find(event)->query(); });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return call([&] { find(event)->synchronize(); });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return call([&] { *milliseconds = find(start)->milliseconds_to(*find(end)); });
}

hipError_t hipEventDestroy(hipEvent_t event) { return destroy(event); }

// A stand-in for libamdhip64.so.5, typed by AMD's header.
#pragma once

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#pragma GCC visibility pop

#include "streams.hpp"

struct ihipStream_t : stand_in::Queue {};

namespace stand_in {

struct Card : Device {
  std::string arch;
  int multiprocessors = 4;
  int shared_bytes = 64 << 10;
};

/// One for each of the chips, with an MI300X first.
std::span<Card> cards();
Card& card_at(int ordinal);
/// The thread's, even if it is lost.
Card& current_card();

/// Runs a call, and keeps a failure as the thread's last error.
hipError_t call(const Work& body);

/// Unlike the other calls, those that release something take it from any device.
template <typename Kind>
hipError_t destroy(Kind* handle) {
  return call([&] {
    Card* owner = &current_card();
    for (Card& card : cards()) owner = card.objects.has(handle) ? &card : owner;
    owner->objects.remove(handle);
  });
}

/// Checks a copy on the current device, which the result makes.
Work copy_of(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind);

}  // namespace stand_in

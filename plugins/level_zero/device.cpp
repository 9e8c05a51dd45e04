#include "device.hpp"

#include "tg/sdk/entry.hpp"

namespace tg::level_zero {
namespace {

Found unless_obstructed(Found found) {
  if (!found.obstacle.empty()) throw sdk::Failure(TG_NO_DEVICE, found.obstacle);
  return found;
}

}  // namespace

Device::Device(Found found)
    : found_(unless_obstructed(std::move(found))),
      context_(found_.driver, found_.device),
      queue_(context_, found_.queue_group) {}

tg_buffer* Device::allocate(std::uint64_t bytes) const {
  // A driver may promise more than it has, and fail only when the memory is used.
  if (bytes > found_.memory_bytes) {
    throw sdk::Failure(TG_OUT_OF_MEMORY, std::to_string(bytes) + " bytes are wanted, of " +
                                             std::to_string(found_.memory_bytes));
  }
  auto memory = context_.device_memory(bytes, bytes > found_.properties.maxMemAllocSize);
  return sdk::new_buffer({reinterpret_cast<std::uintptr_t>(memory.get()), bytes, memory});
}

std::uint64_t Device::elapsed_nanoseconds() const {
  const auto ticks = queue_.timestamps();
  // The clock wraps round.
  const std::uint32_t bits = found_.properties.timestampValidBits;
  const std::uint64_t mask = bits == 0 || bits >= 64 ? UINT64_MAX : (std::uint64_t{1} << bits) - 1;
  return ((ticks[1] - ticks[0]) & mask) * found_.properties.timerResolution;
}

}  // namespace tg::level_zero

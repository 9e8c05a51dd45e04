#include "queue.hpp"

#include <bit>

#include "commands.hpp"

namespace tg::cuda {
namespace {

Handle event_of(const std::shared_ptr<void>& event) { return static_cast<Handle>(event.get()); }

}  // namespace

// With no flags, the stream keeps in order with the default one, which imported memory comes from.
Queue::Queue()
    : driver_(cu()),
      stream_(sdk::create(driver_.cuStreamCreate, driver_.cuStreamDestroy_v2, 0)),
      staging_(sdk::create(driver_.cuMemHostAlloc, driver_.cuMemFreeHost, staging_bytes, 0)) {}

void Queue::enqueue_dispatch(const tg_command& dispatch) { Launch(dispatch).enqueue(get()); }

void Queue::enqueue_copy(std::uint32_t kind, Address to, Address from, std::uint64_t bytes) {
  if (kind == TG_COMMAND_UPLOAD) {
    driver_.cuMemcpyHtoDAsync_v2(to, std::bit_cast<const void*>(from), bytes, get());
  } else if (kind == TG_COMMAND_DOWNLOAD) {
    driver_.cuMemcpyDtoHAsync_v2(std::bit_cast<void*>(to), from, bytes, get());
  } else {
    driver_.cuMemcpyDtoDAsync_v2(to, from, bytes, get());
  }
}

void Queue::enqueue_on_host(HostCopy& copy) {
  driver_.cuLaunchHostFunc(get(), [](void* data) { static_cast<HostCopy*>(data)->run(); }, &copy);
}

Queue::Event Queue::record(bool timed) {
  Owned event =
      sdk::create(driver_.cuEventCreate, driver_.cuEventDestroy_v2, timed ? 0 : api::no_timing);
  driver_.cuEventRecord(event.get(), get());
  return event;
}

bool Queue::has_happened(const Event& event) const {
  const Result code = driver_.cuEventQuery.unchecked(event_of(event));
  if (code != api::not_ready) check(code, driver_.cuEventQuery.name);
  return code == api::success;
}

void Queue::wait_for(const Event& event) const { driver_.cuEventSynchronize(event_of(event)); }

float Queue::milliseconds_between(const Event& start, const Event& end) const {
  float milliseconds = 0;
  driver_.cuEventElapsedTime(&milliseconds, event_of(start), event_of(end));
  return milliseconds;
}

void Queue::drain() noexcept { driver_.cuStreamSynchronize.unchecked(get()); }

}  // namespace tg::cuda

#include "queue.hpp"

#include "program.hpp"

namespace tg::amd {
namespace {

Handle handle_of(const std::shared_ptr<void>& event) { return static_cast<Handle>(event.get()); }

}  // namespace

// With no flags, the stream keeps in order with the default one, which imported memory comes from.
Queue::Queue()
    : driver_(hip()),
      stream_(sdk::create(driver_.hipStreamCreate, driver_.hipStreamDestroy)),
      staging_(sdk::create(driver_.hipHostMalloc, driver_.hipHostFree, staging_bytes, 0U)) {}

void Queue::enqueue_dispatch(const tg_command& dispatch) {
  const Launch launch(dispatch);
  const KernelNode& k = launch.node();
  driver_.hipModuleLaunchKernel(dispatch.program->function, k.grid[0], k.grid[1], k.grid[2],
                                k.block[0], k.block[1], k.block[2], 0, get(), nullptr, k.extra);
}

void Queue::enqueue_copy(std::uint32_t kind, std::uint64_t to, std::uint64_t from,
                         std::uint64_t bytes) {
  const int direction = kind == TG_COMMAND_UPLOAD     ? api::host_to_device
                        : kind == TG_COMMAND_DOWNLOAD ? api::device_to_host
                                                      : api::device_to_device;
  driver_.hipMemcpyAsync(pointer(to), pointer(from), bytes, direction, get());
}

// ROCm 5.2 has no hipLaunchHostFunc.
void Queue::enqueue_on_host(HostCopy& copy) {
  const auto run = [](Handle /*stream*/, Result status, void* data) {
    if (status == api::success) static_cast<const HostCopy*>(data)->run();
  };
  driver_.hipStreamAddCallback(get(), run, &copy, 0);
}

Queue::Event Queue::record(bool timed) {
  Owned event = sdk::create(driver_.hipEventCreateWithFlags, driver_.hipEventDestroy,
                            timed ? 0U : api::no_timing);
  driver_.hipEventRecord(event.get(), get());
  return event;
}

bool Queue::has_happened(const Event& event) const {
  const Result code = driver_.hipEventQuery.unchecked(handle_of(event));
  if (code != api::not_ready) check(code, driver_.hipEventQuery.name);
  return succeeded(code);  // HIP keeps "not ready" as the thread's last error too.
}

void Queue::wait_for(const Event& event) const { driver_.hipEventSynchronize(handle_of(event)); }

float Queue::milliseconds_between(const Event& start, const Event& end) const {
  float milliseconds = 0;
  driver_.hipEventElapsedTime(&milliseconds, handle_of(start), handle_of(end));
  return milliseconds;
}

void Queue::drain() noexcept { driver_.hipStreamSynchronize.unchecked(get()); }

}  // namespace tg::amd

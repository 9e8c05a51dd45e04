#include "connection.hpp"

#include <utility>

#include "abort_trap.hpp"

namespace tg::webgpu {

Connection::Connection(const Found& found)
    : has_timestamps_(gpu().wgpuAdapterHasFeature(found.adapter, WGPUFeatureName_TimestampQuery) !=
                      0) {
  const auto on_loss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView message,
                          void* self,
                          void*) { static_cast<Connection*>(self)->lose(to_text(message)); };
  const auto on_error = [](const WGPUDevice*, WGPUErrorType type, WGPUStringView message,
                           void* self, void*) {
    std::optional<sdk::Failure>& error = static_cast<Connection*>(self)->error_;
    if (error) return;
    error.emplace(type == WGPUErrorType_OutOfMemory ? TG_OUT_OF_MEMORY : TG_ERROR,
                  "WebGPU reports: " + std::string(to_text(message)));
  };
  const auto on_answer = [](WGPURequestDeviceStatus status, WGPUDevice device,
                            WGPUStringView message, void* self, void*) {
    auto& connection = *static_cast<Connection*>(self);
    if (status == WGPURequestDeviceStatus_Success) return connection.device_.reset(device);
    connection.error_.emplace(TG_NO_DEVICE,
                              "the adapter does not open: " + std::string(to_text(message)));
  };
  const WGPUFeatureName timestamps = WGPUFeatureName_TimestampQuery;
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = has_timestamps_ ? 1U : 0U,
      .requiredFeatures = &timestamps,
      .requiredLimits = &found.limits,
      .deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_loss, this},
      .uncapturedErrorCallbackInfo = {nullptr, on_error, this}};
  gpu().wgpuAdapterRequestDevice(found.adapter, &descriptor,
                                 {nullptr, WGPUCallbackMode_AllowSpontaneous, on_answer, this});
  check();
  if (!device_) throw sdk::Failure(TG_NO_DEVICE, "the adapter gave no answer");
  queue_.reset(gpu().wgpuDeviceGetQueue(device()));
}

Connection::~Connection() {
  if (!is_lost()) return;
  // Releasing them polls the device, and wgpu-native aborts if that fails.
  [[maybe_unused]] const std::pair abandoned{queue_.release(), device_.release()};
}

void Connection::check() {
  if (loss_) throw sdk::Failure(*loss_);
  if (const auto error = std::exchange(error_, std::nullopt)) throw sdk::Failure(*error);
}

void Connection::lose(std::string_view cause) {
  if (!loss_) loss_.emplace(TG_DEVICE_LOST, "the WebGPU device is lost: " + std::string(cause));
}

void Connection::call_fragile(const std::function<void()>& call) {
  check();
  if (!survives(call)) lose("wgpu-native gave up, and wrote its reason to stderr");
  check();
}

void Connection::submit(WGPUCommandBuffer commands) {
  call_fragile([&, &driver = gpu()] { driver.wgpuQueueSubmit(queue(), 1, &commands); });
}

void Connection::poll() {
  call_fragile([&, &driver = gpu()] { driver.wgpuDevicePoll(device(), 0, nullptr); });
}

Buffer Connection::new_buffer(std::uint64_t bytes, WGPUBufferUsage usage) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = round_up(bytes, 4)};
  Buffer buffer(gpu().wgpuDeviceCreateBuffer(device(), &descriptor));
  check();
  return buffer;
}

}  // namespace tg::webgpu

// A WGPUDevice and its queue, with the errors that it reports turned into exceptions.
#pragma once

#include <functional>
#include <optional>

#include "discovery.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::webgpu {

/// One thread at a time may use it. wgpu-native calls back only from within a call on the device.
class Connection {
 public:
  explicit Connection(const Found& found);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  WGPUDevice device() const { return device_.get(); }
  WGPUQueue queue() const { return queue_.get(); }
  bool has_timestamps() const { return has_timestamps_; }

  /// Throws the first error since the last check. A loss is thrown for ever.
  void check();
  void lose(std::string_view cause);
  bool is_lost() const { return loss_.has_value(); }

  /// These two check before and after.
  void submit(WGPUCommandBuffer commands);
  void poll();

  /// Of whole words.
  Buffer new_buffer(std::uint64_t bytes, WGPUBufferUsage usage);

 private:
  void call_fragile(const std::function<void()>& call);

  std::optional<sdk::Failure> error_;
  std::optional<sdk::Failure> loss_;
  bool has_timestamps_;
  Owned<WGPUDevice, &Driver::wgpuDeviceRelease> device_;
  Owned<WGPUQueue, &Driver::wgpuQueueRelease> queue_;
};

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace tg::webgpu

#pragma once

#include <string>
#include <string_view>

#include "tg/export.hpp"

namespace tg {

namespace runtime {
class OpenDevice;
}

/// A handle to an open device. Two DEV strings that mean the same device give equal handles.
class TG_API Device {
 public:
  /// Opens `NAME[:INDEX][:RENDERER[:ARCH]]`, or throws an Error that says why it cannot.
  Device(std::string_view dev);
  Device(const char* dev) : Device(std::string_view(dev)) {}
  Device(const std::string& dev) : Device(std::string_view(dev)) {}
  explicit Device(runtime::OpenDevice& device) : device_(&device) {}

  /// The DEV string that opens this device.
  const std::string& str() const;
  /// For tg's own use.
  runtime::OpenDevice& impl() const { return *device_; }
  bool operator==(const Device&) const = default;

 private:
  runtime::OpenDevice* device_;
};

/// The device that `set_default_device` or DEV names, or else the best one that works.
TG_API Device default_device();
TG_API void set_default_device(Device device);
/// Whether the device opens. If it does, it stays open.
TG_API bool is_available(std::string_view dev);

}  // namespace tg

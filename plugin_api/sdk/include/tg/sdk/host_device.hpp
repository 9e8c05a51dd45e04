// The allocator and launcher of a device that computes in host memory, and finishes each command
// before `submit` returns. A plugin adds `open`, a compiler and its own HostDevice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "tg/plugin.h"
#include "tg/sdk/host_memory.hpp"

namespace tg::sdk {

/// What a tg_buffer of a HostDevice is.
struct HostBuffer {
  std::span<std::byte> bytes;
  /// Empty for imported memory.
  HostMemory owned;
};

/// Throws if the binding reaches outside its buffer.
std::span<std::byte> bytes_of(const tg_binding& binding);

/// Throws unless the dispatch has the bindings and scalars that its program takes.
void require_arguments(const tg_command& dispatch, std::size_t bindings, std::size_t scalars);

class HostProgram {
 public:
  virtual ~HostProgram() = default;
  virtual void run(const tg_command& dispatch) = 0;
};

class HostDevice {
 public:
  virtual ~HostDevice() = default;
  virtual std::unique_ptr<HostProgram> load(std::string_view blob) = 0;
  /// Sees each new buffer.
  virtual void initialize(std::span<std::byte> /*bytes*/) {}

  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  /// Of the latest timed batch.
  std::uint64_t elapsed_nanoseconds() const { return elapsed_nanoseconds_; }

 private:
  tg_ticket latest_ticket_ = 0;
  std::uint64_t elapsed_nanoseconds_ = 0;
};

/// Throws unless `index` is 0: the host is one device.
void require_first_device(std::uint32_t index);
/// The handle that `open` returns.
tg_device* to_handle(std::unique_ptr<HostDevice> device);
void close_host_device(tg_device* device);

extern const tg_allocator_api host_allocator;
extern const tg_launcher_api host_launcher;

/// The table of a plugin that uses those two. It points to its arguments.
tg_plugin host_plugin(const char* name, const char* version, const tg_device_api& device,
                      const tg_compiler_api& compiler);

}  // namespace tg::sdk

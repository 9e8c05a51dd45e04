// Turns commands into WebGPU's, in their order.
#pragma once

#include <array>
#include <span>

#include "program.hpp"

namespace tg::webgpu {

/// What every tg_buffer is made with.
inline const WGPUBufferUsage storage_usage =
    WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;

/// Bytes of a buffer, with any alignment.
struct Range {
  WGPUBuffer buffer = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;

  /// Throws if it reaches outside its buffer.
  static Range of(const tg_binding& binding);
  /// The whole words that hold it.
  Range words() const { return {buffer, offset / 4 * 4, round_up(offset % 4 + bytes, 4)}; }
  bool is_aligned() const { return offset % 4 == 0 && bytes % 4 == 0; }
};

class Recorder {
 public:
  Recorder(Connection& connection, const WGPULimits& limits);

  void dispatch(const tg_program& program, std::span<const Range> bindings,
                std::span<const std::uint64_t> scalars, std::array<std::uint32_t, 3> grid);
  /// It has read `host` when it returns.
  void upload(const void* host, Range to);
  void copy(Range from, Range to);
  /// A new buffer that will hold `from.words()`.
  Buffer copy_words(Range from, WGPUBufferUsage usage);
  /// Notes the device's time at a batch's start, or at its end, which gives both in ticks.
  void start_timer();
  Range stop_timer();

  /// Submits what has been recorded.
  void flush();
  void discard();

 private:
  WGPUCommandEncoder encoder();
  /// Ends the open compute pass, as anything but a dispatch requires.
  WGPUCommandEncoder outside_pass();
  void note_time(std::uint32_t query);
  void copy_bytes(Range from, Range to);

  Connection& connection_;
  std::uint32_t scalar_alignment_;
  /// WebGPU clears a new buffer.
  Buffer zero_;
  /// It is written anew before each submission, from `scalars_`.
  Buffer uniforms_;
  std::vector<std::uint64_t> scalars_;
  Owned<WGPUQuerySet, &Driver::wgpuQuerySetRelease> timer_;
  Buffer ticks_;
  std::optional<tg_program> byte_copier_;
  Owned<WGPUCommandEncoder, &Driver::wgpuCommandEncoderRelease> encoder_;
  Owned<WGPUComputePassEncoder, &Driver::wgpuComputePassEncoderRelease> pass_;
};

}  // namespace tg::webgpu

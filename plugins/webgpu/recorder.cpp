#include "recorder.hpp"

#include <algorithm>
#include <cstring>

namespace tg::webgpu {
namespace {

constexpr std::uint64_t uniform_bytes = 64 << 10;

// WebGPU copies only whole words. Here an invocation fills one word of the destination.
constexpr std::uint32_t copier_row_words = 64 * 1024;
constexpr std::string_view copier_source = R"(
struct Move { @size(8) source: u32, @size(8) destination: u32, @size(16) bytes: u32 }
@group(0) @binding(0) var<storage> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;
@group(0) @binding(8) var<uniform> job: Move;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let word = job.destination / 4 + id.y * 65536 + id.x;
  if word * 4 >= job.destination + job.bytes { return; }
  var value = destination[word];
  for (var i = 0u; i < 4; i++) {
    let position = word * 4 + i - job.destination;
    if position >= job.bytes { continue; }
    let at = job.source + position;
    value = insertBits(value, source[at / 4] >> (at % 4 * 8), i * 8, 8u);
  }
  destination[word] = value;
})";
static_assert(scalars_binding == 8, "the source above binds its scalars there");

}  // namespace

Range Range::of(const tg_binding& binding) {
  auto* const buffer = reinterpret_cast<WGPUBuffer>(binding.buffer);
  const std::uint64_t size = buffer == nullptr ? 0 : gpu().wgpuBufferGetSize(buffer);
  if (binding.bytes == 0 || binding.offset > size || binding.bytes > size - binding.offset)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a binding is empty, or reaches outside its buffer");
  return {buffer, binding.offset, binding.bytes};
}

Recorder::Recorder(Connection& connection, const WGPULimits& limits)
    : connection_(connection),
      scalar_alignment_(limits.minUniformBufferOffsetAlignment),
      zero_(connection.new_buffer(16, WGPUBufferUsage_Uniform)),
      uniforms_(
          connection.new_buffer(uniform_bytes, WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)) {
  if (!connection.has_timestamps()) return;
  const WGPUQuerySetDescriptor queries{.type = WGPUQueryType_Timestamp, .count = 2};
  timer_.reset(gpu().wgpuDeviceCreateQuerySet(connection.device(), &queries));
  ticks_ = connection.new_buffer(16, WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
}

WGPUCommandEncoder Recorder::encoder() {
  if (!encoder_)
    encoder_.reset(gpu().wgpuDeviceCreateCommandEncoder(connection_.device(), nullptr));
  return encoder_.get();
}

WGPUCommandEncoder Recorder::outside_pass() {
  if (pass_) gpu().wgpuComputePassEncoderEnd(pass_.get());
  pass_.reset();
  return encoder();
}

void Recorder::dispatch(const tg_program& program, std::span<const Range> bindings,
                        std::span<const std::uint64_t> scalars, std::array<std::uint32_t, 3> grid) {
  std::vector<WGPUBindGroupEntry> entries;
  const auto bind = [&](std::size_t binding, Range range) {
    entries.push_back({.binding = static_cast<std::uint32_t>(binding),
                       .buffer = range.buffer,
                       .offset = range.offset,
                       .size = round_up(range.bytes, 4)});
  };
  for (std::size_t i = 0; i < bindings.size(); ++i) bind(i, bindings[i]);
  bind(zero_binding, {zero_.get(), 0, 16});
  if (const std::uint32_t bytes = program.signature.scalar_bytes(); bytes > 0) {
    const std::uint64_t room = round_up(bytes, scalar_alignment_);
    if (8 * scalars_.size() + room > uniform_bytes) flush();
    const std::size_t first = scalars_.size();
    scalars_.insert(scalars_.end(), scalars.begin(), scalars.end());
    scalars_.resize(first + room / 8);
    bind(scalars_binding, {uniforms_.get(), 8 * first, bytes});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = program.layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  const Owned<WGPUBindGroup, &Driver::wgpuBindGroupRelease> group(
      gpu().wgpuDeviceCreateBindGroup(connection_.device(), &descriptor));
  if (!pass_) pass_.reset(gpu().wgpuCommandEncoderBeginComputePass(encoder(), nullptr));
  gpu().wgpuComputePassEncoderSetPipeline(pass_.get(), program.pipeline.get());
  gpu().wgpuComputePassEncoderSetBindGroup(pass_.get(), 0, group.get(), 0, nullptr);
  gpu().wgpuComputePassEncoderDispatchWorkgroups(pass_.get(), grid[0], grid[1], grid[2]);
}

void Recorder::upload(const void* host, Range to) {
  const auto write = [&](WGPUBuffer buffer, std::uint64_t offset, const void* data,
                         std::uint64_t bytes) {
    if (bytes > 0) gpu().wgpuQueueWriteBuffer(connection_.queue(), buffer, offset, data, bytes);
  };
  // Such a write goes ahead of all that is not yet submitted.
  if (encoder_) flush();
  const auto* next = static_cast<const std::byte*>(host);
  // Whole words go straight to their place, and the bytes on either side through the copier.
  const std::uint64_t head = std::min(round_up(to.offset, 4) - to.offset, to.bytes);
  const std::uint64_t body = (to.bytes - head) / 4 * 4;
  write(to.buffer, to.offset + head, next + head, body);
  for (const auto& [start, bytes] :
       {std::pair{std::uint64_t{0}, head}, {head + body, to.bytes - head - body}}) {
    if (bytes == 0) continue;
    std::uint32_t word = 0;
    std::memcpy(&word, next + start, bytes);
    const Buffer staged = connection_.new_buffer(4, storage_usage);
    write(staged.get(), 0, &word, 4);
    copy_bytes({staged.get(), 0, bytes}, {to.buffer, to.offset + start, bytes});
  }
}

void Recorder::copy(Range from, Range to) {
  Buffer staged;
  if (from.buffer == to.buffer) {
    staged = copy_words(from, storage_usage);
    from = {staged.get(), from.offset % 4, from.bytes};
  }
  if (!from.is_aligned() || !to.is_aligned()) return copy_bytes(from, to);
  gpu().wgpuCommandEncoderCopyBufferToBuffer(outside_pass(), from.buffer, from.offset, to.buffer,
                                             to.offset, to.bytes);
}

Buffer Recorder::copy_words(Range from, WGPUBufferUsage usage) {
  Buffer words = connection_.new_buffer(from.words().bytes, usage | WGPUBufferUsage_CopyDst);
  copy(from.words(), {words.get(), 0, from.words().bytes});
  return words;
}

void Recorder::copy_bytes(Range from, Range to) {
  if (!byte_copier_)
    byte_copier_.emplace(connection_, Signature{.bindings = 2, .written = 2, .scalars = 3},
                         copier_source);
  const auto words = static_cast<std::uint32_t>(to.words().bytes / 4);
  dispatch(*byte_copier_,
           std::array{Range{from.buffer, 0, from.offset + from.bytes},
                      Range{to.buffer, 0, to.offset + to.bytes}},
           std::array{from.offset, to.offset, to.bytes},
           {(std::min(words, copier_row_words) + 63) / 64, (words - 1) / copier_row_words + 1, 1});
}

void Recorder::note_time(std::uint32_t query) {
  // Only a pass can do that, so here is an empty one.
  const WGPUComputePassTimestampWrites writes{timer_.get(), query, WGPU_QUERY_SET_INDEX_UNDEFINED};
  const WGPUComputePassDescriptor descriptor{.timestampWrites = &writes};
  pass_.reset(gpu().wgpuCommandEncoderBeginComputePass(outside_pass(), &descriptor));
}

void Recorder::start_timer() { note_time(0); }

Range Recorder::stop_timer() {
  note_time(1);
  gpu().wgpuCommandEncoderResolveQuerySet(outside_pass(), timer_.get(), 0, 2, ticks_.get(), 0);
  return {ticks_.get(), 0, 16};
}

void Recorder::flush() {
  const Owned<WGPUCommandBuffer, &Driver::wgpuCommandBufferRelease> commands(
      gpu().wgpuCommandEncoderFinish(outside_pass(), nullptr));
  if (!scalars_.empty())
    gpu().wgpuQueueWriteBuffer(connection_.queue(), uniforms_.get(), 0, scalars_.data(),
                               8 * scalars_.size());
  discard();
  connection_.submit(commands.get());
}

void Recorder::discard() {
  pass_.reset();
  encoder_.reset();
  scalars_.clear();
}

}  // namespace tg::webgpu

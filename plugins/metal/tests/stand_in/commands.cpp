// Command queues, command buffers and encoders. Work runs only when someone asks about it.
#include <algorithm>
#include <chrono>
#include <cstring>

#include "objects.hpp"

namespace stand_in {
namespace {

enum : std::uint8_t { not_enqueued = 0, committed = 2, completed = 4, failed = 5 };

struct MetalSize {
  unsigned long width, height, depth;
};

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// What a command buffer holds, and its queue too once it is committed.
struct Batch {
  void run() {
    start = seconds_now();
    try {
      for (const Work& command : commands) command();
      status = completed;
    } catch (const Status&) {
      status = failed;
    }
    commands.clear();
    end = seconds_now();
  }

  std::vector<Work> commands;
  unsigned long status = not_enqueued;
  bool has_open_encoder = false;
  double start = 0, end = 0;
};

struct CommandQueue : Object, std::enable_shared_from_this<CommandQueue> {
  explicit CommandQueue(const Gpu& owner) : gpu(owner) {}
  Id command_buffer();
  void step() {
    waiting.front()->run();
    waiting.pop_front();
  }
  static const Class& type() {
    static const Class& own = new_class({{"commandBuffer", method<&CommandQueue::command_buffer>}});
    return own;
  }

  const Gpu& gpu;
  std::deque<std::shared_ptr<Batch>> waiting;
};

struct Encoder : Object {
  Encoder(const Gpu& owner, std::shared_ptr<Batch> target) : gpu(owner), batch(std::move(target)) {
    require(batch->status == not_enqueued && !batch->has_open_encoder,
            "a command buffer has one encoder at a time, before it is committed");
    batch->has_open_encoder = true;
  }
  ~Encoder() override {
    try {
      require(batch == nullptr, "an encoder is ended before it is released");
    } catch (const Status&) {  // NOLINT(bugprone-empty-catch): it has been reported
    }
  }

  Batch& open_batch() const {
    require(batch != nullptr, "an encoder is not used after its end");
    return *batch;
  }
  void end() {
    open_batch().has_open_encoder = false;
    batch = nullptr;
  }
  std::shared_ptr<Buffer> range_of(Id object, unsigned long offset, unsigned long bytes) const {
    std::shared_ptr<Buffer> buffer = as<Buffer>(object);
    require(&buffer->gpu == &gpu, "a buffer is of the encoder's device");
    require(offset % 4 == 0 && offset <= buffer->bytes && bytes <= buffer->bytes - offset,
            "an offset is a multiple of 4, and a range lies in its buffer");
    return buffer;
  }

  const Gpu& gpu;
  std::shared_ptr<Batch> batch;
};

struct BlitEncoder : Encoder {
  using Encoder::Encoder;

  void copy(Id from, unsigned long from_offset, Id to, unsigned long to_offset,
            unsigned long bytes) {
    require(bytes % 4 == 0, "a blit moves whole words");
    open_batch().commands.emplace_back(
        [=, source = range_of(from, from_offset, bytes), target = range_of(to, to_offset, bytes)] {
          std::memcpy(target->memory.get() + to_offset, source->memory.get() + from_offset, bytes);
        });
  }
  static const Class& type() {
    static const Class& own =
        new_class({{"endEncoding", method<&Encoder::end>},
                   {"copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",
                    method<&BlitEncoder::copy>}});
    return own;
  }
};

struct ComputeEncoder : Encoder {
  using Encoder::Encoder;

  std::shared_ptr<void>& slot(unsigned long index) {
    open_batch();
    require(index < slots.size(), "a kernel has at most 31 buffers");
    return slots[index];
  }
  void set_pipeline(Id object) {
    pipeline = as<Pipeline>(object);
    require(&pipeline->gpu == &gpu, "a pipeline is of the encoder's device");
  }
  void set_buffer(Id object, unsigned long offset, unsigned long index) {
    const std::shared_ptr<Buffer> buffer = range_of(object, offset, 1);
    slot(index) = {buffer, buffer->memory.get() + offset};
  }
  void set_bytes(const char* bytes, unsigned long length, unsigned long index) {
    require(length > 0 && length <= 4096, "inline bytes are at most 4 KiB");
    const auto copy = std::make_shared<std::vector<char>>(bytes, bytes + length);
    slot(index) = {copy, copy->data()};
  }

  void dispatch(MetalSize grid, MetalSize group) {
    require(pipeline != nullptr, "a dispatch has a pipeline");
    const unsigned long threads = group.width * group.height * group.depth;
    require(threads >= 1 && threads <= pipeline->threads,
            "a group has threads that its pipeline allows");
    controls().largest_block = std::max(controls().largest_block, static_cast<int>(threads));
    for (int i = 0; i < shim::buffer_slots; ++i)
      require((pipeline->kernel.buffers >> i & 1) == 0 || slots[i], "a kernel's buffers are set");
    open_batch().commands.emplace_back([grid, group, code = pipeline, held = slots] {
      if (controls().kernels_fail) throw Status{vendor.lost};
      std::array<void*, shim::buffer_slots> buffers{};
      std::ranges::transform(held, buffers.begin(), &std::shared_ptr<void>::get);
      run_grid(code->kernel, buffers.data(), {grid.width, grid.height, grid.depth},
               {group.width, group.height, group.depth});
    });
  }

  static const Class& type() {
    using Self = ComputeEncoder;
    static const Class& own =
        new_class({{"endEncoding", method<&Encoder::end>},
                   {"setComputePipelineState:", method<&Self::set_pipeline>},
                   {"setBuffer:offset:atIndex:", method<&Self::set_buffer>},
                   {"setBytes:length:atIndex:", method<&Self::set_bytes>},
                   {"dispatchThreadgroups:threadsPerThreadgroup:", method<&Self::dispatch>}});
    return own;
  }

  std::shared_ptr<Pipeline> pipeline;
  std::array<std::shared_ptr<void>, shim::buffer_slots> slots;
};

struct CommandBuffer : Object {
  explicit CommandBuffer(std::shared_ptr<CommandQueue> owner) : queue(std::move(owner)) {}

  template <typename Kind>
  Id encoder() {
    return autoreleased(owned(std::make_shared<Kind>(queue->gpu, batch)));
  }
  void commit() {
    require(batch->status == not_enqueued && !batch->has_open_encoder,
            "a command buffer is committed once, after its encoder has ended");
    batch->status = committed;
    queue->waiting.push_back(batch);
    ++controls().batches;
  }
  void wait() {
    require(batch->status != not_enqueued, "what is waited for has been committed");
    while (batch->status == committed) queue->step();
  }
  /// Each question lets the queue take one step.
  unsigned long status() {
    const unsigned long before = batch->status;
    if (before == committed) queue->step();
    return before;
  }
  Id error() { return batch->status == failed ? new_error("a kernel faulted") : nullptr; }
  template <double Batch::* Time>
  double time() {
    require(batch->status >= completed, "a time is read after the work");
    return *batch.*Time;
  }

  static const Class& type() {
    using Self = CommandBuffer;
    static const Class& own =
        new_class({{"computeCommandEncoder", method<&Self::encoder<ComputeEncoder>>},
                   {"blitCommandEncoder", method<&Self::encoder<BlitEncoder>>},
                   {"commit", method<&Self::commit>},
                   {"waitUntilCompleted", method<&Self::wait>},
                   {"status", method<&Self::status>},
                   {"error", method<&Self::error>},
                   {"GPUStartTime", method<&Self::time<&Batch::start>>},
                   {"GPUEndTime", method<&Self::time<&Batch::end>>}});
    return own;
  }

  std::shared_ptr<CommandQueue> queue;
  std::shared_ptr<Batch> batch = std::make_shared<Batch>();
};

Id CommandQueue::command_buffer() {
  return autoreleased(owned(std::make_shared<CommandBuffer>(shared_from_this())));
}

}  // namespace

Id new_command_queue(const Gpu& gpu) { return owned(std::make_shared<CommandQueue>(gpu)); }

}  // namespace stand_in

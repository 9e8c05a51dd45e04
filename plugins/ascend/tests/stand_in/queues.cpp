// Buffers, queues and flags.
#include "core.hpp"
#include "tg/sdk/host_memory.hpp"

namespace model {
namespace {

constexpr int most_buffers = 64, most_event_ids = 4;

/// The pipe that fills a position's tensors, and the one that uses them.
std::array<Pipe, 2> pipes_of(int position) {
  switch (position) {
    case vec_in: return {mte2, vector_pipe};
    case a1:
    case b1: return {mte2, mte1};
    case a2:
    case b2: return {mte1, cube_pipe};
    case co1: return {cube_pipe, core().soc.is_split ? fix_pipe : vector_pipe};
    case vec_calc: return {vector_pipe, vector_pipe};
    default: return {vector_pipe, mte3};
  }
}

unsigned positions_beside(int position) {
  if ((at(position) & unified_buffer) != 0) return unified_buffer;
  return position == a1 || position == b1 ? at(a1, b1) : at(position);
}

Queue& queue_numbered(int id) {
  require(id >= 0, "a queue is used before InitBuffer");
  return core().queues[id];
}

Buffer& held_buffer(int queue, const Local& tensor) {
  require(&core().queue_of(tensor) == &queue_numbered(queue), "a tensor is of another queue");
  Buffer& buffer = core().buffers[tensor.buffer];
  require(buffer.state == Buffer::Held && buffer.lease == tensor.lease,
          "a tensor is queued or freed twice");
  return buffer;
}

Local hand_over(int buffer, Pipe pipe, int dtype) {
  Buffer& held = core().buffers[buffer];
  held.state = Buffer::Held;
  core().wait_for(pipe, held.signal);
  return {buffer, 0, held.lease, dtype};
}

}  // namespace

int make_buffers(int position, int depth, unsigned count, unsigned bytes) {
  Core& own = core();
  const CoreKind other = positions_beside(position) == unified_buffer ? cube_core : vector_core;
  require(own.launch.kind != other, "this kind of core lacks that memory");
  require(count > 0 && bytes > 0, "a buffer is empty");
  const std::size_t size = tg::sdk::round_up(bytes, block);
  std::size_t used = count * size;
  int events = depth > 0 ? static_cast<int>(count) : 0;
  for (const Buffer& buffer : own.buffers) {
    const Queue& queue = own.queues[buffer.queue];
    if ((at(queue.position) & positions_beside(position)) != 0) used += buffer.bytes.size();
    if (queue.depth > 0 && pipes_of(queue.position) == pipes_of(position)) ++events;
  }
  require(used <= own.soc.memory[position], "buffers of {} bytes overflow a memory of {}", used,
          own.soc.memory[position]);
  require(events <= own.soc.buffers_per_position && own.buffers.size() + count <= most_buffers,
          "a kernel has too many buffers");
  const int id = static_cast<int>(own.queues.size());
  own.queues.push_back(
      {position, depth, static_cast<int>(own.buffers.size()), static_cast<int>(count)});
  for (; count > 0; --count) own.buffers.push_back({id, std::vector(size, std::byte{0xFF})});
  return id;
}

Local plain_buffer(int queue, int dtype) { return {queue_numbered(queue).first, 0, 0, dtype}; }

Local allocate(int queue, int dtype) {
  Queue& own = queue_numbered(queue);
  for (int tried = 0; tried < own.count; ++tried) {
    const int buffer = own.first + own.turn++ % own.count;
    if (core().buffers[buffer].state != Buffer::Free) continue;
    ++core().buffers[buffer].lease;
    return hand_over(buffer, pipes_of(own.position)[0], dtype);
  }
  throw std::logic_error("AllocTensor finds no free buffer");
}

void enqueue(int queue, const Local& tensor) {
  Buffer& buffer = held_buffer(queue, tensor);
  Queue& own = queue_numbered(queue);
  require(std::ssize(own.waiting) < own.depth, "EnQue finds the queue full");
  buffer.state = Buffer::Queued;
  buffer.signal = core().signal_from(pipes_of(own.position)[0]);
  own.waiting.push_back(tensor.buffer);
}

Local dequeue(int queue, int dtype) {
  Queue& own = queue_numbered(queue);
  require(!own.waiting.empty(), "DeQue finds the queue empty");
  const int buffer = own.waiting.front();
  own.waiting.pop_front();
  return hand_over(buffer, pipes_of(own.position)[1], dtype);
}

void release(int queue, const Local& tensor) {
  Buffer& buffer = held_buffer(queue, tensor);
  buffer.state = Buffer::Free;
  buffer.signal = core().signal_from(pipes_of(queue_numbered(queue).position)[1]);
}

void set_flag(int from, int to, int id) {
  require(id >= 0 && id < most_event_ids, "there is no event {}", id);
  require(core().flags.emplace(std::array{from, to, id}, core().signal_from(from)).second,
          "a flag is set twice");
}

void wait_flag(int from, int to, int id) {
  const auto flag = core().flags.extract({from, to, id});
  require(!flag.empty(), "WaitFlag would wait for ever");
  core().wait_for(to, flag.mapped());
}

/// Within one pipe, the compiler keeps the order.
void barrier(int pipe) {
  for (int to = 0; pipe == all_pipes && to < all_pipes; ++to) {
    for (int from = 0; from < all_pipes; ++from) core().wait_for(to, core().signal_from(from));
  }
}

}  // namespace model

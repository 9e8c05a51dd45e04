#include "core.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/host_memory.hpp"

namespace model {
namespace {

constexpr std::array pipe_names{"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};

Core* running = nullptr;

}  // namespace

Allocation::Allocation(std::size_t size) : bytes(size), start(nullptr, std::free) {
  const std::size_t whole = tg::sdk::round_up(size + 2 * block, line);
  start.reset(static_cast<std::byte*>(std::aligned_alloc(line, whole)));
  if (!start) throw std::bad_alloc();
  // As a float of any size, this is a NaN.
  std::memset(start.get(), 0xFF, whole);
  writers.resize(whole / line);
}

Core& core() { return *running; }

Core::Core(const Launch& launch, long index)
    : launch(launch), soc(launch.soc), counters(controls().counters), index(index) {
  running = this;
}

Core::~Core() { running = nullptr; }

void Core::finish() const {
  for (const Buffer& buffer : buffers)
    require(buffer.state == Buffer::Free, "a kernel ends with a tensor that it has not freed");
  require(flags.empty(), "a kernel ends with a flag that it has not waited for");
  require(!has_cached_writes || !soc.has_cache_flush,
          "a kernel ends with scalar writes that it has not flushed");
}

const Queue& Core::queue_of(const Local& tensor) const {
  require(tensor.buffer >= 0 && tensor.buffer < std::ssize(buffers), "a tensor has no buffer");
  return queues[buffers[tensor.buffer].queue];
}

void Core::issue(Pipe pipe) {
  const bool is_cubes = pipe == cube_pipe || pipe == mte1 || pipe == fix_pipe;
  require(launch.kind != (is_cubes ? vector_core : cube_core) || (!is_cubes && pipe != vector_pipe),
          "this kind of core has no pipe {}", pipe_names[pipe]);
  pipe_ = pipe;
  latest_[pipe] = ++now_;
}

/// The scalar unit issues every instruction, so what it has waited for comes before all of them.
Clock Core::signal_from(int pipe) const {
  Clock signal = known_[pipe];
  for (int other = vector_pipe; other < all_pipes; ++other)
    signal[other] = std::max(signal[other], known_[scalar_pipe][other]);
  signal[pipe] = latest_[pipe];
  return signal;
}

void Core::wait_for(int pipe, const Clock& signal) {
  for (int other = 0; other < all_pipes; ++other)
    known_[pipe][other] = std::max(known_[pipe][other], signal[other]);
}

std::byte* Core::touch(const Local& tensor, std::size_t bytes, bool writes, unsigned positions,
                       unsigned alignment) {
  const Queue& queue = queue_of(tensor);
  Buffer& buffer = buffers[tensor.buffer];
  require((at(queue.position) & positions) != 0, "a tensor lies in the wrong kind of memory");
  require(queue.depth == 0 || (buffer.state == Buffer::Held && buffer.lease == tensor.lease),
          "a tensor is used while it is queued, or after it was freed");
  require((tensor.offset & (alignment - 1)) == 0, "a tensor at byte {} is not aligned to {}",
          tensor.offset, alignment);
  require(tensor.offset + bytes <= buffer.bytes.size(),
          "{} bytes from {} on overflow a buffer of {}", bytes, tensor.offset, buffer.bytes.size());
  const Clock known = signal_from(pipe_);
  for (int other = 0; other < all_pipes; ++other) {
    require(known[other] >= std::max(buffer.writes[other], writes ? buffer.reads[other] : 0),
            "the pipe {} uses a buffer, but has not waited for {}", pipe_names[pipe_],
            pipe_names[other]);
  }
  (writes ? buffer.writes : buffer.reads)[pipe_] = now_;
  return buffer.bytes.data() + tensor.offset;
}

void Core::touch_global(const void* address, std::size_t bytes, bool writes, unsigned spare) {
  for (Allocation* allocation : launch.allocations) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) -
                               reinterpret_cast<std::uintptr_t>(allocation->start.get());
    const std::size_t size = allocation->bytes + spare;
    if (offset > size || bytes > size - offset) continue;
    const std::uint32_t own = launch.first_core + index;
    for (std::size_t i = offset / line; writes && i <= (offset + bytes - 1) / line; ++i) {
      std::uint32_t& writer = allocation->writers[i];
      require(writer == own || writer < launch.first_core, "the cores {} and {} write one line",
              writer - launch.first_core, index);
      writer = own;
    }
    return;
  }
  require(false, "an access to global memory lies outside the kernel's allocations");
}

void require_dtype(int op, int dtype) {
  require((core().soc.dtypes[op] >> dtype & 1) != 0, "{} lacks this instruction for {}",
          core().soc.core, tg::sdk::dtype_name(dtype));
}

void require_modelled(bool is_modelled) { require(is_modelled, "an argument is not modelled"); }

long block_index() { return core().index; }
long block_count() { return core().launch.blocks; }

void declare_kind(int kind) {
  require(kind == core().launch.kind, "a kernel runs on another kind of core than it declares");
}

void* local_element(const Local& tensor, unsigned long index, bool writes) {
  const unsigned size = tg::sdk::byte_size(tensor.dtype);
  core().issue(scalar_pipe);
  ++core().counters.scalar_accesses;
  return core().touch(tensor, (index + 1) * size, writes, unified_buffer, size) + index * size;
}

void* global_element(void* address, unsigned bytes, bool writes) {
  require((reinterpret_cast<std::uintptr_t>(address) & (bytes - 1)) == 0,
          "a scalar access is not aligned to its size");
  running->touch_global(address, bytes, writes);
  running->has_cached_writes = running->has_cached_writes || writes;
  ++running->counters.scalar_accesses;
  return address;
}

void flush_scalar_cache() {
  require(core().soc.has_cache_flush, "{} cannot flush its scalar cache", core().soc.core);
  core().has_cached_writes = false;
}

}  // namespace model

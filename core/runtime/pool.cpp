#include "runtime/pool.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <ranges>

#include "graph/check.hpp"
#include "runtime/fork.hpp"
#include "runtime/unlocked.hpp"

namespace tg::runtime {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;
/// Idle memory that is too little to be worth giving back.
constexpr std::uint64_t slack_bytes = 16 * mebibyte;
/// Releases between two looks for buffers that nothing asks for.
constexpr std::uint64_t expiry_period = 512;

/// Rounds up by at most an eighth, so that near sizes share buffers.
std::uint64_t class_bytes(std::uint64_t bytes) {
  const auto step = std::clamp<std::uint64_t>(std::bit_floor(bytes) / 8, 64, 2 * mebibyte);
  return (bytes + step - 1) & ~(step - 1);
}

}  // namespace

Buffer::Buffer(BufferPool& pool, std::int64_t bytes)
    : pool_(pool), bytes_(bytes > 0 ? bytes : sizeof(std::uint64_t)), block_(pool.take(bytes_)) {}

void Buffer::refuse_if_spoiled() const {
  if (spoiled_) fail("a tensor's value was lost when work that was updating it in place failed");
}

std::shared_ptr<Buffer> BufferPool::acquire(std::int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(*this, bytes);
  const tg_binding whole = buffer->binding(TG_WRITE);
  driver_.renew(whole.buffer, whole.bytes);
  return buffer;
}

BufferPool::Blocks::iterator BufferPool::take(std::uint64_t bytes) {
  bytes = class_bytes(bytes);
  std::unique_lock lock(mutex_);
  if (used_bytes_ + bytes > limit()) {
    throw OutOfMemory(fmt::format(
        "{} is out of memory: {} bytes are wanted, {} are in use, and {} {}", driver_.name(), bytes,
        used_bytes_, limit() == user_limit_ ? "its limit is" : "it has", limit()));
  }
  if (releases_ >= next_expiry_) expire(lock);
  SizeClass& size_class = classes_[bytes];
  size_class.bytes = bytes;
  if (size_class.idle.empty()) grow(size_class, lock);
  // The latest is the likeliest to be in a cache.
  used_.splice(used_.begin(), size_class.idle, std::prev(size_class.idle.end()));
  idle_bytes_ -= bytes;
  used_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return used_.begin();
}

BufferPool::Blocks::iterator BufferPool::adopt(tg_buffer* handle) {
  const std::scoped_lock lock(mutex_);
  used_.push_front({handle, driver_.host_pointer(handle)});
  return used_.begin();
}

void BufferPool::free_import(const Buffer& buffer) {
  driver_.wait_quietly(buffer.ticket());
  driver_.free(buffer.block_->handle);
  const std::scoped_lock lock(mutex_);
  used_.erase(buffer.block_);
}

void BufferPool::grow(SizeClass& size_class, std::unique_lock<std::mutex>& lock) {
  const std::uint64_t bytes = size_class.bytes;
  if (size_class.evicted > 0) {
    --size_class.evicted;
    missed_bytes_ += bytes;
  }
  if (size_class.expired) {
    // The program's loop is longer than we thought.
    patience_ *= 2;
    for (auto& [other_bytes, other] : classes_) other.expired = false;
  }
  // The pool stays near the peak while sizes keep changing. A loop that misses what was evicted
  // earns more room, until it allocates nothing.
  const std::uint64_t peak = std::max(peak_bytes_, used_bytes_ + bytes);
  const std::uint64_t room = peak + std::min(missed_bytes_, 2 * peak) + slack_bytes;
  shrink_to(std::min(room, limit()) - bytes, lock);

  Blocks fresh(1);
  try {
    fresh.front().handle = driver_.allocate(bytes);
  } catch (const OutOfMemory&) {
    shrink_to(0, lock);
    try {
      fresh.front().handle = driver_.allocate(bytes);
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(
          fmt::format("{} is out of memory: {} bytes are wanted, and {} are in use ({})",
                      driver_.name(), bytes, used_bytes_, error.what()));
    }
  }
  fresh.front().host = driver_.host_pointer(fresh.front().handle);
  fresh.front().size_class = &size_class;
  size_class.idle.splice(size_class.idle.end(), fresh);
  idle_bytes_ += bytes;
  ++allocations_;
}

void BufferPool::shrink_to(std::uint64_t total, std::unique_lock<std::mutex>& lock) {
  while (idle_bytes_ > 0 && used_bytes_ + idle_bytes_ > total) {
    SizeClass* oldest = nullptr;
    for (auto& [bytes, candidate] : classes_) {
      if (candidate.idle.empty()) continue;
      if (oldest == nullptr ||
          candidate.idle.front().idle_since < oldest->idle.front().idle_since) {
        oldest = &candidate;
      }
    }
    free_oldest(*oldest, lock);
    ++oldest->evicted;
  }
}

void BufferPool::expire(std::unique_lock<std::mutex>& lock) {
  next_expiry_ = releases_ + expiry_period;
  for (auto& [bytes, size_class] : classes_ | std::views::reverse) {
    while (idle_bytes_ > slack_bytes && !size_class.idle.empty() &&
           releases_ - size_class.idle.front().idle_since > patience_) {
      free_oldest(size_class, lock);
      size_class.expired = true;
    }
  }
}

void BufferPool::free_oldest(SizeClass& size_class, std::unique_lock<std::mutex>& lock) {
  const Block block = size_class.idle.front();
  {
    const Unlocked unlocked(lock);  // Other threads may drop tensors while the device catches up.
    driver_.wait_quietly(block.ticket);
    driver_.free(block.handle);
  }
  size_class.idle.pop_front();
  idle_bytes_ -= size_class.bytes;
}

void BufferPool::release(Blocks::iterator block) noexcept {
  if (forked()) return;
  const std::scoped_lock lock(mutex_);
  SizeClass& size_class = *block->size_class;
  block->idle_since = ++releases_;
  size_class.idle.splice(size_class.idle.end(), used_, block);
  used_bytes_ -= size_class.bytes;
  idle_bytes_ += size_class.bytes;
}

std::uint64_t BufferPool::limit() const {
  // Without the device's own size here, a host that overcommits would kill the process instead.
  std::uint64_t bytes = std::numeric_limits<std::int64_t>::max() / 4;
  for (const std::uint64_t bound : {user_limit_, driver_.info().memory_bytes}) {
    if (bound != 0) bytes = std::min(bytes, bound);
  }
  return bytes;
}

void BufferPool::set_limit(std::uint64_t bytes) {
  std::unique_lock lock(mutex_);
  user_limit_ = bytes;
  shrink_to(limit(), lock);
}

void BufferPool::trim() {
  std::unique_lock lock(mutex_);
  shrink_to(0, lock);
  for (auto& [bytes, size_class] : classes_) size_class.evicted = 0;
  missed_bytes_ = 0;
  peak_bytes_ = used_bytes_;
}

void BufferPool::close() {
  const std::scoped_lock lock(mutex_);
  for (const Block& block : used_) driver_.free(block.handle);
  for (const auto& [bytes, size_class] : classes_) {
    for (const Block& block : size_class.idle) driver_.free(block.handle);
  }
}

void BufferPool::report(Statistics& statistics) {
  const std::scoped_lock lock(mutex_);
  statistics.allocations = allocations_;
  statistics.bytes_in_use = static_cast<std::int64_t>(used_bytes_);
  statistics.bytes_pooled = static_cast<std::int64_t>(idle_bytes_);
  statistics.peak_bytes = static_cast<std::int64_t>(peak_bytes_);
}

}  // namespace tg::runtime

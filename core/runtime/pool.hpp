#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/driver.hpp"
#include "tg/runtime.hpp"

namespace tg::runtime {

class Buffer;

/// Keeps a device's idle buffers for reuse. The queue is in order, so a buffer may be reused while
/// commands on it are unfinished; only giving it back to the plugin waits for them.
///
/// Its calls need the device's lock. Dropping a Buffer needs none, and never reaches the plugin.
class BufferPool {
 public:
  explicit BufferPool(Driver& driver) : driver_(driver) {}

  /// Throws OutOfMemory if there is no room even with the pool empty.
  std::shared_ptr<Buffer> acquire(std::int64_t bytes);
  /// Waits for the commands that use an imported buffer, and gives it back to the plugin.
  void free_import(const Buffer& buffer);
  /// 0 for none.
  void set_limit(std::uint64_t bytes);
  /// Frees the idle buffers, and forgets the peak.
  void trim();
  /// Frees every buffer, those in use too. No command may be unfinished.
  void close();
  /// Fills in the fields about memory.
  void report(Statistics& statistics);

 private:
  friend class Buffer;
  struct SizeClass;
  struct Block {
    tg_buffer* handle = nullptr;
    std::byte* host = nullptr;
    /// Null for an import.
    SizeClass* size_class = nullptr;
    /// Of the latest command that used it.
    tg_ticket ticket = 0;
    /// The value of `releases_` when it became idle.
    std::uint64_t idle_since = 0;
  };
  using Blocks = std::list<Block>;
  struct SizeClass {
    std::uint64_t bytes = 0;
    /// Oldest first.
    Blocks idle;
    /// Blocks that were freed to keep the pool small, and not yet missed.
    int evicted = 0;
    /// A block was freed because nothing asked for it.
    bool expired = false;
  };

  Blocks::iterator take(std::uint64_t bytes);
  Blocks::iterator adopt(tg_buffer* handle);
  void grow(SizeClass& size_class, std::unique_lock<std::mutex>& lock);
  void shrink_to(std::uint64_t total, std::unique_lock<std::mutex>& lock);
  void expire(std::unique_lock<std::mutex>& lock);
  void free_oldest(SizeClass& size_class, std::unique_lock<std::mutex>& lock);
  void release(Blocks::iterator block) noexcept;
  std::uint64_t limit() const;

  Driver& driver_;
  std::mutex mutex_;
  std::map<std::uint64_t, SizeClass> classes_;
  Blocks used_;
  std::uint64_t used_bytes_ = 0;
  std::uint64_t idle_bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
  /// Bytes that were evicted and then needed again.
  std::uint64_t missed_bytes_ = 0;
  std::uint64_t user_limit_ = 0;
  std::uint64_t releases_ = 0;
  /// A block that stays idle for this many releases is freed.
  std::uint64_t patience_ = 1024;
  std::uint64_t next_expiry_ = 0;
  std::int64_t allocations_ = 0;
};

/// Device memory on loan from the pool. Its calls need the device's lock.
class Buffer {
 public:
  Buffer(BufferPool& pool, std::int64_t bytes);
  /// Imported memory, which goes to `free_import` before it is dropped.
  Buffer(BufferPool& pool, std::int64_t bytes, tg_buffer* imported)
      : pool_(pool), bytes_(bytes), block_(pool.adopt(imported)), is_imported_(true) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (!is_imported_) pool_.release(block_);
  }

  bool is_imported() const { return is_imported_; }
  /// All of it, and never nothing, since drivers refuse an empty binding.
  tg_binding binding(std::uint32_t access) const { return {block_->handle, 0, bytes_, access, 0}; }
  /// Null if the host cannot reach it.
  std::byte* host_pointer() const { return block_->host; }
  /// Of the latest command that used it.
  tg_ticket ticket() const { return block_->ticket; }
  void set_ticket(tg_ticket ticket) { block_->ticket = ticket; }

  /// Marks the contents as undefined: work that was updating them in place has failed.
  void spoil() { spoiled_ = true; }
  void refuse_if_spoiled() const;

 private:
  friend class BufferPool;
  BufferPool& pool_;
  std::uint64_t bytes_;
  BufferPool::Blocks::iterator block_;
  bool is_imported_ = false;
  bool spoiled_ = false;
};

}  // namespace tg::runtime

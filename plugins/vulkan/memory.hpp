// Device memory. A driver allows only a few thousand allocations, so buffers are parts of blocks.
#pragma once

#include <cstddef>
#include <list>
#include <map>

#include "discovery.hpp"

namespace tg::vulkan {

/// One allocation, and a buffer that spans it.
class Block {
 public:
  enum class Kind : std::uint8_t { OnDevice, Staging };
  Block(const Found& found, VkDevice device, std::uint64_t bytes, Kind kind);

  VkBuffer buffer() const { return buffer_.get(); }
  std::uint64_t bytes() const { return bytes_; }
  /// Of a staging block. It is coherent, so needs no flushing.
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }

 private:
  std::uint64_t bytes_;
  Owned<VkDeviceMemory, &Driver::vkFreeMemory> memory_;
  Owned<VkBuffer, &Driver::vkDestroyBuffer> buffer_;
  void* mapped_ = nullptr;
};

/// No device needs more of a binding's offset.
constexpr std::uint64_t alignment = 256;
constexpr std::uint64_t aligned(std::uint64_t bytes) {
  return (bytes + alignment - 1) / alignment * alignment;
}

struct Arena {
  Block block;
  /// No other arena of the device has had it, whereas a VkBuffer may come again.
  std::uint64_t serial = 0;
  /// The size of each free range, by its offset. No two touch.
  std::map<std::uint64_t, std::uint64_t> gaps;
};

class Heap {
 public:
  Heap(const Found& found, VkDevice device) : found_(found), device_(device) {}

  tg_buffer* allocate(std::uint64_t bytes);
  void free(tg_buffer* buffer);

 private:
  const Found& found_;
  VkDevice device_;
  std::list<Arena> arenas_;
  std::uint64_t reserved_bytes_ = 0;
  std::uint64_t arenas_made_ = 0;
};

}  // namespace tg::vulkan

struct tg_buffer {
  std::list<tg::vulkan::Arena>::iterator arena;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

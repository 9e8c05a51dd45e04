#include "memory.hpp"

#include <algorithm>

#include "tg/sdk/entry.hpp"

namespace tg::vulkan {
namespace {

constexpr std::uint64_t arena_bytes = 32 << 20;

/// The first allowed type with all the flags of one choice, trying the choices in order.
std::uint32_t memory_type(VkPhysicalDevice device, std::uint32_t allowed,
                          std::initializer_list<VkMemoryPropertyFlags> choices) {
  VkPhysicalDeviceMemoryProperties memory{};
  vk().vkGetPhysicalDeviceMemoryProperties(device, &memory);
  for (const VkMemoryPropertyFlags flags : choices) {
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & flags) == flags)
        return type;
    }
  }
  throw sdk::Failure(TG_ERROR, "the device has no memory for buffers");
}

}  // namespace

Block::Block(const Found& found, VkDevice device, std::uint64_t bytes, Kind kind)
    : bytes_(bytes),
      buffer_(device, "vkCreateBuffer", vk().vkCreateBuffer,
              VkBufferCreateInfo{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = bytes,
                                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_DST_BIT}) {
  VkMemoryRequirements needs{};
  vk().vkGetBufferMemoryRequirements(device, buffer(), &needs);
  constexpr VkMemoryPropertyFlags visible =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const std::uint32_t type =
      kind == Kind::Staging
          ? memory_type(found.id, needs.memoryTypeBits,
                        {visible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, visible})
          : memory_type(found.id, needs.memoryTypeBits, {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT});
  memory_ = {device, "vkAllocateMemory", vk().vkAllocateMemory,
             VkMemoryAllocateInfo{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .allocationSize = needs.size,
                                  .memoryTypeIndex = type}};
  check(vk().vkBindBufferMemory(device, buffer(), memory_.get(), 0), "vkBindBufferMemory");
  if (kind == Kind::Staging)
    check(vk().vkMapMemory(device, memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped_), "vkMapMemory");
}

tg_buffer* Heap::allocate(std::uint64_t bytes) {
  if (bytes > found_.target.max_binding_bytes) {
    throw sdk::Failure(TG_OUT_OF_MEMORY, std::to_string(bytes) +
                                             " bytes are wanted, but the device's "
                                             "maxStorageBufferRange or largest allocation allows "
                                             "a tensor only " +
                                             std::to_string(found_.target.max_binding_bytes));
  }
  const std::uint64_t size = aligned(bytes);
  for (auto arena = arenas_.begin();; ++arena) {
    if (arena == arenas_.end()) {
      const std::uint64_t fresh = size > arena_bytes / 4 ? size : arena_bytes;
      if (fresh > found_.memory_bytes - reserved_bytes_) {
        throw sdk::Failure(TG_OUT_OF_MEMORY,
                           std::to_string(bytes) + " bytes are wanted, but " +
                               std::to_string(reserved_bytes_) + " of the device's " +
                               std::to_string(found_.memory_bytes) + " are taken");
      }
      // The rest are for staging.
      if (arenas_.size() >= found_.most_allocations - found_.most_allocations / 4) {
        throw sdk::Failure(TG_OUT_OF_MEMORY, "the device's maxMemoryAllocationCount is only " +
                                                 std::to_string(found_.most_allocations));
      }
      arena = arenas_.insert(
          arena,
          {Block(found_, device_, fresh, Block::Kind::OnDevice), ++arenas_made_, {{0, fresh}}});
      reserved_bytes_ += fresh;
    }
    const auto gap =
        std::ranges::find_if(arena->gaps, [&](const auto& each) { return each.second >= size; });
    if (gap == arena->gaps.end()) continue;
    const auto [offset, room] = *gap;
    arena->gaps.erase(gap);
    if (room > size) arena->gaps[offset + size] = room - size;
    return new tg_buffer{arena, offset, bytes};
  }
}

void Heap::free(tg_buffer* buffer) {
  const std::unique_ptr<tg_buffer> owned(buffer);
  auto& gaps = buffer->arena->gaps;
  auto gap = gaps.emplace(buffer->offset, aligned(buffer->bytes)).first;
  if (gap != gaps.begin()) --gap;
  for (int joins = 0; joins < 2 && std::next(gap) != gaps.end(); ++joins) {
    const auto next = std::next(gap);
    if (gap->first + gap->second == next->first) {
      gap->second += next->second;
      gaps.erase(next);
    } else {
      gap = next;
    }
  }
  if (gap->second != buffer->arena->block.bytes()) return;
  reserved_bytes_ -= gap->second;
  arenas_.erase(buffer->arena);
}

}  // namespace tg::vulkan

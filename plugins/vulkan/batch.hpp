// A command buffer, with the descriptors and the staging memory that it uses. It is used many
// times.
#pragma once

#include <optional>
#include <span>

#include "memory.hpp"

namespace tg::vulkan {

using Commands = std::span<const tg_command* const>;

struct Usage {
  /// It gets the time of the end, and that of the start if asked.
  VkQueryPool timer = VK_NULL_HANDLE;
  bool starts_timer = false;
  /// The recording may be submitted again, even while it runs.
  bool repeats = false;
};

class Batch {
 public:
  Batch(const Found& found, VkDevice device);

  /// Reads the uploads' host memory at once.
  void record(Commands commands, const Usage& usage);
  VkCommandBuffer recorded() const { return commands_; }
  /// Of its latest submission.
  tg_ticket ticket() const { return ticket_; }
  void set_ticket(tg_ticket ticket) { ticket_ = ticket; }
  /// Whether a download of this batch will write any of these bytes.
  bool writes(const void* host, std::uint64_t bytes) const;
  /// Hands the downloads to the host, once the device is done.
  void finish();

 private:
  struct Download {
    void* host = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  void reserve(Commands commands);
  /// Takes staging memory, fills it with `data` if that is given, and returns its offset.
  std::uint64_t stage(const void* data, std::uint64_t bytes);
  void add(const tg_command& command);
  void add_dispatch(const tg_command& command);
  void add_barrier();

  const Found& found_;
  VkDevice device_;
  Owned<VkCommandPool, &Driver::vkDestroyCommandPool> command_pool_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  Owned<VkDescriptorPool, &Driver::vkDestroyDescriptorPool> descriptor_pool_;
  std::uint32_t descriptor_room_ = 0;
  std::optional<Block> staging_;
  std::uint64_t staged_bytes_ = 0;
  std::vector<Download> downloads_;
  tg_ticket ticket_ = 0;
};

inline bool overlap(const void* a, std::uint64_t a_bytes, const void* b, std::uint64_t b_bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(a);
  const auto second = reinterpret_cast<std::uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

}  // namespace tg::vulkan

// An open device with one queue. A ticket is a value of its timeline semaphore.
#pragma once

#include <mutex>

#include "graph.hpp"
#include "program.hpp"

namespace tg::vulkan {

class Device {
 public:
  explicit Device(Found found);

  tg_buffer* allocate(std::uint64_t bytes) { return heap_.allocate(bytes); }
  void free(tg_buffer* buffer) { heap_.free(buffer); }
  tg_program* load(std::string_view blob) const {
    return new tg_program(load_program(handle(), blob));
  }
  static void unload(tg_program* program) { delete program; }
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  /// Whether the ticket completed in time. It may run beside the other calls.
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);
  std::uint64_t elapsed_nanoseconds() const;

  /// A graph records as it is launched, since only then are its arguments known.
  tg_graph* create_graph(const tg_command* /*commands*/, std::uint32_t count) const {
    return new tg_graph(found_, handle(), count);
  }
  tg_ticket launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count);
  static void destroy_graph(tg_graph* graph) { delete graph; }

 private:
  VkDevice handle() const { return device_.get(); }
  tg_ticket send(Commands commands, const Usage& usage);
  /// Submits recorded batches under one ticket. The caller holds the lock.
  tg_ticket enqueue(std::span<Batch* const> batches);
  /// Whether an upload's bytes are still to be written by a download, sent or among `unsent`.
  bool is_awaited(const tg_command& upload, Commands unsent);
  /// Finishes the batches that are complete. The caller holds the lock.
  void retire();

  Found found_;
  LogicalDevice device_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Heap heap_;
  Owned<VkSemaphore, &Driver::vkDestroySemaphore> timeline_;
  Owned<VkQueryPool, &Driver::vkDestroyQueryPool> timer_;

  std::mutex mutex_;
  tg_ticket completed_ = 0;
  tg_ticket submitted_ = 0;
  /// In the order of their tickets. A graph keeps its own batches.
  std::list<Batch> pending_;
  std::list<Batch> idle_;
};

}  // namespace tg::vulkan

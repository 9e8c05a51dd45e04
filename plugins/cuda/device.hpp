// An open device. Each call enters its context, and leaves the thread's own as it was.
#pragma once

#include <set>

#include "discovery.hpp"
#include "graph.hpp"
#include "queue.hpp"

namespace tg::cuda {

class Device {
 public:
  explicit Device(Found found);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() { release(queue_.release()); }

  tg_buffer* allocate(std::uint64_t bytes) const;
  static void free(tg_buffer* buffer) { sdk::delete_buffer(buffer); }
  /// Declines all but aligned memory of this device.
  tg_buffer* import_memory(const tg_native_memory& memory) const;
  static void export_memory(tg_buffer* buffer, tg_native_memory& memory);
  void memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const;

  tg_program* load(std::string_view blob) const;
  void unload(tg_program* program) const { release(program); }
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  tg_ticket copy_peer(const tg_binding& to, const Device& source, const tg_binding& from);
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);
  std::uint64_t elapsed_nanoseconds() const;

  tg_graph* create_graph(const tg_command* commands, std::uint32_t count) const;
  tg_ticket launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count);
  void destroy_graph(tg_graph* graph) const { release(graph); }

 private:
  /// If the context is gone, so is all that it held.
  template <typename Object>
  void release(Object* object) const {
    if (const Entered current = context_.try_enter()) delete object;
  }

  Found found_;
  Context context_;
  std::unique_ptr<Queue> queue_;
  /// The devices that have been copied from.
  std::set<int> peers_;
};

}  // namespace tg::cuda

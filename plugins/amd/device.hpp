// An open device. Each call makes it current, and leaves the thread's own device as it was. Those
// that release something need not, since HIP knows each object's device.
#pragma once

#include "discovery.hpp"
#include "graph.hpp"
#include "program.hpp"

namespace tg::amd {

class Device {
 public:
  explicit Device(Found found);

  tg_buffer* allocate(std::uint64_t bytes) const;
  static void free(tg_buffer* buffer) { sdk::delete_buffer(buffer); }
  /// Declines all but aligned memory of this device.
  tg_buffer* import_memory(const tg_native_memory& memory) const;
  static void export_memory(tg_buffer* buffer, tg_native_memory& memory);
  void memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const;

  tg_program* load(std::string_view blob) const;
  static void unload(tg_program* program) { delete program; }
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  tg_ticket copy_peer(const tg_binding& to, Device& source, const tg_binding& from);
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);
  std::uint64_t elapsed_nanoseconds() const;

  tg_graph* create_graph(const tg_command* commands, std::uint32_t count) const;
  tg_ticket launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count);
  static void destroy_graph(tg_graph* graph) { delete graph; }

 private:
  Found found_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace tg::amd

// An open device, with a context and a queue of its own.
#pragma once

#include "graph.hpp"
#include "program.hpp"

namespace tg::level_zero {

class Device {
 public:
  explicit Device(Found found);

  tg_buffer* allocate(std::uint64_t bytes) const;
  void free(tg_buffer* buffer) {
    sdk::delete_buffer(buffer);
    ++frees_;
  }

  tg_program* load(std::string_view blob) const { return new tg_program(found_, context_, blob); }
  static void unload(tg_program* program) { delete program; }
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed) {
    return queue_.submit(commands, count, timed);
  }
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns) { return queue_.wait(ticket, timeout_ns); }
  std::uint64_t elapsed_nanoseconds() const;

  /// Its lists are recorded as it is launched.
  static tg_graph* create_graph(const tg_command* /*commands*/, std::uint32_t count) {
    return new tg_graph(count);
  }
  tg_ticket launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count) {
    return graph->launch(queue_, commands, count, frees_);
  }
  static void destroy_graph(tg_graph* graph) { delete graph; }

 private:
  Found found_;
  Context context_;
  Queue queue_;
  std::uint64_t frees_ = 0;
};

}  // namespace tg::level_zero

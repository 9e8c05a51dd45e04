// An open device: a context and one in-order queue. Memory is never assumed to be the host's.
#pragma once

#include <array>
#include <string_view>

#include "program.hpp"
#include "tg/sdk/queue.hpp"

struct tg_buffer {
  tg::opencl::Owned<cl_mem> memory;
  std::uint64_t bytes = 0;
};

namespace tg::opencl {

using Event = std::shared_ptr<std::remove_pointer_t<cl_event>>;

class Device {
 public:
  explicit Device(Found found);

  tg_buffer* allocate(std::uint64_t bytes);
  void free(tg_buffer* buffer);
  tg_program* load(std::string_view blob) const {
    return new tg_program(load_program(found_, context_.get(), blob));
  }
  static void unload(tg_program* program) { delete program; }
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  /// Whether the ticket completed in time. It may run beside the other calls.
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns) {
    return tickets_.wait(ticket, timeout_ns);
  }
  std::uint64_t elapsed_nanoseconds() const;

 private:
  void enqueue(const tg_command& command, cl_event* event);
  void dispatch(const tg_command& command, cl_event* event);

  Found found_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::uint64_t allocated_bytes_ = 0;
  /// The first and last commands of the latest timed batch.
  std::array<Event, 2> timed_;
  sdk::Tickets tickets_;
};

}  // namespace tg::opencl

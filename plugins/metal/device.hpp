// An open device: one command queue, and buffers that the host shares.
#pragma once

#include <string_view>
#include <vector>

#include "objc.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::metal {

struct Found {
  Strong device;
  std::string description;
  std::uint32_t rank = TG_RANK_INTEGRATED;
  std::uint64_t memory_bytes = 0;
  tg_target target{};
};

std::vector<Found> find_devices(const tg_request& request);

class Device {
 public:
  explicit Device(Found found);

  tg_buffer* allocate(std::uint64_t bytes) const;
  static void free(tg_buffer* buffer);
  static void* host_pointer(tg_buffer* buffer);
  void memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const;

  tg_program* load(std::string_view blob) const;
  static void unload(tg_program* program);
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);
  std::uint64_t elapsed_nanoseconds() const;

 private:
  Found found_;
  Strong queue_;
  sdk::Tickets tickets_;
  tg_ticket latest_ = 0;
  /// The command buffers of the latest timed batch.
  std::vector<Strong> timed_;
};

}  // namespace tg::metal

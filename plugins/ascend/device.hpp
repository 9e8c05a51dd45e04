// An open device: a context and one stream.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "driver.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::ascend {

struct Found {
  int ordinal = 0;
  std::string description;
  std::uint32_t rank = TG_RANK_DISCRETE;
  /// Asking would start a context on each device.
  std::uint64_t memory_bytes = 0;
  tg_target target{};
};

std::vector<Found> find_devices(const tg_request& request);
void describe(const tg_request* request, const tg_device_sink* devices);

class Device {
 public:
  explicit Device(const Found& found);

  tg_buffer* allocate(std::uint64_t bytes) const;
  static void free(tg_buffer* buffer);
  void memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const;

  tg_program* load(std::string_view blob) const;
  static void unload(tg_program* program);
  tg_ticket submit(const tg_command* commands, std::uint32_t count, bool timed);
  bool wait(tg_ticket ticket, std::uint64_t timeout_ns);
  std::uint64_t elapsed_nanoseconds() const;

 private:
  Owned record(bool timed) const;
  void launch(const tg_command& dispatch) const;
  void transfer(const tg_command& command) const;

  Owned context_, stream_;
  /// Of the latest timed batch.
  Owned start_, end_;
  sdk::Tickets tickets_;
};

}  // namespace tg::ascend

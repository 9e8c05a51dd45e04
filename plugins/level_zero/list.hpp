// A command list whose commands run in order. Level Zero would let them overlap.
#pragma once

#include "driver.hpp"
#include "tg/plugin.h"

namespace tg::level_zero {

class List {
 public:
  List(const Context& context, std::uint32_t queue_group);

  ze_command_list_handle_t get() const { return list_.get(); }

  /// It must not be running.
  void reset() const { ze().zeCommandListReset(get()); }
  /// Takes a dispatch or a copy, and fixes its arguments.
  void append(const tg_command& command) const;
  void append_copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) const;
  void append_timestamp(std::uint64_t* ticks) const;
  void close() const { ze().zeCommandListClose(get()); }

  /// Of its latest run.
  tg_ticket ticket = 0;

 private:
  /// A barrier also holds back the queue's later lists.
  void append_barrier() const { ze().zeCommandListAppendBarrier(get(), nullptr, 0, nullptr); }

  Owned<ze_command_list_handle_t> list_;
};

}  // namespace tg::level_zero

#pragma once

#include <span>

#include "runtime/driver.hpp"

namespace tg::runtime {

/// Submits one list of commands again and again: from the second time on as a graph of the
/// plugin's, if it will have one. Its calls, and its end, need the device's lock.
class Replayer {
 public:
  explicit Replayer(Driver& driver) : driver_(driver) {}
  Replayer(const Replayer&) = delete;
  Replayer& operator=(const Replayer&) = delete;
  ~Replayer();

  void submit(std::span<const tg_command> commands);

 private:
  Driver& driver_;
  std::uint64_t submits_ = 0;
  tg_graph* graph_ = nullptr;
  tg_ticket last_launch_ = 0;
};

}  // namespace tg::runtime

// Commands outside any plan. Each keeps the device's lock, and is complete when it returns.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/pool.hpp"

namespace tg::runtime {

/// HostIo would let go of the lock, and another thread could then run the same plan.
std::vector<std::byte> read_holding_lock(Driver& driver, const Buffer& buffer);

/// The step's slots are positions in `buffers`. Returns its seconds.
double run_alone(Driver& driver, const lower::Step& step, tg_program* program,
                 std::span<const std::shared_ptr<Buffer>> buffers,
                 std::span<const std::uint64_t> parameters);

}  // namespace tg::runtime

#pragma once

#include "lower/steps.hpp"
#include "schedule/memory.hpp"

namespace tg::lower {

/// The twin of a kernel, whose own steps are `originals`. `program` is as the scheduler left it.
Twin make_twin(const schedule::Kernel& kernel, std::span<const Step> originals, Program program,
               const schedule::MemoryPlan& memory, const tg_target& reference);

/// One schedule of a kernel, to be run on its own. The operands that it reads or is judged by come
/// first, and are the same for every tuning. It leaves the program's arrays as they were.
Twin make_trial(const schedule::Kernel& kernel, Program& program, const tg_target& target,
                const Tuning& tuning);

}  // namespace tg::lower

// From one structured kernel to its dispatches in kernel IR. The steps' `slots` are arrays so far.
#pragma once

#include "lower/plan.hpp"
#include "lower/transforms.hpp"

namespace tg::lower {

std::string name_of(const schedule::Kernel& kernel);

/// It adds arrays to the program, and lays out the kernel's internal ones for its own tiles.
std::vector<Step> scheduled_steps(const schedule::Kernel& kernel, Program& program,
                                  const tg_target& target, const Options& options,
                                  const Tuning& tuning = {});

/// One for each stage, or none if a stage has no structured form.
std::vector<Step> structured_steps(const schedule::Kernel& kernel, Program& program,
                                   const tg_target& target, const Options& options);

}  // namespace tg::lower

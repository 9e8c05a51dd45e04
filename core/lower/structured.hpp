// The form in which a kernel is offered to a plugin that tiles for itself. tg/kernel.h defines it.
#pragma once

#include <optional>
#include <string>

#include "lower/plan.hpp"
#include "schedule/stage.hpp"

namespace tg::lower {

/// The kernel as one TG_KERNEL_STRUCTURED step whose `slots` are arrays, or nothing if that form
/// cannot express it.
std::optional<Step> make_structured(const schedule::Kernel& kernel, const std::string& name,
                                    schedule::Program& program, const tg_target& target);

}  // namespace tg::lower

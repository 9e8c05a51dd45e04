// A sum down the columns of a large array, as sweeps along a few of its rows at a time. The running
// sums are in near memory, so the array is read nearly in its own order.
#pragma once

#include <string>

#include "lower/emitter.hpp"

namespace tg::lower {

/// Whether it is one sum, of more rows than a sweep takes.
bool can_sweep(const Stage& stage);

/// The columns are the stage's last axis. Returns the schedule in words.
std::string emit_sweeps(Emitter& emitter, Stage stage);

}  // namespace tg::lower

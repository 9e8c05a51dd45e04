#pragma once

#include <mutex>
#include <optional>
#include <span>

#include "lower/plan.hpp"
#include "runtime/digest.hpp"

namespace tg::runtime {

class OpenDevice;

/// Stands for the code and the grids of all the steps, and for all that `seed` does.
Digest digest_steps(const lower::Twin& twin, Digest seed);

/// Times a kernel's schedules on made-up data, turning one knob at a time from the `width` fastest
/// so far. It returns another than the default, `usual`, only if that gives its results, and is
/// clearly faster in turn with it. Nothing if the device has no room to try.
std::optional<lower::Tuning> search_beam(const lower::Trial& trial, const lower::Twin& usual,
                                         int width, OpenDevice& device,
                                         std::span<const std::uint64_t> parameters,
                                         std::unique_lock<std::mutex>& lock);

}  // namespace tg::runtime

#pragma once

#include "suite.hpp"

namespace tg::conformance {

/// The source of each kernel that `work` has the core compile, on devices that are opened afresh.
std::string sources_of(const std::function<void()>& work);

/// Adds a case that runs with the device under test as the default. A failure shows its kernels.
void add_through_core(Suite& suite, std::string name, const std::function<void()>& work);

}  // namespace tg::conformance

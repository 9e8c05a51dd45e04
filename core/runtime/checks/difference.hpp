// Tells a fault from rounding, in what two devices made of the same inputs.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lower/plan.hpp"

namespace tg::runtime {

/// The bytes of each of a Twin's operands.
using Contents = std::vector<std::vector<std::byte>>;

struct Difference {
  /// Such as "[1, 2] of its float32 output of shape [3, 4]".
  std::string place;
  std::string actual;
  std::string expected;
  /// Of the elements of that output.
  std::size_t count = 0;
};

/// The first element of `actual` that rounding does not explain. `reference` runs the twin.
///
/// Devices add in different orders, and a cancellation or a comparison can make much of that. So
/// where values are not close, the reference runs again on inputs that are nudged by a little more
/// than rounding error, and a value passes if its answers move as far.
std::optional<Difference> find_difference(
    const lower::Twin& twin, const Contents& inputs, const Contents& actual,
    const std::function<Contents(const Contents&)>& reference);

}  // namespace tg::runtime

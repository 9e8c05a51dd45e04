// Shares a kernel's kept axes among the cores.
#pragma once

#include "outline.hpp"

namespace tg::ascend {

/// A task is one chunk of the lane axis, at one point of the other kept axes.
struct Tasks {
  /// The kept axis along which every store is consecutive, or absent.
  Id lane = absent;
  std::int64_t chunk = 1;
  std::int64_t count = 1;
  /// Each core takes this many in a row.
  std::int64_t share = 1;
};

Id lane_axis(const Outline& outline);

/// No two cores get a part of the same line of memory. Where that cannot be shown, as with a store
/// at an offset that the dispatch gives, one core gets everything.
Tasks share_tasks(const Outline& outline, std::int64_t chunk, int cores);

}  // namespace tg::ascend

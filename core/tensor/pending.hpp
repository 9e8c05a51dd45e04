#pragma once

// When work runs. All of this is per thread.

#include <cstdint>
#include <vector>

#include "tensor/cell.hpp"

namespace tg::pending {

/// Notes that one more node was built.
void note_work();

/// Notes that the cell holds state which the next submission should store, if it is still alive.
void note_write(const CellRef& cell);

/// Notes host data that lazy work may keep alive.
void note_upload(std::int64_t bytes);

/// Submits `roots` and the pending writes as one graph.
void submit(std::vector<graph::NodeRef> roots = {});

/// Submits the pending writes if more than the budget of work was built since the last submission.
void submit_if_over_budget();

/// The budget holds one backward pass, so a training loop is cut at the end of each, unless
/// something else has submitted since the last.
void end_backward();

/// Notes that `synchronize` should wait for this device.
void note_device(Device device);

/// Within its scope the budget cuts nothing.
class Uncut {
 public:
  Uncut();
  Uncut(const Uncut&) = delete;
  Uncut& operator=(const Uncut&) = delete;
  ~Uncut();
};

}  // namespace tg::pending

// Cuts a structured kernel into tasks for a Target's cores.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "lower/group/attention.hpp"
#include "lower/group/product.hpp"
#include "lower/product.hpp"

namespace tg::lower {

/// What one task runs of a stage.
struct Part {
  Stage stage;
  /// Set if it is a contraction that is worth tiling.
  std::optional<RegisterTile> tile;
  /// The same, where a task is a group of threads.
  std::optional<GroupTile> group_tile;
  Team team;
};

/// The parts run in order for each point of `tasks`, and the tasks in any order.
struct Dispatch {
  Axes tasks;
  std::vector<Part> parts;
  /// Arrays that live in a task's own memory, with their numbers of elements.
  std::map<int, std::int64_t> scratch;
  int threads = 1;
  /// If set, it stands in for the parts.
  std::optional<GroupAttention> attention;
  /// Ends the name of one that only prepares or finishes the kernel's work.
  std::string suffix;
  /// As Step::packs.
  bool packs = false;
};

/// One dispatch, or more where a reduction is split or a weight is packed. Products take the cost
/// model's best register tile, or that many after it.
std::vector<Dispatch> make_dispatches(schedule::Kernel kernel, Program& program,
                                      const tg_target& target, int tile_rank);
/// The same for a Target whose tasks are groups of threads.
std::vector<Dispatch> make_group_dispatches(schedule::Kernel kernel, Program& program,
                                            const tg_target& target);

}  // namespace tg::lower

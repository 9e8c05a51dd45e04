// Maps and reductions for a Target whose groups have many threads. Neighbouring threads take
// neighbouring points of a stage's last axis, so that their accesses coalesce.
#pragma once

#include <array>
#include <bit>
#include <string>

#include "lower/emitter.hpp"

namespace tg::lower {

inline std::int64_t power_above(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}
/// At least 1.
inline std::int64_t power_below(std::int64_t value) {
  return value > 1 ? static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(value)))
                   : 1;
}

/// The largest group worth using: a power of two.
std::int64_t most_threads(const tg_target& target);

/// The threads that run one task together.
class Group {
 public:
  Group(Emitter& emitter, int size);

  Emitter& emitter() const { return emitter_; }
  std::int64_t size() const { return thread_.extent; }
  /// This thread's position in the group.
  Index thread() const { return thread_.index(); }

  /// Runs the body in one group for each point of the axes, and returns the grid.
  std::array<std::uint32_t, 3> for_groups(const Axes& axes,
                                          const std::function<void()>& body) const;
  /// Shares the points of the axes among `count` threads, of which this one is number `member`.
  void spread(const Axes& axes, const Index& member, std::int64_t count,
              const std::function<void()>& body) const;

 private:
  Emitter& emitter_;
  Axis thread_;
};

/// Whether a reduction's largest load runs along its last reduce axis, and not across its results.
bool folds_along_memory(const Stage& stage);

/// The threads that fold each result of a reduction together.
struct Team {
  int size = 1;
  /// Where the fold runs across memory, they may take a vector of so many results at once.
  int most_results = 1;
};

/// Emits a flattened stage whose axes are in order.
std::string emit_group_loops(const Group& group, Stage stage, const Team& team);

}  // namespace tg::lower

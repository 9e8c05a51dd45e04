// The code for one tile along one axis: copy in, compute, and perhaps copy out.
#pragma once

#include <map>
#include <set>

#include "outline.hpp"
#include "vector_unit.hpp"

namespace tg::ascend {

/// What the steps of one kernel share.
struct VectorKernel {
  VectorKernel(const Outline& outline, const Chip& chip);

  const Outline& outline;
  const Chip& chip;
  VectorUnit unit;
  /// For the scalar unit, by instruction.
  std::vector<std::string> statements;
  /// For each lane, in a buffer of the queues `inputs` and `outputs`.
  std::int64_t input_bytes = 0, output_bytes = 0;
  /// 0, 32, 64, ..., if a step gathers.
  Tile block_offsets;
  /// Of the instructions that the scalar unit may still compute lane by lane.
  std::int64_t scalar_budget;
};

/// Writes values for the scalar unit into one C++ block, each once. It leaves the axes to others.
class ScalarScope {
 public:
  explicit ScalarScope(const VectorKernel& kernel) : kernel_(kernel) {}
  /// Returns the value's name.
  std::string define(Id value, std::string& code);

 private:
  const VectorKernel& kernel_;
  std::set<Id> defined_;
};

enum class Access : std::uint8_t { Uniform, Consecutive, Strided, LaneByLane };
/// How a LOAD's elements along an axis reach a tile.
Access access_of(const Outline& outline, const Core& core, Id load, Id axis);

class TileStep {
 public:
  /// The tile has `count` lanes from `start` on, which are expressions. `axis` may be absent.
  TileStep(VectorKernel& kernel, Id axis, std::string start, const std::string& count);

  void assume(Id value, const Tile& tile) { tiles_[value] = tile; }
  Tile value(Id id);
  /// Copies the kernel's results out.
  void store();
  /// Puts the copies in front of the work that needs them.
  void finish();

 private:
  bool is_uniform(Id id) const;
  Tile compute(Id id);
  Tile load(Id id, Access access);
  /// What the vector unit cannot do, the scalar unit does from the start.
  Tile lane_by_lane(Id id);
  std::string address(const tg_inst& access);

  VectorKernel& kernel_;
  const Outline& outline_;
  VectorUnit& unit_;
  Id axis_;
  std::string start_;
  ScalarScope scope_;
  std::map<Id, Tile> tiles_;
  /// Where in the unit's code `scalars_` and `copies_` go.
  std::size_t begin_;
  std::string scalars_, copies_;
  std::int64_t input_bytes_ = 0;
};

}  // namespace tg::ascend

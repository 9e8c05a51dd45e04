#include "lower/group/vectors.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tg::lower {
namespace {

bool starts_a_vector(const Index& index, const Axis& lane) {
  return is_consecutive(index, lane) && (index - lane.index()) % lane.extent == 0;
}

}  // namespace

int aligned_lanes(std::span<const Access> accesses, int variable, std::int64_t multiple,
                  const tg_target& target) {
  // Sixteen lanes of bytes would take too many registers once they are widened.
  std::int64_t widest = 2;
  for (const Access& access : accesses) {
    if (access.coordinates[0].uses(variable))
      widest = std::max<std::int64_t>(widest, element_size(access.dtype));
  }
  const std::int64_t most = std::clamp<std::int64_t>(target.vector_bytes / widest, 1, 16);
  Axis lane{std::numeric_limits<int>::max(), std::gcd(most, multiple)};
  for (; lane.extent > 1; lane.extent /= 2) {
    const Substitution split{
        {variable, Index::variable(variable, 0, 1 << 20) * lane.extent + lane.index()}};
    const auto is_whole = [&](const Access& access) {
      const Index address = access.coordinates[0].substituted(split);
      return !address.uses(lane.variable) || starts_a_vector(address, lane);
    };
    if (std::ranges::all_of(accesses, is_whole)) break;
  }
  return static_cast<int>(lane.extent);
}

int whole_lanes(const Stage& stage, const Axis& axis, const tg_target& target) {
  if (axis.ordered || !stage.lookups.empty()) return 1;
  std::int64_t multiple = 16;
  while (multiple > 1 && !is_multiple_of(axis, multiple)) multiple /= 2;
  return aligned_lanes(accesses(stage), axis.variable, multiple, target);
}

schedule::Rewriter whole_masks(const Axis& lane) {
  return schedule::Rewriter([lane](Expr expr) {
    if (expr.kind == Expr::Kind::Within && starts_a_vector(expr.indices[0], lane) &&
        expr.indices[1] % lane.extent == 0) {
      expr.indices[0] = expr.indices[0] - lane.index();
    }
    return schedule::make(std::move(expr));
  });
}

}  // namespace tg::lower

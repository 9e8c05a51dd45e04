// A GPU's thread moves a vector with one instruction only if it is aligned and masked as a whole.
#pragma once

#include "lower/transforms.hpp"
#include "tg/plugin.h"

namespace tg::lower {

/// The most lanes along the variable with which every access is one such vector, or the same in
/// all lanes. It divides `multiple`.
int aligned_lanes(std::span<const Access> accesses, int variable, std::int64_t multiple,
                  const tg_target& target);
/// The same for a flattened stage, whose axis the vectors must cover exactly.
int whole_lanes(const Stage& stage, const Axis& axis, const tg_target& target);

/// Takes the lane out of each bounds check that is the same for all the values of `lane`.
schedule::Rewriter whole_masks(const Axis& lane);

}  // namespace tg::lower

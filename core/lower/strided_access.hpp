// Vectors whose lanes lie a few elements apart, as whole vectors and shuffles. A gather or a
// scatter takes a cycle or more for each lane.
#pragma once

#include "lower/emitter.hpp"

namespace tg::lower {

/// Whether the lanes' addresses are that near to each other along the variable.
bool is_closely_strided(const Index& address, DType dtype, int variable, int lanes,
                        const tg_target& target);

/// `step` is the distance between lanes, and `address` the first one's. With no mask, the load also
/// reads what lies between them. Nothing is read where the one-lane `condition` is false.
Value load_strided(Emitter& emitter, Value memory, const Index& address, int step, int lanes,
                   Value mask, Value condition);
void store_strided(Emitter& emitter, Value memory, const Index& address, int step, Value value,
                   Value mask);

}  // namespace tg::lower

#pragma once

#include "tg/plugin.h"

namespace tg::cpu {

/// Sets the target's cache sizes to the host's, or to common ones where the system does not tell.
void describe_caches(tg_target& target);

}  // namespace tg::cpu

#pragma once

#include "tg/plugin.h"

namespace tg::ref {

/// The machine that the request's ARCH asks the interpreter to pose as.
tg_target make_target(const tg_request& request);

}  // namespace tg::ref

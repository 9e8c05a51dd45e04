#pragma once

#include <string_view>

#include "tg/plugin.h"

namespace tg::ref {

/// The machine that the request's ARCH asks the interpreter to pose as.
tg_target make_target(const tg_request& request);

/// Whether the ARCH that the target was made from lists this.
bool has_option(const tg_target& target, std::string_view option);

}  // namespace tg::ref

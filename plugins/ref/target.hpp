#pragma once

#include <string_view>

#include "tg/plugin.h"

namespace tg::ref {

/// The machine that the request's ARCH asks the interpreter to pose as.
tg_target make_target(const tg_request& request);

/// Whether the ARCH that the target was made from lists this.
bool has_option(const tg_target& target, std::string_view option);

/// What that ARCH asks to have counted.
struct Counting {
  bool counts = false;
  bool prints = false;
  /// The most groups of a dispatch that run, or 0 for all.
  std::uint64_t sample = 0;
};
Counting counting_of(const tg_target& target);

}  // namespace tg::ref

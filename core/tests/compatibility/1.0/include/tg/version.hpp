#pragma once

#include "tg/export.hpp"

// The version of these headers. The build takes the project's from here.
#define TG_VERSION_MAJOR 1
#define TG_VERSION_MINOR 0
#define TG_VERSION_PATCH 0

namespace tg {

/// The version of the library in use, such as "1.0.0". It may be newer than the headers'.
TG_API const char* version();

}  // namespace tg

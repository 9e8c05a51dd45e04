#pragma once

#include <string>

#include "probe.hpp"

namespace tg::devices {

/// Of every plugin, or with a `dev` of that device alone. docs/backends.md lists the fields.
Json make_report(const Prober& prober, const std::string& dev);
std::string format_report(const Json& report);

}  // namespace tg::devices

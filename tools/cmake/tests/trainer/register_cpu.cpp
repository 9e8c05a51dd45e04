#include <tg/plugin.h>

#include <tg/runtime.hpp>

namespace {
[[maybe_unused]] const bool has_cpu = (tg::register_plugin(tg_plugin_entry), true);
}

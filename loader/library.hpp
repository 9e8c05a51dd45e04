#pragma once

#include <filesystem>

#include "tg/plugin.h"

namespace tg::loader {

/// Loads a shared library for good and finds its entry, or throws a LoadError.
tg_plugin_entry_fn load_entry(const std::filesystem::path& file);

/// ".so", ".dll" or ".dylib".
std::filesystem::path library_suffix();

}  // namespace tg::loader

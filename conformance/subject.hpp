// From what the command line names to a plugin in this process.
#pragma once

#include <string>

namespace tg::conformance {

/// The path that stands for the NAME of a DEV string. Empty if it has an ordinary name.
std::string plugin_file_in(const std::string& dev_or_path);

/// Loads the plugin of a DEV string, or of one with a file's path for its NAME, and sets up the
/// core. Returns the DEV string that opens the device in this process.
std::string attach(const std::string& dev_or_path);

/// Returns the DEV string of a stand-in for `dev` that needs no hardware. It has the Target that
/// the plugin describes and has the plugin compile each kernel, but runs the kernel on REF. The
/// plugin's output goes to `dump_folder`, unless that is empty.
std::string attach_compile_only(const std::string& dev, const std::string& dump_folder);

}  // namespace tg::conformance

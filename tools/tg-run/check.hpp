#pragma once

#include <string>
#include <vector>

namespace run {

/// Runs folders in the layout of ONNX's backend tests, or folders of those, and prints a line for
/// each and then the totals. Returns whether none failed.
bool check_folders(const std::vector<std::string>& folders);

}  // namespace run

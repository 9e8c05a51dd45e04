#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker.hpp"

namespace tg::conformance {

struct SessionOptions {
  /// Names with `*` at either end. One that begins with `~` excludes.
  std::vector<std::string> filters;
  /// Empty for no report.
  std::string junit_file;
  bool fail_fast = false;
};

/// Makes a Catch2 test case of each name, and has Catch2 run those that the filters select, in
/// order. `run` is given the name's position. Once a process.
void run_session(const std::vector<std::string>& names, const SessionOptions& options,
                 const std::function<Outcome(std::size_t)>& run);

}  // namespace tg::conformance

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "session.hpp"

namespace tg::conformance {

/// The command line of tg-conformance.
struct Options {
  std::string subject;
  SessionOptions session;
  bool quick = false;
  bool list = false;
  bool verbose = false;
  bool compile_only = false;
  std::string dump_folder;
  /// Patterns of names, from the vendor's file.
  std::vector<std::string> expected_failures;
  double timeout = 120;
  unsigned first_seed = 0;
  unsigned seeds = 0;
  /// Of the training tier.
  unsigned batch = 8;
};

/// Nothing if it has only printed the help or the version. Throws where the command line is wrong.
std::optional<Options> read_options(int argc, char** argv);

}  // namespace tg::conformance

// The file of a saved program. docs/deployment.md describes the format.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lower/plan.hpp"
#include "runtime/digest.hpp"
#include "tg/program.hpp"

namespace tg::io {

/// The plan's nodes count the inputs, then the weights, and then the outputs. An output with no
/// elements has no result.
struct ProgramFile {
  std::string plugin;
  std::string plugin_version;
  tg_target target{};
  std::vector<Program::Port> inputs;
  std::vector<Program::Port> outputs;
  lower::Plan plan;
  std::vector<std::uint64_t> parameters;
  /// One for each step.
  std::vector<std::string_view> blobs;
  std::vector<std::string_view> weights;

  // Reading sets these.
  /// Keeps the blobs and weights alive.
  std::shared_ptr<void> owner;
  runtime::Digest checksum;
};

void write_program(const ProgramFile& program, const std::string& path);
/// Every position in the result is within its list.
ProgramFile read_program(const std::string& path);

}  // namespace tg::io

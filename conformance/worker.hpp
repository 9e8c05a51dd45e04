#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/process.hpp"

namespace tg::conformance {

struct Outcome {
  enum class Kind : std::uint8_t { Passed, Skipped, Failed };
  Kind kind = Kind::Failed;
  /// What the job returned, the reason for a skip, or the failure.
  std::string text;
};

/// A child is this program again, with this word before its arguments.
constexpr std::string_view worker_flag = "--worker";

/// Runs jobs in a child process, so that one that crashes or hangs has merely failed. The parent
/// never loads a plugin. A child serves until a job may have damaged it.
class Worker {
 public:
  /// `command` is this program's own.
  Worker(std::vector<std::string> command, double seconds_allowed);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { retire(); }

  Outcome run(std::string_view request);
  /// The next job gets a new child.
  void retire();

 private:
  /// Gives the child that long to end, and else kills it. Returns how it ended.
  std::string reap(double seconds);

  std::vector<std::string> command_;
  double seconds_;
  std::optional<os::ChildProcess> child_;
};

/// The child's side: it does the job for each request.
[[noreturn]] void serve(const std::function<std::string(std::string_view request)>& job);

}  // namespace tg::conformance

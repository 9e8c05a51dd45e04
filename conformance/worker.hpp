#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

namespace tg::conformance {

struct Outcome {
  enum class Kind : std::uint8_t { Passed, Skipped, Failed };
  Kind kind = Kind::Failed;
  /// What the job returned, the reason for a skip, or the failure.
  std::string text;
};

/// Runs numbered jobs in a child process, so that one that crashes or hangs has merely failed. The
/// parent never loads a plugin. A child serves until a job may have damaged it.
class Worker {
 public:
  using Job = std::function<std::string(std::uint64_t number)>;

  Worker(Job job, double seconds_allowed) : job_(std::move(job)), seconds_(seconds_allowed) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { retire(); }

  Outcome run(std::uint64_t number);
  /// The next job gets a new child.
  void retire();

 private:
  void start();
  [[noreturn]] void serve() const;
  /// Kills the child, if it still lives, and returns its wait status.
  int reap();

  Job job_;
  double seconds_;
  pid_t child_ = -1;
  int socket_ = -1;
};

}  // namespace tg::conformance

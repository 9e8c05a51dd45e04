#pragma once

#include <cstdint>
#include <memory>

namespace tg::cpu {

/// Work in many independent items.
class Job {
 public:
  /// Runs items `begin` to `end`. No two calls at once have the same `thread`.
  virtual void run(std::uint64_t begin, std::uint64_t end, std::uint32_t thread) const noexcept = 0;

 protected:
  ~Job() = default;
};

/// Threads that start when they are first needed, and again in a forked child.
class ThreadPool {
 public:
  /// `threads` counts the caller.
  explicit ThreadPool(std::uint32_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  std::uint32_t threads() const { return threads_; }
  /// Returns when all items are done. They are claimed in rising order, by the caller too, which is
  /// thread 0. It is for one caller at a time.
  void run(const Job& job, std::uint64_t items);

 private:
  class Crew;
  void forget_parents_crew();

  std::uint32_t threads_;
  std::unique_ptr<Crew> crew_;
  std::uint32_t forks_seen_ = 0;
};

}  // namespace tg::cpu

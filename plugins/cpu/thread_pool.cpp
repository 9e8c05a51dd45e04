#include "thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

namespace tg::cpu {
namespace {

/// Longer than most gaps between kernels, since waking a thread takes tens of microseconds.
constexpr std::chrono::microseconds spin_time{500};
/// A claim takes this share of a thread's part of what is left: claims are few, and the last ones
/// are small.
constexpr std::uint64_t claims_per_thread = 16;
/// Two cache lines, which chips fetch together.
constexpr std::size_t apart = 128;

std::atomic<std::uint32_t> fork_count;

void pause_briefly() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// Where threads wait for a condition on atomics, which is cheap to signal while none sleeps.
class Signal {
 public:
  void wait_until(const auto& holds) {
    if (spin_until(holds)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wakeup_.wait(lock, holds);
    --sleepers_;
  }

  /// The condition has been made to hold.
  void wake(std::uint64_t count) {
    const std::uint32_t sleepers = sleepers_;
    if (sleepers == 0) return;
    {
      const std::scoped_lock until_all_are_asleep(mutex_);
    }
    if (count >= sleepers) return wakeup_.notify_all();
    for (; count > 0; --count) wakeup_.notify_one();
  }

 private:
  static bool spin_until(const auto& holds) {
    if (holds()) return true;
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    while (std::chrono::steady_clock::now() < deadline) {
      for (int spin = 0; spin < 128; ++spin) {
        if (holds()) return true;
        pause_briefly();
      }
      // On a crowded machine, the thread that is awaited may need this very core.
      std::this_thread::yield();
    }
    return false;
  }

  std::atomic<std::uint32_t> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wakeup_;
};

/// Threads that start meanwhile leave signals to the application's own.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, own);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

/// Items are numbered on from job to job. So a claim that succeeds is always on the present job,
/// and a job ends with its last item, without waiting for a worker that came late.
class ThreadPool::Crew {
 public:
  explicit Crew(std::uint32_t threads) : threads_(threads) {
    const SignalsBlocked blocked;
    workers_.reserve(threads - 1);
    try {
      for (std::uint32_t thread = 1; thread < threads; ++thread) {
        workers_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
  }

  ~Crew() {
    stopping_ = true;
    work_.wake(threads_);
    for (std::thread& worker : workers_) worker.join();
  }

  void run(const Job& job, std::uint64_t items) {
    job_ = &job;
    first_ = end_;
    const std::uint64_t end = first_ + items;
    end_ = end;
    work_.wake(items - 1);
    take_part(0);
    completion_.wait_until([&] { return done_ == end; });
  }

 private:
  void serve(std::uint32_t thread) {
#ifdef __APPLE__
    pthread_setname_np("tg-cpu");
#else
    pthread_setname_np(pthread_self(), "tg-cpu");
#endif
    while (!stopping_) {
      take_part(thread);
      work_.wait_until([&] { return next_ < end_ || stopping_; });
    }
  }

  void take_part(std::uint32_t thread) {
    std::uint64_t finished = 0;
    std::uint64_t begin = next_;
    for (std::uint64_t end = end_; begin < end; end = end_) {
      const std::uint64_t count = 1 + (end - begin) / (claims_per_thread * threads_);
      if (!next_.compare_exchange_weak(begin, begin + count)) continue;
      job_->run(begin - first_, begin - first_ + count, thread);
      finished += count;
      begin = next_;
    }
    if (finished > 0 && done_.fetch_add(finished) + finished == end_) completion_.wake(1);
  }

  alignas(apart) std::atomic<std::uint64_t> next_ = 0;
  std::atomic<std::uint64_t> end_ = 0;
  std::uint64_t first_ = 0;
  const Job* job_ = nullptr;
  std::atomic<bool> stopping_ = false;
  std::uint32_t threads_;
  alignas(apart) std::atomic<std::uint64_t> done_ = 0;
  alignas(apart) Signal work_;
  Signal completion_;
  std::vector<std::thread> workers_;
};

ThreadPool::ThreadPool(std::uint32_t threads) : threads_(threads) {
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, [] { ++fork_count; }); });
}

ThreadPool::~ThreadPool() { forget_parents_crew(); }

/// A child has none of the threads, and perhaps a locked mutex, so the crew cannot be destroyed.
void ThreadPool::forget_parents_crew() {
  if (forks_seen_ != fork_count) std::ignore = crew_.release();
  forks_seen_ = fork_count;
}

void ThreadPool::run(const Job& job, std::uint64_t items) {
  if (items <= 1 || threads_ == 1) return job.run(0, items, 0);
  forget_parents_crew();
  if (!crew_) crew_ = std::make_unique<Crew>(threads_);
  crew_->run(job, items);
}

}  // namespace tg::cpu

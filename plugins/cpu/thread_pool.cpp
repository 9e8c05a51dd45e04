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

#include "os/process.hpp"

namespace tg::cpu {
namespace {

/// Longer than most gaps between kernels, since waking a thread takes tens of microseconds.
constexpr std::chrono::microseconds spin_time{500};
/// A claim takes this share of what is left of a part: claims are few, and the last ones are small.
constexpr std::uint64_t claims_per_part = 8;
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

/// Each thread starts on the same part of every job, and so finds in its own caches what it read
/// or wrote before. When that is done, it takes from the ends of the other parts. A job ends with
/// its last item, without waiting for a worker that came late.
class ThreadPool::Crew {
 public:
  explicit Crew(std::uint32_t threads) : parts_(threads) {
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
    work_.wake(parts_.size());
    for (std::thread& worker : workers_) worker.join();
  }

  void run(const Job& job, std::uint64_t items) {
    job_ = &job;
    items_ = items;
    items_per_unit_ = 1 + (items >> 31);
    const std::uint64_t units = (items - 1) / items_per_unit_ + 1;
    unfinished_ = units;
    const auto start_of = [&](std::uint64_t part) {
      return static_cast<std::uint32_t>((units * part + parts_.size() - 1) / parts_.size());
    };
    for (std::uint32_t part = 0; part < parts_.size(); ++part)
      parts_[part].left.store({start_of(part), start_of(part + 1)}, std::memory_order_release);
    ++jobs_;
    work_.wake(units - 1);
    take_part(0);
    completion_.wait_until([&] { return unfinished_ == 0; });
  }

 private:
  struct alignas(8) Units {
    std::uint32_t begin = 0, end = 0;
  };
  struct alignas(apart) Part {
    std::atomic<Units> left;
  };

  void serve(std::uint32_t thread) {
#ifdef __APPLE__
    pthread_setname_np("tg-cpu");
#else
    pthread_setname_np(pthread_self(), "tg-cpu");
#endif
    while (!stopping_) {
      const std::uint64_t seen = jobs_;
      take_part(thread);
      work_.wait_until([&] { return jobs_ != seen || stopping_; });
    }
  }

  void take_part(std::uint32_t thread) {
    std::uint64_t finished = 0;
    for (std::size_t turn = 0; turn < parts_.size(); ++turn) {
      std::atomic<Units>& part = parts_[(thread + turn) % parts_.size()].left;
      for (Units left = part; left.begin < left.end;) {
        const auto count =
            static_cast<std::uint32_t>(1 + (left.end - left.begin) / claims_per_part);
        const Units rest =
            turn == 0 ? Units{left.begin + count, left.end} : Units{left.begin, left.end - count};
        if (!part.compare_exchange_weak(left, rest)) continue;
        // The claim is on the present job, which cannot end without it.
        const std::uint64_t first = (turn == 0 ? left.begin : rest.end) * items_per_unit_;
        job_->run(first, std::min(first + count * items_per_unit_, items_), thread);
        finished += count;
        left = part;
      }
    }
    if (finished > 0 && unfinished_.fetch_sub(finished) == finished) completion_.wake(1);
  }

  std::vector<Part> parts_;
  alignas(apart) std::atomic<std::uint64_t> jobs_ = 0;
  const Job* job_ = nullptr;
  std::uint64_t items_ = 0;
  /// Units are counted in 32 bits.
  std::uint64_t items_per_unit_ = 1;
  std::atomic<bool> stopping_ = false;
  alignas(apart) std::atomic<std::uint64_t> unfinished_ = 0;
  alignas(apart) Signal work_;
  Signal completion_;
  std::vector<std::thread> workers_;
};

ThreadPool::ThreadPool(std::uint32_t threads) : threads_(threads) {
  static std::once_flag once;
  std::call_once(once, [] { os::on_fork([] { ++fork_count; }); });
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

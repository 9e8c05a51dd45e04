#include "runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "runtime/settings.hpp"
#include "tg/sdk/system.hpp"

namespace tg::runtime {

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  // Each compiler at work takes tens of megabytes.
  constexpr unsigned max_compile_threads = 16;
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  const unsigned wanted = settings::threads();
  const unsigned threads =
      std::min(wanted == 0 ? sdk::usable_cores() : wanted, max_compile_threads);
  std::vector<std::future<void>> others;
  for (std::size_t i = 1; i < std::min<std::size_t>(threads, count); ++i) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, drain));
  }
  drain();
  for (std::future<void>& other : others) other.get();
}

}  // namespace tg::runtime

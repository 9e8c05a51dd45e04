#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace bench {

inline double median_milliseconds(const std::function<void()>& run, double seconds = 1.5) {
  using Clock = std::chrono::steady_clock;
  for (int warm_up = 0; warm_up < 3; ++warm_up) run();
  std::vector<double> times;
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  while (times.size() < 5 || Clock::now() < deadline) {
    const auto start = Clock::now();
    run();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

}  // namespace bench

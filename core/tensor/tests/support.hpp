#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "catch.hpp"
#include "tg/tg.hpp"

namespace tg::test {

using Tensors = std::vector<Tensor>;
using Numbers = std::vector<double>;
using Sizes = std::vector<std::int64_t>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

inline Numbers values(const Tensor& tensor) { return tensor.to_vector<double>(); }

/// Within `tolerance` times the larger of 1 and the expected value. NaN matches NaN.
inline void check_close(const Numbers& actual, const Numbers& expected, double tolerance) {
  const auto matches = [&](double a, double e) {
    if (!std::isfinite(e)) return a == e || (std::isnan(a) && std::isnan(e));
    return std::abs(a - e) <= tolerance * std::max(1.0, std::abs(e));
  };
  CAPTURE(actual, expected);
  CHECK(std::ranges::equal(actual, expected, matches));
}

inline void check_values(const Tensor& actual, const Numbers& expected, double tolerance = 0) {
  check_close(values(actual), expected, tolerance);
}

/// The default device until the end of the scope.
class OnDevice {
 public:
  explicit OnDevice(const char* dev) { set_default_device(dev); }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { set_default_device(previous_); }

 private:
  Device previous_ = default_device();
};

}  // namespace tg::test

#include "tg/testing.hpp"

#include <cmath>
#include <complex>
#include <utility>

#include "tensor/checks.hpp"

namespace tg::testing {
namespace {

using Number = std::complex<double>;

std::string number_text(Number number) {
  if (number.imag() == 0) return fmt::format("{}", number.real());
  return fmt::format("{}{:+}j", number.real(), number.imag());
}

std::string position_text(std::int64_t position, IntArrayRef sizes) {
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size)
    position /= std::exchange(*size, position % *size);
  return list_text(sizes);
}

}  // namespace

void assert_allclose(const Tensor& actual, const Tensor& desired, double rtol, double atol,
                     bool equal_nan) {
  if (actual.sizes() != desired.sizes())
    fail("assert_allclose: the shape is {}, not {}", shape_text(actual), shape_text(desired));
  // On the host, so that a faulty device does not judge itself.
  const std::vector<Number> got = actual.to_vector<Number>();
  const std::vector<Number> wanted = desired.to_vector<Number>();
  const auto is_nan = [](Number x) { return std::isnan(x.real()) || std::isnan(x.imag()); };
  std::int64_t count = 0;
  std::int64_t first = 0;
  std::int64_t worst = 0;
  double widest = -1;
  for (std::int64_t i = 0; i < std::ssize(got); ++i) {
    const double gap = std::abs(got[i] - wanted[i]);
    if (got[i] == wanted[i] || (equal_nan && is_nan(got[i]) && is_nan(wanted[i])) ||
        (std::isfinite(gap) && gap <= atol + rtol * std::abs(wanted[i])))
      continue;
    if (count++ == 0) first = worst = i;
    if (gap > widest) std::tie(widest, worst) = std::pair(gap, i);
  }
  if (count == 0) return;
  const auto mismatch = [&](std::int64_t i) {
    return fmt::format("at {} is {}, not {}", position_text(i, actual.sizes()), number_text(got[i]),
                       number_text(wanted[i]));
  };
  fail(
      "assert_allclose: {} of {} elements differ by more than rtol={}, atol={}. The first {}. The "
      "furthest {}",
      count, got.size(), rtol, atol, mismatch(first), mismatch(worst));
}

}  // namespace tg::testing

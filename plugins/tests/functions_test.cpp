// The core's expansions of exp, log and the rest, against the C library's in long double.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "catch.hpp"
#include "rig.hpp"

namespace tg::testing {
namespace {

using ir::Expr;
using Real = long double;
using enum DType;

struct Function {
  int op;
  Real (*exact)(Real);
  /// The bounds that docs/backends.md states.
  double ulps_f32, ulps_f64;
};

constexpr std::array<Function, 6> functions{{{TG_OP_EXP, expl, 3, 2},
                                             {TG_OP_LOG, logl, 2, 2},
                                             {TG_OP_SIN, sinl, 4, 4},
                                             {TG_OP_COS, cosl, 4, 4},
                                             {TG_OP_TANH, tanhl, 7, 4},
                                             {TG_OP_ERF, erfl, 8, 3}}};

double ulps(double actual, Real exact, DType dtype) {
  const bool single = dtype == Float32;
  const double rounded = single ? static_cast<float>(exact) : static_cast<double>(exact);
  if (std::isnan(rounded) || std::isnan(actual))
    return std::isnan(rounded) == std::isnan(actual) ? 0 : inf;
  if (std::signbit(rounded) != std::signbit(actual)) return inf;
  if (actual == rounded && (std::isinf(actual) || actual == 0)) return 0;
  const int exponent = std::max(std::ilogb(exact), single ? -126 : -1022);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), (single ? 23 : 52) - exponent));
}

Column arguments(DType dtype) {
  std::vector<double> values;
  for (const double edge :
       {0.0, 1.0, 0.5, inf, nan, 0x1p-149, 0x1p-126, 0x1p-1074, 0x1p-1022, 0x1p27, 0x1p35, 88.72,
        88.73, 103.9, 104.0, 709.78, 709.79, 745.1, 745.2, 3.4028234e38, 1.7976931348623157e308,
        // The float and the double that come closest to a multiple of pi / 2.
        0x1.f37c8ap95, 0x1.6ac5b262ca1ffp849}) {
    values.insert(values.end(), {edge, -edge});
  }
  std::mt19937_64 random(1);
  for (const double reach : {0.01, 1.0, 4.0, 10.0, 110.0, 750.0, 3000.0, 2e6}) {
    std::uniform_real_distribution<double> uniform(-reach, reach);
    for (int i = 0; i < 3000; ++i) values.push_back(uniform(random));
  }
  for (int i = 1; i < 2000; ++i) {
    values.insert(values.end(), {i * std::numbers::pi / 2, 1 + (i - 1000) * 0x1p-22});
  }
  Column column = Column::of(dtype, values);
  for (int i = 0; i < 8000; ++i) column.bits.push_back(random() >> (dtype == Float32 ? 32 : 0));
  return column;
}

void check_error(const Column& result, const std::function<Real(std::size_t)>& exact,
                 const std::function<std::string(std::size_t)>& argument, double bound) {
  const std::vector<double> actual = result.values();
  std::vector<double> errors(actual.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    errors[i] = ulps(actual[i], exact(i), result.dtype);
  const std::size_t worst = std::ranges::max_element(errors) - errors.begin();
  INFO(fmt::format("at {} it gives {}, not {}", argument(worst), actual[worst], exact(worst)));
  CHECK(errors[worst] <= bound);
}

std::vector<std::string> devices() { return with_cpu_devices({"REF::basic"}); }

Column power(const Rig& rig, const Column& x, const Column& y) {
  return rig.map({x, y}, 8,
                 [](const auto& v) { return std::vector{v[0].apply(TG_OP_POW, v[1])}; })[0];
}

}  // namespace

TEST_CASE("functions of one value stay within their bounds") {
  const DType dtype = GENERATE(Float32, Float64);
  const Column column = arguments(dtype);
  const std::vector<double> x = column.values();
  for (const std::string& dev : devices()) {
    const Rig rig(dev);
    for (const Function& function : functions) {
      CAPTURE(dev, to_string(dtype), sdk::op_info(function.op).name);
      const auto formula = [&](const auto& v) { return std::vector{v[0].apply(function.op)}; };
      check_error(
          rig.map({column}, 16, formula)[0], [&](std::size_t i) { return function.exact(x[i]); },
          [&](std::size_t i) { return fmt::format("{}", x[i]); },
          dtype == Float32 ? function.ulps_f32 : function.ulps_f64);
    }
  }
}

TEST_CASE("functions reach their limits exactly, with any lanes and in any float type") {
  const int lanes = GENERATE(1, 4, 32);
  for (const std::string& dev : devices()) {
    for (const DType dtype : {Float16, BFloat16, Float32, Float64}) {
      CAPTURE(dev, to_string(dtype), lanes);
      const auto results =
          Rig(dev).map({Column::of(dtype, {0, -inf, 1000, -1000})}, lanes, [](const auto& x) {
            return std::vector{x[0].apply(TG_OP_EXP), x[0].apply(TG_OP_TANH),
                               x[0].apply(TG_OP_ERF)};
          });
      CHECK(results[0].values() == std::vector<double>{1, 0, inf, 0});
      CHECK(results[1].values() == std::vector<double>{0, -1, 1, -1});
      CHECK(results[2].values() == std::vector<double>{0, -1, 1, -1});
    }
  }
}

TEST_CASE("pow stays within its bound, and has C's special cases") {
  const DType dtype = GENERATE(Float32, Float64);
  std::vector<double> bases;
  std::vector<double> exponents;
  const std::array edges{0.0,       0.5,       1.0,  1.5,   2.0, 3.0, 0x1p-149,
                         0x1p-1074, 8388609.0, 1e30, 1e308, inf, nan};
  for (const double x : edges) {
    for (const double y : edges) {
      bases.insert(bases.end(), {x, x, -x, -x});
      exponents.insert(exponents.end(), {y, -y, y, -y});
    }
  }
  std::mt19937_64 random(2);
  std::uniform_real_distribution<double> unit(-1, 1);
  const double range = dtype == Float32 ? 105 : 750;
  for (const double reach : {0.001, 0.4, 3.0, range}) {
    for (int i = 0; i < 4000; ++i) {
      const double log = reach * unit(random);
      bases.push_back(std::exp(log));
      exponents.push_back(range * unit(random) / log);
    }
  }
  const Column base = Column::of(dtype, bases);
  const Column exponent = Column::of(dtype, exponents);
  const std::vector<double> x = base.values();
  const std::vector<double> y = exponent.values();
  for (const std::string& dev : devices()) {
    CAPTURE(dev, to_string(dtype));
    check_error(
        power(Rig(dev), base, exponent), [&](std::size_t i) { return powl(x[i], y[i]); },
        [&](std::size_t i) { return fmt::format("{}, {}", x[i], y[i]); }, 2);
  }
}

TEST_CASE("pow of small whole numbers is exact") {
  std::vector<double> bases;
  std::vector<double> exponents;
  std::vector<double> expected;
  for (int base = -300; base <= 300; ++base) {
    std::int64_t product = 1;
    for (int exponent = 0; exponent < 24 && std::abs(product) < (1 << 24);
         ++exponent, product *= base) {
      bases.push_back(base);
      exponents.push_back(exponent);
      expected.push_back(static_cast<double>(product));
    }
  }
  for (const std::string& dev : devices()) {
    for (const DType dtype : {Float32, Float64}) {
      CAPTURE(dev, to_string(dtype));
      const Column result = power(Rig(dev), Column::of(dtype, bases), Column::of(dtype, exponents));
      CHECK(std::ranges::equal(result.values(), expected));
    }
  }
}

}  // namespace tg::testing

// exp, log and the rest, native or as the core expands them, against the C library's long doubles.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "elementwise.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

using Real = long double;
using enum DType;

struct MathFunction {
  int op;
  Real (*exact)(Real);
  /// The bounds that docs/conformance.md states. That of a half type is 1.
  double ulps_f32, ulps_f64;
};

constexpr std::array<MathFunction, 6> math_functions{{{TG_OP_EXP, expl, 3, 2},
                                                      {TG_OP_LOG, logl, 2, 2},
                                                      {TG_OP_SIN, sinl, 4, 4},
                                                      {TG_OP_COS, cosl, 4, 4},
                                                      {TG_OP_TANH, tanhl, 7, 4},
                                                      {TG_OP_ERF, erfl, 8, 3}}};

double ulps(double actual, Real exact, DType dtype) {
  const int abi = abi_of(dtype);
  const double rounded =
      sdk::float_from_bits(abi, sdk::float_to_bits(abi, static_cast<double>(exact)));
  if (std::isnan(rounded) || std::isnan(actual))
    return std::isnan(rounded) == std::isnan(actual) ? 0 : inf;
  if (std::signbit(rounded) != std::signbit(actual)) return inf;
  if (actual == rounded && (std::isinf(actual) || actual == 0)) return 0;
  if (std::isinf(exact)) return inf;
  constexpr std::array<std::pair<int, int>, 4> formats{
      {{10, -14}, {7, -126}, {23, -126}, {52, -1022}}};
  const auto [fraction_bits, least_exponent] = formats[abi - TG_F16];
  const int exponent = std::max(std::ilogb(exact), least_exponent);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), fraction_bits - exponent));
}

/// Finds the element that is furthest beyond its bound.
auto within_ulps(const Suite& suite, const std::function<Real(double, double)>& exact,
                 const std::function<double(double)>& bound_at) {
  return [=, &suite](const Columns& x, const Columns& results) {
    std::optional<Verdict> verdict;
    double worst = 0;
    const DType dtype = x[0].dtype;
    const auto flushes = [&](double value) { return may_flush(suite.target, dtype, value); };
    for (std::size_t i = 0; i < x[0].bits.size(); ++i) {
      const double a = x.front().value(i);
      const double b = x.back().value(i);
      const Real expected = exact(a, b);
      const double error = ulps(results[0].value(i), expected, dtype);
      if (error - bound_at(a) <= worst || flushes(a) || flushes(b) ||
          flushes(static_cast<double>(expected)))
        continue;
      worst = error - bound_at(a);
      verdict = {
          0, i,
          fmt::format("{} within {} ulp, but it is {:.3} away", expected, bound_at(a), error)};
    }
    return verdict;
  };
}

/// `density` scales the number of random ones.
Columns function_arguments(DType dtype, int density) {
  Values values;
  for (const double edge : {0.0, 1.0, 0.5, 1000.0, inf, nan, 0x1p-149, 0x1p-126, 0x1p-1074,
                            0x1p-1022, 0x1p27, 0x1p35, 88.72, 88.73, 103.9, 104.0, 709.78, 709.79,
                            745.1, 745.2, 3.4028234e38, 1.7976931348623157e308,
                            // The float and the double that come closest to a multiple of pi / 2.
                            0x1.f37c8ap95, 0x1.6ac5b262ca1ffp849}) {
    values.insert(values.end(), {edge, -edge});
  }
  std::mt19937_64 random(1);
  for (const double reach : {0.01, 1.0, 4.0, 10.0, 110.0, 750.0, 3000.0, 2e6}) {
    std::uniform_real_distribution<double> uniform(-reach, reach);
    for (int i = 0; i < 3 * density; ++i) values.push_back(uniform(random));
  }
  for (int i = 1; i < 2 * density; ++i) {
    values.insert(values.end(), {i * std::numbers::pi / 2, 1 + (i - density) * 0x1p-22});
  }
  Column column = Column::of(dtype, values);
  for (int i = 0; i < 8 * density; ++i)
    column.bits.push_back(sdk::low_bits(abi_of(dtype), random()));
  return {column};
}

/// C's special cases, and pairs whose results span the dtype's range.
Columns pow_arguments(DType dtype, int density) {
  Values bases;
  Values exponents;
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
  const double range = dtype == Float64 ? 750 : dtype == Float16 ? 17 : 105;
  for (const double reach : {0.001, 0.4, 3.0, range}) {
    for (int i = 0; i < 4 * density; ++i) {
      const double log = reach * unit(random);
      bases.push_back(std::exp(log));
      exponents.push_back(range * unit(random) / log);
    }
  }
  return {Column::of(dtype, bases), Column::of(dtype, exponents)};
}

/// Those whose powers are below 2^24.
Columns whole_pow_arguments(DType dtype) {
  Values bases;
  Values exponents;
  for (int base = -300; base <= 300; ++base) {
    std::int64_t product = 1;
    for (int exponent = 0; exponent < 24 && std::abs(product) < (1 << 24);
         ++exponent, product *= base) {
      bases.push_back(base);
      exponents.push_back(exponent);
    }
  }
  return {Column::of(dtype, bases), Column::of(dtype, exponents)};
}

void add_functions_of(Suite& suite, DType dtype, int lanes) {
  const bool half = sdk::is_half(abi_of(dtype));
  const int density = suite.quick || half ? 100 : 1000;
  const std::string prefix = "opcodes/" + type_name(dtype, lanes);
  std::vector<Check> checks;
  for (const MathFunction& function : math_functions) {
    const double bound = half ? 1 : dtype == Float32 ? function.ulps_f32 : function.ulps_f64;
    const bool saturates = function.op == TG_OP_TANH || function.op == TG_OP_ERF;
    // Limits are reached exactly.
    const auto bound_at = [=](double x) {
      return x == 0 || (saturates && std::abs(x) >= 1000) ? 0 : bound;
    };
    checks.push_back(
        {std::string(sdk::op_info(function.op).name),
         [&](const Exprs& x) { return Exprs{x[0].apply(function.op)}; },
         within_ulps(suite, [&](double x, double) { return function.exact(x); }, bound_at)});
  }
  add_checks(
      suite, prefix, "functions-in-one", lanes, [=] { return function_arguments(dtype, density); },
      checks);

  const auto add_pow = [&](const char* name, std::function<Columns()> arguments, double bound) {
    add_checks(suite, prefix, "", lanes, std::move(arguments),
               {{name, [](const Exprs& x) { return Exprs{x[0].apply(TG_OP_POW, x[1])}; },
                 within_ulps(suite, powl, [=](double) { return bound; })}});
  };
  add_pow("pow", [=] { return pow_arguments(dtype, density); }, half ? 1 : 2);
  if (!suite.quick && !half)
    add_pow("pow-of-whole-numbers", [=] { return whole_pow_arguments(dtype); }, 0);
}

}  // namespace

void add_function_cases(Suite& suite) {
  for (const DType dtype : suite.some_of({Float32, Float64, Float16, BFloat16})) {
    add_functions_of(suite, dtype, 1);
    if (suite.lanes() > 1 && !suite.quick) add_functions_of(suite, dtype, suite.lanes());
  }
  // A value may be wider than a register.
  if (suite.lanes() > 1 && suite.lanes() < 32 && !suite.quick) add_functions_of(suite, Float32, 32);
}

}  // namespace tg::conformance

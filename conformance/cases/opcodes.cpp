// Arithmetic opcodes, against known values, and against REF bit for bit.
#include <algorithm>
#include <cmath>
#include <random>

#include "elementwise.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

using enum DType;

struct Known {
  int op;
  DType dtype;
  std::vector<Values> operands;
  Values expected;
  /// Of a cast.
  DType to{};
};

std::vector<Known> known_values() {
  return {
      {TG_OP_NEG, Int8, {{5, -128}}, {-5, -128}},
      {TG_OP_NEG, Float32, {{0, -inf}}, {-0.0, inf}},
      {TG_OP_ABS, Int16, {{-7, -32768}}, {7, -32768}},
      {TG_OP_ABS, UInt8, {{200}}, {200}},
      {TG_OP_ABS, Float16, {{-0.0, -2.5}}, {0, 2.5}},
      {TG_OP_NOT, UInt8, {{0, 15}}, {255, 240}},
      {TG_OP_NOT, Bool, {{0, 1}}, {1, 0}},
      {TG_OP_SQRT, Float64, {{9, -1, -0.0}}, {3, nan, -0.0}},
      {TG_OP_FLOOR, Float32, {{-1.5, 1.5, 1e30}}, {-2, 1, 1e30}},
      {TG_OP_CEIL, Float32, {{-0.5, 1.5}}, {-0.0, 2}},
      {TG_OP_TRUNC, Float64, {{-1.75, 1.75}}, {-1, 1}},
      {TG_OP_RINT, Float32, {{0.5, 1.5, 2.5, -2.5}}, {0, 2, 2, -2}},
      {TG_OP_ADD, UInt8, {{200}, {100}}, {44}},
      {TG_OP_ADD, Float16, {{2048, 2048, 65504}, {1, 3, 16}}, {2048, 2052, inf}},
      {TG_OP_SUB, Int32, {{-2147483648.0}, {1}}, {2147483647}},
      {TG_OP_SUB, Float32, {{inf, 3}, {inf, 1}}, {nan, 2}},
      {TG_OP_MUL, Int16, {{300}, {300}}, {24464}},
      {TG_OP_MUL, Float32, {{inf, 0x1p-126}, {0, 0.5}}, {nan, 0x1p-127}},
      {TG_OP_DIV, Int32, {{-9, 9, 7, -2147483648.0}, {4, -4, 0, -1}}, {-2, -2, 0, -2147483648.0}},
      {TG_OP_DIV, UInt8, {{255, 255, 9}, {255, 2, 0}}, {1, 127, 0}},
      {TG_OP_DIV, Float32, {{21, 1, 0}, {7, -0.0, 0}}, {3, -inf, nan}},
      {TG_OP_REM, Int64, {{-9, 9, 7, -0x1p63}, {4, -4, 0, -1}}, {-1, 1, 0, 0}},
      {TG_OP_MAX, Float32, {{nan, 1, 1, -inf}, {1, nan, 2, -3}}, {nan, nan, 2, -3}},
      {TG_OP_MAX, UInt8, {{200}, {100}}, {200}},
      {TG_OP_MIN, Float64, {{nan, 1, 1}, {1, nan, 2}}, {nan, nan, 1}},
      {TG_OP_MIN, Int8, {{-56}, {100}}, {-56}},
      {TG_OP_AND, Int32, {{12}, {10}}, {8}},
      {TG_OP_OR, Int32, {{12}, {10}}, {14}},
      {TG_OP_XOR, Int32, {{12}, {10}}, {6}},
      {TG_OP_SHL, UInt8, {{129, 1}, {1, 9}}, {2, 2}},
      {TG_OP_SHR, Int32, {{-8, 8}, {1, 33}}, {-4, 4}},
      {TG_OP_SHR, UInt16, {{65535}, {15}}, {1}},
      {TG_OP_EQ, Float32, {{nan, 0, 1}, {nan, -0.0, 2}}, {0, 1, 0}},
      {TG_OP_NE, Float32, {{nan, 0, 1}, {nan, -0.0, 2}}, {1, 0, 1}},
      {TG_OP_LT, UInt32, {{1, 4e9, 1}, {4e9, 1, 1}}, {1, 0, 0}},
      {TG_OP_LE, BFloat16, {{nan, 1, 2}, {1, 1, 1}}, {0, 1, 0}},
      {TG_OP_MULADD, Float32, {{2}, {3}, {4}}, {10}},
      {TG_OP_SCALE, Float32, {{1.5, 1.5, 1, nan}, {3, -149, 128, 0}}, {12, 0x1p-148, inf, nan}},
      {TG_OP_SCALE, Float64, {{1, 0.5, 1}, {-1074, 1024, -2040}}, {0x1p-1074, 0x1p1023, 0}},
      {TG_OP_CAST, Float32, {{-1.9, 2.9}}, {-1, 2}, Int32},
      {TG_OP_CAST, Float32, {{37, -0.0, nan}}, {1, 0, 1}, Bool},
      {TG_OP_CAST, Int32, {{256, 0}}, {1, 0}, Bool},
      {TG_OP_CAST, Bool, {{1, 0}}, {1, 0}, Float32},
      {TG_OP_CAST, Int8, {{-1}}, {65535}, UInt16},
      {TG_OP_CAST, UInt64, {{-1}}, {0x1p64}, Float32},
      {TG_OP_BITCAST, Float32, {{1, -2}}, {0x3F800000, 0xC0000000}, UInt32},
      {TG_OP_BITCAST, UInt16, {{0x3C00, 1, 0x7BFF, 0xFC00}}, {1, 0x1p-24, 65504, -inf}, Float16},
      {TG_OP_BITCAST, UInt16, {{0x3F80, 0xC049}}, {1, -3.140625}, BFloat16},
      {TG_OP_CAST, Float32, {{70000, 2049, 0x1p-25, 0x3p-25}}, {inf, 2048, 0, 0x1p-23}, Float16},
      {TG_OP_CAST, Float32, {{1 + 0x3p-8, 1 + 0x1p-8, nan}}, {1.015625, 1, nan}, BFloat16},
  };
}

/// Zeros, ones, the ends of the range, a denormal, ties, and random bits, NaNs among them.
std::vector<std::uint64_t> edge_values(DType dtype, std::mt19937_64& random) {
  const int abi = abi_of(dtype);
  Column column = Column::of(dtype, {0, 1, -1, 2, 3, -7, 31, 64, 100});
  const std::uint64_t top = std::uint64_t{1} << (sdk::bit_size(abi) - 1);
  column.bits.insert(column.bits.end(), {top, top - 1, 1});
  if (sdk::is_float(abi)) {
    for (const double value : {inf, -inf, 0.5, -2.5, 0.1, 3e9, 1e19}) {
      column.bits.push_back(sdk::float_to_bits(abi, value));
    }
  }
  while (column.bits.size() < 32) column.bits.push_back(sdk::low_bits(abi, random()));
  return column.bits;
}

/// The rows of the known values, and then every pair of edge values with a third.
Columns operands_of(DType dtype) {
  Columns columns(3, {dtype, {}});
  for (const Known& known : known_values()) {
    for (std::size_t slot = 0; slot < 3 && known.dtype == dtype; ++slot) {
      const Column rows = Column::of(dtype, known.operands[slot % known.operands.size()]);
      columns[slot].bits.insert(columns[slot].bits.end(), rows.bits.begin(), rows.bits.end());
    }
  }
  std::mt19937_64 random(abi_of(dtype));
  const auto values = edge_values(dtype, random);
  for (const std::uint64_t a : values) {
    for (const std::uint64_t b : values) {
      columns[0].bits.push_back(a);
      columns[1].bits.push_back(b);
      columns[2].bits.push_back(values[random() % values.size()]);
    }
  }
  return columns;
}

/// Puts the known values in place of REF's.
void overrule(Column& expected, int op, DType dtype) {
  auto row = expected.bits.begin();
  for (const Known& known : known_values()) {
    if (known.dtype != dtype) continue;
    const bool converts = op == TG_OP_CAST || op == TG_OP_BITCAST;
    if (known.op == op && (!converts || known.to == expected.dtype)) {
      std::ranges::copy(Column::of(expected.dtype, known.expected).bits, row);
    }
    row += std::ssize(known.expected);
  }
}

/// Whether tg/kernel.h lets the operation give any value.
bool is_left_open(int op, const Columns& x, std::size_t i, DType result) {
  const double a = x[0].value(i);
  const double b = x[1].value(i);
  if (op == TG_OP_SCALE) {
    const double reach = result == Float64 ? 2040 : 250;
    if (std::isnan(a)) return std::isinf(b);
    return !(a >= 0.5 && a <= 2 && b == std::trunc(b) && std::abs(b) <= reach);
  }
  if (op != TG_OP_CAST || !is_floating_point(x[0].dtype) || !sdk::is_integer(abi_of(result)))
    return false;
  const bool is_signed = sdk::is_signed(abi_of(result));
  const double end = std::ldexp(1.0, sdk::bit_size(abi_of(result)) - (is_signed ? 1 : 0));
  return !(std::trunc(a) >= (is_signed ? -end : 0) && a < end);
}

/// A check that the formula gives what REF gives, with the latitude that `op` has. The known values
/// apply to a plain one, which is `op` alone.
Check exact(const Suite& suite, std::string name, int op, const Formula& formula,
            bool is_plain = true) {
  const auto judge = [=, &suite](const Columns& x,
                                 const Columns& results) -> std::optional<Verdict> {
    const auto expected_of = [&](const char* dev) {
      Columns columns = map_columns(Rig(dev), x, 16, formula);
      if (is_plain) overrule(columns[0], op, x[0].dtype);
      return columns;
    };
    const Columns expected = expected_of("REF");
    // Whether it rounds once is an ability, with a case of its own.
    const Columns unfused = op == TG_OP_MULADD ? expected_of("REF::nofma") : expected;
    for (std::size_t r = 0; r < results.size(); ++r) {
      for (std::size_t i = 0; i < results[r].bits.size(); ++i) {
        if (same_element(results[r], expected[r], i) || same_element(results[r], unfused[r], i))
          continue;
        if ((op == TG_OP_MAX || op == TG_OP_MIN) && results[r].value(i) == 0 &&
            expected[r].value(i) == 0)
          continue;
        const auto flushes = [&](const Column& column) {
          return may_flush(suite.target, column.dtype, column.value(i));
        };
        if (flushes(expected[r]) || std::ranges::any_of(x, flushes)) continue;
        if (!is_left_open(op, x, i, results[r].dtype)) return Verdict{r, i, expected[r].text(i)};
      }
    }
    return std::nullopt;
  };
  return {std::move(name), formula, judge};
}

std::vector<int> opcodes_of(DType dtype) {
  if (dtype == Bool) return {TG_OP_NOT, TG_OP_AND, TG_OP_OR, TG_OP_XOR, TG_OP_EQ, TG_OP_NE};
  std::vector<int> ops{TG_OP_NEG, TG_OP_ABS, TG_OP_ADD, TG_OP_SUB, TG_OP_MUL, TG_OP_DIV,
                       TG_OP_MAX, TG_OP_MIN, TG_OP_EQ,  TG_OP_NE,  TG_OP_LT,  TG_OP_LE};
  if (is_floating_point(dtype)) {
    ops.insert(ops.end(), {TG_OP_SQRT, TG_OP_FLOOR, TG_OP_CEIL, TG_OP_TRUNC, TG_OP_RINT,
                           TG_OP_MULADD, TG_OP_SCALE});
  } else {
    ops.insert(ops.end(),
               {TG_OP_NOT, TG_OP_REM, TG_OP_AND, TG_OP_OR, TG_OP_XOR, TG_OP_SHL, TG_OP_SHR});
  }
  return ops;
}

Exprs constants_like(const Exprs& x) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> values = edge_values(x[0].dtype(), random);
  values.resize(20);
  Exprs results;
  for (const std::uint64_t bits : values)
    results.push_back(x[0].with(x[0].builder->constant_bits(x[0].dtype(), bits)));
  return results;
}

/// Compilers take short cuts here.
Exprs with_constant_operands(const Exprs& x) {
  Exprs results;
  if (is_floating_point(x[0].dtype())) {
    for (const double bound : {0.0, 1 + 0x1p-23, -inf, nan}) {
      results.insert(results.end(), {x[0].apply(TG_OP_MAX, bound),
                                     x[0].like(bound).apply(TG_OP_MIN, x[0]), x[0] * bound});
    }
    return results;
  }
  for (const int divisor : {0, 1, -1, 4, 7, -3}) {
    results.insert(results.end(), {x[0] / divisor, x[0].apply(TG_OP_REM, divisor)});
  }
  return results;
}

/// A compiler may compare in the narrow type instead. Each result has a bit for each comparison.
Exprs widened_and_compared(const Exprs& x) {
  Exprs results;
  for (const DType wide : {Int16, UInt16, Int32, UInt32, Int64, UInt64}) {
    if (element_size(wide) <= element_size(x[0].dtype())) continue;
    const Expr a = x[0].cast(wide);
    Expr bits = x[0].cast(UInt32) & 0;
    for (const int bound : {12, -3}) {
      for (const Expr holds : {a<bound, a> bound, a.apply(TG_OP_LE, bound),
                               a.like(bound).apply(TG_OP_LE, a), equals(a, bound)})
        bits = bits + bits + holds.cast(UInt32);
    }
    results.push_back(bits);
  }
  return results;
}

std::vector<Check> checks_of(const Suite& suite, DType dtype) {
  std::vector<Check> checks{
      exact(suite, "const", TG_OP_CONST, constants_like),
      exact(suite, "scalar", TG_OP_SCALAR,
            [=](const Exprs& x) { return Exprs{x[0].with(x[0].builder->scalar(dtype, 0))}; }),
      exact(suite, "select", TG_OP_SELECT,
            [](const Exprs& x) { return Exprs{select(differs(x[0], x[1]), x[2], x[0])}; })};
  for (const int op : opcodes_of(dtype)) {
    const sdk::OpInfo& info = sdk::op_info(op);
    checks.push_back(exact(suite, std::string(info.name), op, [op, &info](const Exprs& x) {
      const auto operand = [&](int slot) {
        return slot < info.required_operands ? x[slot].value : Value{};
      };
      return Exprs{x[0].with(x[0].builder->apply(op, operand(0), operand(1), operand(2)))};
    }));
  }
  for (int abi = 0; abi < sdk::dtype_count; ++abi) {
    const auto to = static_cast<DType>(abi);
    if (to == dtype || !suite.has(to)) continue;
    checks.push_back(exact(suite, "cast-to-" + type_name(to), TG_OP_CAST,
                           [=](const Exprs& x) { return Exprs{x[0].cast(to)}; }));
    if (sdk::bit_size(abi) != sdk::bit_size(abi_of(dtype))) continue;
    checks.push_back(exact(suite, "bitcast-to-" + type_name(to), TG_OP_BITCAST,
                           [=](const Exprs& x) { return Exprs{x[0].bitcast(to)}; }));
  }
  if (dtype == Bool) return checks;
  checks.push_back(exact(suite, "constant-operands", TG_OP_MAX, with_constant_operands, false));
  // A compiler that keeps a narrow type wide between the two gives other values.
  checks.push_back(exact(
      suite, "mul-then-div", TG_OP_DIV, [](const Exprs& x) { return Exprs{x[0] * x[1] / x[2]}; },
      false));
  if (sdk::is_integer(abi_of(dtype)) && element_size(dtype) < 8)
    checks.push_back(exact(suite, "widen-then-compare", TG_OP_LT, widened_and_compared, false));
  return checks;
}

/// Casts to a dtype, with the operands and the results that `make` gives.
void add_cast_case(Suite& suite, const std::string& name, DType to,
                   const std::function<std::array<Column, 2>()>& make) {
  const auto judge = [=, &suite](const Columns& x,
                                 const Columns& results) -> std::optional<Verdict> {
    const Column expected = make()[1];
    for (std::size_t i = 0; i < expected.bits.size(); ++i) {
      const double operand = x[0].value(i);
      if (may_flush(suite.target, x[0].dtype, operand) || may_flush(suite.target, to, operand))
        continue;
      if (!same_element(results[0], expected, i)) return Verdict{0, i, expected.text(i)};
    }
    return std::nullopt;
  };
  add_checks(suite, "opcodes", "", suite.lanes(), [=] { return Columns{make()[0]}; },
             {{name, [=](const Exprs& x) { return Exprs{x[0].cast(to)}; }, judge}});
}

/// Every value of a half type from zero to infinity.
Column every_half(DType half) {
  Column every{half, {}};
  for (std::uint64_t bits = 0; bits <= (half == Float16 ? 0x7C00 : 0x7F80); ++bits)
    every.bits.push_back(bits);
  return every;
}

/// Each midpoint between neighbours and the floats on either side of it, and what they round to.
std::array<Column, 2> half_midpoints(DType half) {
  const Values values = every_half(half).values();
  const std::uint64_t infinity = values.size() - 1;
  Values probes;
  Column nearest{half, {}};
  for (std::uint64_t bits = 0; bits < infinity; ++bits) {
    const double gap =
        bits + 1 < infinity ? values[bits + 1] - values[bits] : values[bits] - values[bits - 1];
    const auto middle = static_cast<float>(values[bits] + gap / 2);
    probes.insert(probes.end(),
                  {std::nextafter(middle, 0.0F), middle, -std::nextafter(middle, HUGE_VALF)});
    nearest.bits.insert(nearest.bits.end(), {bits, bits + bits % 2, (bits + 1) | 0x8000});
  }
  return {Column::of(Float32, probes), nearest};
}

}  // namespace

void add_opcode_cases(Suite& suite) {
  for (int abi = 0; abi < sdk::dtype_count; ++abi) {
    const auto dtype = static_cast<DType>(abi);
    if (!suite.has(dtype)) {
      suite.skip("opcodes/" + type_name(dtype), "the Target lacks this dtype");
      continue;
    }
    const auto add = [&](int lanes) {
      add_checks(
          suite, "opcodes/" + type_name(dtype, lanes), "all-in-one", lanes,
          [=] { return operands_of(dtype); }, checks_of(suite, dtype));
    };
    add(1);
    if (suite.lanes() > 1 && (!suite.quick || dtype == Int32 || dtype == Float32))
      add(suite.lanes());
  }
  for (const DType half : {Float16, BFloat16}) {
    if (suite.quick || !suite.has(half)) continue;
    add_cast_case(suite, type_name(half) + "/widen-every-value", Float32, [=] {
      return std::array{every_half(half), Column::of(Float32, every_half(half).values())};
    });
    add_cast_case(suite, type_name(half) + "/round-every-midpoint", half,
                  [=] { return half_midpoints(half); });
  }
}

}  // namespace tg::conformance

// Arithmetic opcodes: every device against values worked out by hand, and against REF.
#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <random>

#include "catch.hpp"
#include "rig.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::testing {
namespace {

using ir::Expr;
using enum DType;

struct Known {
  int op;
  DType dtype;
  std::vector<std::vector<double>> operands;
  std::vector<double> expected;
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

Expr compute(int op, const std::vector<Expr>& x) {
  const auto operand = [&](int slot) {
    return slot < sdk::op_info(op).required_operands ? x.at(slot).value : ir::Value{};
  };
  return x[0].with(x[0].builder->apply(op, operand(0), operand(1), operand(2)));
}

constexpr const char* none = "none";

/// NaNs are all alike.
std::string difference(const Column& actual, const Column& expected, bool zeros_are_alike = false) {
  const int dtype = static_cast<int>(expected.dtype);
  for (std::size_t i = 0; i < expected.bits.size(); ++i) {
    if (actual.bits.at(i) == expected.bits[i]) continue;
    if (sdk::is_float(dtype)) {
      const double a = sdk::float_from_bits(dtype, actual.bits[i]);
      const double e = sdk::float_from_bits(dtype, expected.bits[i]);
      if ((std::isnan(a) && std::isnan(e)) || (zeros_are_alike && a == e)) continue;
    }
    return fmt::format("element {} is {:#x}, not {:#x}", i, actual.bits[i], expected.bits[i]);
  }
  return none;
}

std::vector<std::uint64_t> samples(DType dtype, std::mt19937_64& random) {
  const int abi = static_cast<int>(dtype);
  Column column = Column::of(dtype, {0, 1, -1, 2, 3, -7, 31, 64, 100});
  const std::uint64_t top = std::uint64_t{1} << (sdk::bit_size(abi) - 1);
  column.bits.insert(column.bits.end(), {top, top - 1, 1});
  if (sdk::is_float(abi)) {
    for (const double value : {inf, -inf, 0.5, -2.5, 0.1}) {
      column.bits.push_back(sdk::float_to_bits(abi, value));
    }
  }
  while (column.bits.size() < 32) column.bits.push_back(sdk::low_bits(abi, random()));
  return column.bits;
}

/// Every pair of samples, and a third operand.
std::vector<Column> operands_of(DType dtype) {
  std::mt19937_64 random(static_cast<int>(dtype));
  const auto values = samples(dtype, random);
  std::vector<Column> columns(3, {dtype, {}});
  for (const std::uint64_t a : values) {
    for (const std::uint64_t b : values) {
      columns[0].bits.push_back(a);
      columns[1].bits.push_back(b);
      columns[2].bits.push_back(values[random() % values.size()]);
    }
  }
  return columns;
}

std::vector<int> opcodes_of(DType dtype) {
  if (dtype == Bool) return {TG_OP_NOT, TG_OP_AND, TG_OP_OR, TG_OP_XOR, TG_OP_EQ, TG_OP_NE};
  std::vector<int> ops{TG_OP_NEG, TG_OP_ABS, TG_OP_ADD, TG_OP_SUB, TG_OP_MUL, TG_OP_DIV,
                       TG_OP_MAX, TG_OP_MIN, TG_OP_EQ,  TG_OP_NE,  TG_OP_LT,  TG_OP_LE};
  if (is_floating_point(dtype)) {
    ops.insert(ops.end(),
               {TG_OP_SQRT, TG_OP_FLOOR, TG_OP_CEIL, TG_OP_TRUNC, TG_OP_RINT, TG_OP_MULADD});
  } else {
    ops.insert(ops.end(),
               {TG_OP_NOT, TG_OP_REM, TG_OP_AND, TG_OP_OR, TG_OP_XOR, TG_OP_SHL, TG_OP_SHR});
  }
  return ops;
}

/// Calls `check` for each device and dtype, with the REF that rounds as the device does.
void against_ref(const std::function<void(const Rig&, const Rig&, DType, int)>& check) {
  for (const std::string& dev : with_cpu_devices({"REF::basic"})) {
    const Rig rig(dev);
    const Rig ref((rig.target.flags & TG_TARGET_FMA) != 0 ? "REF" : "REF::nofma");
    for (int abi = 0; abi < sdk::dtype_count; ++abi) {
      for (const int lanes : {1, static_cast<int>(rig.target.vector_bytes / 4)}) {
        INFO(dev << ", " << sdk::dtype_name(abi) << " x " << lanes);
        check(rig, ref, static_cast<DType>(abi), lanes);
      }
    }
  }
}

}  // namespace

TEST_CASE("arithmetic gives the values that the ABI states") {
  for (const std::string& dev : with_cpu_devices({"REF", "REF::basic"})) {
    const Rig rig(dev);
    for (const Known& known : known_values()) {
      std::vector<Column> operands;
      for (const auto& values : known.operands) operands.push_back(Column::of(known.dtype, values));
      const Column result = rig.map(operands, 4, [&](const auto& x) -> std::vector<Expr> {
        if (known.op == TG_OP_CAST) return {x[0].cast(known.to)};
        return {known.op == TG_OP_BITCAST ? x[0].bitcast(known.to) : compute(known.op, x)};
      })[0];
      INFO(dev << ": " << sdk::op_info(known.op).name << " of " << to_string(known.dtype));
      CHECK(difference(result, Column::of(result.dtype, known.expected)) == none);
    }
  }
}

TEST_CASE("every opcode matches REF on every dtype") {
  against_ref([](const Rig& rig, const Rig& ref, DType dtype, int lanes) {
    const std::vector<int> ops = opcodes_of(dtype);
    const auto formula = [&](const std::vector<Expr>& x) {
      std::vector<Expr> results;
      results.reserve(ops.size() + 1);
      for (const int op : ops) results.push_back(compute(op, x));
      results.push_back(select(differs(x[0], x[1]), x[2], x[0]));
      return results;
    };
    const auto actual = rig.map(operands_of(dtype), lanes, formula);
    const auto expected = ref.map(operands_of(dtype), lanes, formula);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const int op = i < ops.size() ? ops[i] : TG_OP_SELECT;
      INFO(sdk::op_info(op).name);
      CHECK(difference(actual[i], expected[i], op == TG_OP_MAX || op == TG_OP_MIN) == none);
    }
  });
}

TEST_CASE("every opcode and cast compiles for AArch64") {
  const tg_target target = described_target("CPU::aarch64,generic");
  for (int abi = 0; abi < sdk::dtype_count; ++abi) {
    const auto dtype = static_cast<DType>(abi);
    ir::Builder b;
    const ir::Value at = b.group_id(Int64, 0);
    std::vector<Expr> x;
    x.reserve(3);
    int binding = 0;
    while (binding < 3) x.push_back({&b, b.load(b.buffer(dtype, binding++), at, 4)});
    const auto keep = [&](Expr result) {
      b.store(b.buffer(result.dtype(), binding++), at, result.value);
    };
    for (const int op : opcodes_of(dtype)) keep(compute(op, x));
    for (int op = TG_OP_EXP; op <= TG_OP_SCALE && dtype >= Float32; ++op) keep(compute(op, x));
    for (int to = 0; to < sdk::dtype_count; ++to) keep(x[0].cast(static_cast<DType>(to)));
    CAPTURE(to_string(dtype));
    // A call would need a library that the loader does not supply.
    CHECK_THAT(compile("CPU", target, b.finish("all"), true).assembly,
               !ContainsSubstring("\tbl\t_"));
  }
}

TEST_CASE("every cast matches REF") {
  against_ref([](const Rig& rig, const Rig& ref, DType dtype, int lanes) {
    const auto formula = [&](const std::vector<Expr>& x) {
      // What a float that does not fit an integer becomes is left open.
      const Expr fitting =
          is_floating_point(dtype) ? select(abs(x[0]) < 127, abs(x[0]), x[0].like(0)) : x[0];
      std::vector<Expr> results;
      results.reserve(sdk::dtype_count);
      for (int to = 0; to < sdk::dtype_count; ++to) {
        results.push_back((sdk::is_integer(to) ? fitting : x[0]).cast(static_cast<DType>(to)));
      }
      return results;
    };
    const auto actual = rig.map({operands_of(dtype)[1]}, lanes, formula);
    const auto expected = ref.map({operands_of(dtype)[1]}, lanes, formula);
    for (std::size_t to = 0; to < expected.size(); ++to) {
      INFO("to " << to_string(expected[to].dtype));
      CHECK(difference(actual[to], expected[to]) == none);
    }
  });
}

TEST_CASE("constant operands, which take short cuts, change no result") {
  const auto integers = [](const std::vector<Expr>& x) {
    std::vector<Expr> results;
    for (const int divisor : {0, 1, -1, 4, 7, -3}) {
      results.insert(results.end(), {x[0] / divisor, x[0].apply(TG_OP_REM, divisor)});
    }
    return results;
  };
  const auto floats = [](const std::vector<Expr>& x) {
    std::vector<Expr> results;
    for (const double bound : {0.0, 1 + 0x1p-23, -inf, nan}) {
      results.insert(results.end(), {x[0].apply(TG_OP_MAX, bound),
                                     x[0].like(bound).apply(TG_OP_MIN, x[0]), x[0] * bound});
    }
    return results;
  };
  const Rig ref("REF");
  const Rig cpu("CPU");
  for (const DType dtype : {Int32, UInt8, Int64, Float32, Float16}) {
    const Rig::Formula formula = is_floating_point(dtype) ? Rig::Formula(floats) : integers;
    const auto actual = cpu.map({operands_of(dtype)[1]}, 8, formula);
    const auto expected = ref.map({operands_of(dtype)[1]}, 8, formula);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(to_string(dtype), i);
      CHECK(difference(actual[i], expected[i], true) == none);
    }
  }
}

TEST_CASE("half types widen exactly, and narrow to the nearest with ties to even") {
  const DType half = GENERATE(Float16, BFloat16);
  const std::uint64_t infinity = half == Float16 ? 0x7C00 : 0x7F80;
  Column every{half, {}};
  for (std::uint64_t bits = 0; bits <= infinity; ++bits) every.bits.push_back(bits);
  const std::vector<double> values = every.values();
  // Each midpoint between neighbours, and the floats on either side of it.
  std::vector<double> probes;
  Column nearest{half, {}};
  for (std::uint64_t bits = 0; bits < infinity; ++bits) {
    const double gap =
        bits + 1 < infinity ? values[bits + 1] - values[bits] : values[bits] - values[bits - 1];
    const auto middle = static_cast<float>(values[bits] + gap / 2);
    probes.insert(probes.end(),
                  {std::nextafter(middle, 0.0F), middle, -std::nextafter(middle, HUGE_VALF)});
    nearest.bits.insert(nearest.bits.end(), {bits, bits + bits % 2, (bits + 1) | 0x8000});
  }
  for (const std::string& dev : with_cpu_devices({"REF", "REF::nohalf"})) {
    const Rig rig(dev);
    const auto cast = [&](const Column& column, DType to) {
      return rig.map({column}, 16, [&](const auto& x) { return std::vector{x[0].cast(to)}; })[0];
    };
    CAPTURE(dev, to_string(half));
    CHECK(difference(cast(every, Float32), Column::of(Float32, values)) == none);
    CHECK(difference(cast(Column::of(Float32, probes), half), nearest) == none);
  }
}

}  // namespace tg::testing

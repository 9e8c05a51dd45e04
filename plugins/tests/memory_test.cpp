// The opcodes of memory, lanes and control, on every device.
#include <cmath>

#include "catch.hpp"
#include "rig.hpp"

namespace tg::testing {
namespace {

using ir::Builder;
using ir::Expr;
using ir::Value;
using Values = std::vector<double>;
using enum DType;

std::vector<std::string> memory_devices() { return with_cpu_devices({"REF", "REF::basic"}); }
Expr index(Builder& b, std::int64_t value) { return {&b, b.integer(Int64, value)}; }
Column zeros(DType dtype, std::size_t count) { return Column::of(dtype, Values(count)); }

}  // namespace

TEST_CASE("masked lanes touch no memory, and read as zero") {
  const DType dtype = GENERATE(Bool, UInt8, Int16, Float16, BFloat16, Float32, Int64);
  const int lanes = GENERATE(1, 4, 16);
  Builder b;
  const Expr i{&b, b.begin_loop(index(b, 0).value, index(b, 16).value, lanes)};
  const Expr lane = i + i.with(b.iota(Int64, lanes));
  const Value input = b.buffer(dtype, 0);
  const Value padded = b.load(input, (i - 2).value, lanes, ((lane > 1) & (lane < 5)).value);
  b.store(b.buffer(dtype, 1), i.value, padded, (lane < 6).value);
  // Far outside the process's memory.
  const Expr far = i + (std::int64_t{1} << 44);
  const Value never = equals(lane, i.with(b.scalar(Int64, 0))).value;
  b.store(b.buffer(dtype, 1), far.value, b.load(input, far.value, lanes, never), never);
  b.prefetch(input, far.value);
  b.end();
  const ir::Kernel kernel = b.finish("masks");
  for (const std::string& dev : memory_devices()) {
    CAPTURE(dev, to_string(dtype), lanes);
    const auto result =
        Rig(dev).run(kernel, {Column::of(dtype, {1, 0, 1}), Column::of(dtype, Values(7, 1))}, {99});
    CHECK(result[1].values() == Values{0, 0, 1, 0, 1, 0, 1});
  }
}

TEST_CASE("an index of several lanes gathers and scatters, and the last lane wins") {
  const DType dtype = GENERATE(UInt8, Float16, Float32, Float64);
  const DType index_type = GENERATE(Int32, Int64);
  Builder b;
  const Value zero = index(b, 0).value;
  const Expr at{&b, b.load(b.buffer(index_type, 0), zero, 8)};
  const Value valid = (at > -1).value;
  const Value data = b.buffer(dtype, 1);
  b.store(b.buffer(dtype, 2), zero, b.load(data, at.value, 8, valid));
  b.store(b.buffer(dtype, 3), at.value, b.load(data, zero, 8), valid);
  b.store(b.buffer(dtype, 4), zero, b.load(data, (at & 1).value));
  const ir::Kernel kernel = b.finish("gather");
  for (const std::string& dev : memory_devices()) {
    CAPTURE(dev, to_string(dtype), to_string(index_type));
    const auto result = Rig(dev).run(kernel, {Column::of(index_type, {3, 0, -1e9, 3, 7, 1, 0, -1}),
                                              Column::of(dtype, {10, 11, 12, 13, 14, 15, 16, 17}),
                                              zeros(dtype, 8), zeros(dtype, 8), zeros(dtype, 8)});
    CHECK(result[2].values() == Values{13, 10, 0, 13, 17, 11, 10, 0});
    CHECK(result[3].values() == Values{16, 15, 0, 13, 0, 0, 0, 14});
    CHECK(result[4].values() == Values{11, 10, 10, 11, 11, 11, 10, 11});
  }
}

TEST_CASE("lanes are counted, shuffled, extracted and splat") {
  const DType dtype = GENERATE(Int8, BFloat16, Float16, Float32, Int64);
  Builder b;
  const Expr counted{&b, b.iota(dtype, 4)};
  const Expr shifted = counted + counted.with(b.scalar(dtype, 0));
  const Value out = b.buffer(dtype, 0);
  const std::array<std::uint32_t, 8> picks{7, 0, 1, 1, 4, 3, 6, 2};
  b.store(out, index(b, 0).value, b.shuffle(counted.value, shifted.value, picks));
  b.store(out, index(b, 8).value, b.splat(b.extract(shifted.value, 2), 2));
  const Value pair =
      b.shuffle(b.scalar(dtype, 0), b.extract(shifted.value, 1), std::span(picks).subspan(1, 2));
  b.store(out, index(b, 10).value, pair);
  const ir::Kernel kernel = b.finish("lanes");
  for (const std::string& dev : memory_devices()) {
    CAPTURE(dev, to_string(dtype));
    CHECK(Rig(dev).run(kernel, {zeros(dtype, 12)}, Column::of(dtype, {10}).bits)[0].values() ==
          Values{13, 0, 1, 1, 10, 3, 12, 2, 12, 12, 10, 11});
  }
}

TEST_CASE("variables carry values round loops and out of blocks") {
  const DType counter = GENERATE(Int32, Int64);
  Builder b;
  const Expr i{&b, b.begin_loop(b.integer(counter, 0), b.scalar(counter, 0))};
  // The sum of the odd numbers among -3, 0, 3, ... that are below i * i - 4.
  const Value sum = b.variable(i.like(0).value);
  const Expr j{&b, b.begin_loop(i.like(-3).value, (i * i - 4).value, 3)};
  b.begin_if((equals(j & 1, 1) & j.with(b.scalar(Bool, 1))).value);
  b.set(sum, (j.with(b.get(sum)) + j).value);
  b.end();
  b.end();
  b.store(b.buffer(counter, 0), i.value, b.get(sum));
  b.end();
  const ir::Kernel kernel = b.finish("control");
  for (const std::string& dev : memory_devices()) {
    CAPTURE(dev, to_string(counter));
    const Rig rig(dev);
    const Column nines = Column::of(counter, Values(6, 9));
    CHECK(rig.run(kernel, {nines}, {6, 1})[0].values() == Values{0, 0, -3, 0, 9, 24});
    CHECK(rig.run(kernel, {nines}, {2, 0})[0].values() == Values{0, 0, 9, 9, 9, 9});
    CHECK(rig.run(kernel, {nines}, {0, 1})[0].values() == nines.values());
  }
}

TEST_CASE("each group runs once, with private memory of its own") {
  const std::int64_t size = GENERATE(4, 1000);
  Builder b;
  const auto id = [&](int axis) { return Expr{&b, b.group_id(Int64, axis)}; };
  const Expr group = (id(2) * 5 + id(1)) * 7 + id(0);
  const std::array memories{b.private_memory(Int64, size), b.private_memory(Int64, size)};
  const Expr i{&b, b.begin_loop(index(b, 0).value, index(b, size).value)};
  b.store(memories[0], i.value, (group * 3 + i).value);
  b.store(memories[1], i.value, (group + i).value);
  b.end();
  const Value out = b.buffer(Int64, 0);
  const Value sum = b.variable(b.load(out, group.value));
  const Value j = b.begin_loop(index(b, 0).value, index(b, size).value);
  b.set(
      sum,
      (i.with(b.get(sum)) + i.with(b.load(memories[0], j)) - i.with(b.load(memories[1], j))).value);
  b.end();
  b.store(out, group.value, b.get(sum));
  const ir::Kernel kernel = b.finish("groups");
  Values expected(105);
  for (int at = 0; at < 105; ++at) expected[at] = 2.0 * at * static_cast<double>(size);
  for (const auto& [dev, threads] : {std::pair{"REF", 1}, {"CPU", 1}, {"CPU", 2}, {"CPU", 7}}) {
    CAPTURE(dev, threads, size);
    CHECK(Rig(dev, threads).run(kernel, {zeros(Int64, 105)}, {}, {7, 5, 3})[0].values() ==
          expected);
  }
}

TEST_CASE("REF shows up a kernel that misuses memory") {
  const Rig ref("REF");
  Builder b;
  b.store(b.buffer(Float32, 0), b.scalar(Int64, 0),
          b.load(b.private_memory(Float32, 2), index(b, 0).value, 2));
  const ir::Kernel kernel = b.finish("careless");
  CHECK(std::isnan(ref.run(kernel, {zeros(Float32, 3)}, {1})[0].values()[2]));
  CHECK_THROWS_WITH(ref.run(kernel, {zeros(Float32, 3)}, {2}),
                    ContainsSubstring("index 3 is outside 3 elements"));
  CHECK_THROWS_WITH(ref.run(kernel, {zeros(Float32, 3)}),
                    ContainsSubstring("fewer bindings or scalars"));
}

TEST_CASE("REF poses as the machine that ARCH describes") {
  const tg_target target = described_target("REF::v16,cores=3,index32,bindings=4,basic");
  CHECK(target.vector_bytes == 16);
  CHECK(target.cores == 3);
  CHECK(target.index_bits == 32);
  CHECK(target.max_bindings == 4);
  CHECK(!sdk::has_op(target, TG_OP_EXP));
  CHECK(!sdk::has_dtype(target, TG_F16));
  CHECK_THROWS_WITH(Rig("REF::v17"), ContainsSubstring("unknown ARCH option 'v17'"));
}

}  // namespace tg::testing

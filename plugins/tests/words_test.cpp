// The core's integers for a Target of 32-bit types, against the host's own.
#include <bit>
#include <random>

#include "catch.hpp"
#include "rig.hpp"

namespace tg::conformance {
namespace {

/// Runs of ones and zeros, which are what carries and long division stumble on.
std::uint64_t awkward_bits(std::mt19937_64& random) {
  std::uint64_t bits = random() % 4 == 0 ? random() : 0;
  for (int runs = static_cast<int>(random() % 4); runs > 0; --runs)
    bits ^= ~0ULL >> (random() % 64);
  bits >>= random() % 2 == 0 ? random() % 64 : 0;
  return bits + random() % 3 - 1;
}

template <typename Long>
void check_long_arithmetic(DType dtype) {
  constexpr int count = 8000;
  constexpr int lanes = 16;
  std::mt19937_64 random(7);
  Column operands{dtype, std::vector<std::uint64_t>(2 * count)};
  for (std::uint64_t& bits : operands.bits) bits = awkward_bits(random);
  ir::Builder b;
  const ir::Expr at = ir::Expr{&b, b.group_id(DType::Int32, 0)} * lanes;
  const ir::Expr x{&b, b.load(b.buffer(dtype, 0), at.value, lanes)};
  const ir::Expr y{&b, b.load(b.buffer(dtype, 0), (at + count).value, lanes)};
  const ir::Expr rounded = x.cast(DType::Float32);
  const std::array results{x * y,
                           x / y,
                           x.apply(TG_OP_REM, y),
                           x << y,
                           x >> y,
                           rounded.bitcast(DType::UInt32).cast(dtype),
                           (rounded * 0.5).cast(dtype)};
  for (std::size_t i = 0; i < results.size(); ++i)
    b.store(b.buffer(dtype, 1), (at + i * count).value, results[i].value);
  const Column actual =
      Rig("REF::words")
          .run(b.finish("longs"), {operands, Column::zeros(dtype, results.size() * count)}, {},
               {count / lanes, 1, 1})[1];
  for (int i = 0; i < count; ++i) {
    const std::uint64_t left = operands.bits[i], right = operands.bits[count + i];
    const auto p = static_cast<Long>(left), q = static_cast<Long>(right);
    const bool negates = std::is_signed_v<Long> && q == Long(-1);
    const std::array<std::uint64_t, 7> expected{
        left * right,
        q == 0    ? 0
        : negates ? 0 - left
                  : std::uint64_t(p / q),
        q == 0 || negates ? 0 : std::uint64_t(p % q),
        left << (right % 64),
        std::uint64_t(p >> (right % 64)),
        std::bit_cast<std::uint32_t>(static_cast<float>(p)),
        std::uint64_t(static_cast<Long>(static_cast<float>(p) / 2))};
    for (std::size_t op = 0; op < expected.size(); ++op) {
      if (actual.bits[op * count + i] == expected[op]) continue;
      CAPTURE(op, p, q);
      REQUIRE(actual.bits[op * count + i] == expected[op]);
    }
  }
  SUCCEED();
}

}  // namespace

TEST_CASE("64-bit integers in two words compute as the host's do") {
  check_long_arithmetic<std::int64_t>(DType::Int64);
  check_long_arithmetic<std::uint64_t>(DType::UInt64);
}

TEST_CASE("narrow elements fit in near memory that has no word to spare") {
  const DType dtype = GENERATE(DType::Int8, DType::Int16);
  const bool is_shared = GENERATE(false, true);
  const Rig ref("REF::groups,words,shared=16,private=16");
  constexpr int threads = 7;
  ir::Builder b;
  const ir::Value memory =
      is_shared ? b.shared_memory(dtype, threads) : b.private_memory(dtype, threads);
  const ir::Expr own{&b, b.local_id(DType::Int32, 0)};
  const ir::Expr i =
      is_shared ? own : own.with(b.begin_loop(own.like(0).value, own.like(threads).value));
  b.store(memory, i.value, (i - 3).cast(dtype).value);
  is_shared ? b.barrier() : b.end();
  b.store(b.buffer(dtype, 0), own.value, b.load(memory, (own.like(threads - 1) - own).value));
  ir::Kernel kernel = b.finish("mirror");
  kernel.group_size[0] = threads;
  CHECK(ref.run(kernel, {Column::zeros(dtype, threads)})[0].values() ==
        Values{3, 2, 1, 0, -1, -2, -3});
}

TEST_CASE("only narrow stores that may share a word are atomic") {
  const Rig ref("REF::words");
  const int offset = GENERATE(0, 2, 4);
  ir::Builder b;
  const ir::Expr at = ir::Expr{&b, b.group_id(DType::Int32, 0)} * 4 + offset;
  b.store(b.buffer(DType::Int8, 0), at.value, b.apply(TG_OP_NEG, b.iota(DType::Int8, 4)));
  const ir::Kernel kernel = b.finish("bytes");
  CHECK(std::ranges::count(ir::legalize(kernel, ref.target).insts, TG_OP_STORE_BITS,
                           &tg_inst::op) == (offset == 2 ? 4 : 0));
  Values expected(13, 9);
  for (int i = 0; i < 8; ++i) expected[offset + i] = -(i % 4);
  CHECK(ref.run(kernel, {Column::of(DType::Int8, Values(13, 9))}, {}, {2, 1, 1})[0].values() ==
        expected);
}

}  // namespace tg::conformance

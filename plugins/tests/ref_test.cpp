// What is REF's own: its poses, and the faults in kernels that it shows up.
#include <cmath>

#include "catch.hpp"
#include "counts.h"
#include "rig.hpp"

namespace tg::conformance {
namespace {

using ir::Builder;
using enum DType;

ir::Kernel in_group_of(Builder& b, std::uint32_t invocations) {
  ir::Kernel kernel = b.finish("probe");
  kernel.group_size = {invocations, 1, 1};
  return kernel;
}

/// One subgroup reads `lanes` floats each, `stride` apart from `start` on, and stores them densely.
tg_ref_counts counts_of_copy(bool from_shared, int lanes, int stride, int start = 0) {
  Builder b;
  const ir::Expr thread{&b, b.local_id(Int32, 0)};
  const ir::Value source = from_shared ? b.shared_memory(Float32, 2048) : b.buffer(Float32, 1);
  b.store(b.buffer(Float32, 0), (thread * lanes).value,
          b.load(source, (thread * stride + start).value, lanes));
  const Rig ref("REF::h100,count");
  const auto* api =
      static_cast<const tg_ref_counts_api*>(ref.plugin->device.extension(TG_REF_COUNTS_EXTENSION));
  tg_ref_counts counts{};
  api->take(&counts);
  const ir::Kernel kernel = in_group_of(b, 32);
  ref.run(kernel, std::vector(kernel.binding_access.size(), Column::zeros(Float32, 2048)));
  api->take(&counts);
  return counts;
}

}  // namespace

TEST_CASE("REF shows up a kernel that misuses memory") {
  const Rig ref("REF");
  Builder b;
  b.store(b.buffer(Float32, 0), b.scalar(Int64, 0),
          b.load(b.private_memory(Float32, 2), b.integer(Int64, 0), 2));
  const ir::Kernel kernel = b.finish("careless");
  CHECK(std::isnan(ref.run(kernel, {Column::zeros(Float32, 3)}, {1})[0].values()[2]));
  CHECK_THROWS_WITH(ref.run(kernel, {Column::zeros(Float32, 3)}, {2}),
                    ContainsSubstring("index 3 is outside 3 elements"));
  CHECK_THROWS_WITH(ref.run(kernel, {Column::zeros(Float32, 3)}),
                    ContainsSubstring("fewer bindings or scalars"));
}

TEST_CASE("REF shows up a barrier that some invocations miss") {
  constexpr std::uint32_t none = TG_NO_VALUE;
  Builder b;
  const ir::Value local = b.append({TG_OP_LOCAL_ID, TG_I64, 1, {none, none, none, none}});
  b.begin_if(b.apply(TG_OP_LT, local, b.scalar(Int64, 0)));
  b.append({TG_OP_BARRIER, TG_VOID, 1, {none, none, none, none}});
  b.end();
  ir::Kernel kernel = b.finish("divergent");
  kernel.group_size = {4, 1, 1};
  const Rig ref("REF::groups");
  CHECK_NOTHROW(ref.run(kernel, {}, {4}));
  CHECK_THROWS_WITH(ref.run(kernel, {}, {3}), ContainsSubstring("not every invocation"));
}

TEST_CASE("REF shows up a subgroup that some invocations miss") {
  Builder b;
  const ir::Expr thread{&b, b.local_id(Int32, 0)};
  b.begin_if((thread > 0).value);
  b.store(b.buffer(Int32, 0), thread.value, b.subgroup_xor(thread.value, 1));
  b.end();
  CHECK_THROWS_WITH(Rig("REF::groups").run(in_group_of(b, 8), {Column::zeros(Int32, 8)}),
                    ContainsSubstring("not every invocation of the subgroup"));
}

TEST_CASE("REF shows up a fragment whose rows are not aligned") {
  const auto store_at = [](int first, int stride) {
    Builder b;
    const auto append = [&](std::uint16_t op, std::uint8_t dtype, std::array<ir::Value, 4> args) {
      return b.append({op, dtype, 1, {args[0].id, args[1].id, args[2].id, args[3].id}});
    };
    const ir::Value sums = append(TG_OP_FRAGMENT_FILL, TG_F32, {b.real(Float32, 1)});
    append(TG_OP_FRAGMENT_STORE, TG_VOID,
           {b.buffer(Float32, 0), b.integer(Int32, first), sums, b.integer(Int32, stride)});
    Rig("REF::groups").run(in_group_of(b, 8), {Column::zeros(Float32, 64)});
  };
  CHECK_NOTHROW(store_at(4, 8));
  CHECK_THROWS_WITH(store_at(2, 8), ContainsSubstring("not aligned"));
  CHECK_THROWS_WITH(store_at(4, 6), ContainsSubstring("not aligned"));
}

TEST_CASE("REF shows up a missing barrier") {
  // Each invocation takes its neighbour's number, and then the first overwrites its own.
  const auto swap = [](bool before_reading, bool after_reading) {
    Builder b;
    const ir::Expr thread{&b, b.local_id(Int32, 0)};
    const ir::Value shared = b.shared_memory(Int32, 2);
    b.store(shared, thread.value, thread.value);
    if (before_reading) b.barrier();
    b.store(b.buffer(Int32, 0), thread.value, b.load(shared, (thread ^ 1).value));
    if (after_reading) b.barrier();
    b.store(shared, thread.value, b.integer(Int32, 7), (thread < 1).value);
    return Rig("REF::groups").run(in_group_of(b, 2), {Column::zeros(Int32, 2)})[0].values();
  };
  CHECK(swap(true, true) == Values{1, 0});
  CHECK_THROWS_WITH(swap(false, true), ContainsSubstring("data race on element 0"));
  CHECK_THROWS_WITH(swap(true, false), ContainsSubstring("another invocation reads"));
}

TEST_CASE("REF shows up groups that race, unless they store one value") {
  const auto store_in_two_groups = [](int factor, bool reads) {
    Builder b;
    const ir::Expr group{&b, b.group_id(Int32, 0)};
    const ir::Value memory = b.buffer(Int32, 0);
    const ir::Value zero = b.integer(Int32, 0);
    b.store(memory, zero, reads ? b.load(memory, zero) : (group * factor + 5).value);
    Rig("REF").run(b.finish("racing"), {Column::zeros(Int32, 1)}, {}, {2, 1, 1});
  };
  CHECK_NOTHROW(store_in_two_groups(0, false));
  CHECK_THROWS_WITH(store_in_two_groups(1, false), ContainsSubstring("another group writes"));
  CHECK_THROWS_WITH(store_in_two_groups(0, true), ContainsSubstring("another group writes"));
}

TEST_CASE("REF shows up an access outside shared memory") {
  CHECK_THROWS_WITH(counts_of_copy(true, 1, 67), ContainsSubstring("2077 is outside 2048"));
}

TEST_CASE("REF counts requests, transactions and bytes") {
  const auto reads = [](int lanes, int stride, int start = 0) {
    const tg_ref_flow flow = counts_of_copy(false, lanes, stride, start).global_reads;
    return std::vector{flow.requests, flow.transactions, flow.bytes};
  };
  using Counts = std::vector<std::uint64_t>;
  CHECK(reads(1, 1) == Counts{1, 4, 128});
  CHECK(reads(1, 1, 1) == Counts{1, 5, 128});
  CHECK(reads(1, 0) == Counts{1, 1, 4});
  CHECK(reads(1, 8) == Counts{1, 32, 128});
  CHECK(reads(4, 4) == Counts{1, 16, 512});
  // A vector that is not aligned goes lane by lane, and its last lanes reach a sector further.
  CHECK(reads(4, 4, 1) == Counts{4, 65, 512});
  CHECK(counts_of_copy(false, 4, 4).global_writes.transactions == 16);
}

TEST_CASE("REF counts bank conflicts") {
  const auto ways = [](int lanes, int stride) {
    return counts_of_copy(true, lanes, stride).worst_conflict;
  };
  CHECK(ways(1, 0) == 1);
  CHECK(ways(1, 1) == 1);
  CHECK(ways(1, 2) == 2);
  CHECK(ways(1, 32) == 32);
  CHECK(ways(1, 33) == 1);
  CHECK(ways(4, 4) == 1);
  CHECK(ways(4, 32) == 8);
  CHECK(counts_of_copy(true, 4, 8).bank_conflicts == 4);
}

TEST_CASE("REF poses as any GPU") {
  const tg_target target = described_target(
      "REF::h100,threads=512,subgroup=64,shared=65536,private=128,scalars=9,binding_bytes="
      "8589934592,"
      "flush,noi16,nofragments,fragment=32x16x8.bf16.f32");
  CHECK(target.cores == 132);
  CHECK(target.max_group_invocations == 512);
  CHECK(target.subgroup_size == 64);
  CHECK(target.shared_bytes == 65536);
  CHECK(target.max_private_bytes == 128);
  CHECK(target.max_scalars == 9);
  CHECK(target.max_binding_bytes == std::uint64_t{1} << 33);
  CHECK(target.flags == (TG_TARGET_FMA | TG_TARGET_FLUSHES_DENORMALS));
  CHECK(!sdk::has_dtype(target, TG_U16));
  REQUIRE(target.fragment_count == 1);
  const auto [m, n, k, input, sum] = target.fragments[0];
  CHECK(std::vector<int>{m, n, k, input, sum} == std::vector<int>{32, 16, 8, TG_BF16, TG_F32});
  CHECK(described_target("REF::h100,nohalf,subgroup=0").fragment_count == 0);
  for (const std::string option :
       {"subgroup=3", "threads=0", "shared=", "cores=4294967296", "nof32", "sample=0",
        "fragment=8x8.f16.f32", "fragment=8x0x8.f16.f32"}) {
    CHECK_THROWS_WITH(Rig("REF::" + option), ContainsSubstring("'" + option + "'"));
  }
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

}  // namespace tg::conformance

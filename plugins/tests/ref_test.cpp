// What is REF's own: its poses, and the faults in kernels that it shows up.
#include <cmath>

#include "catch.hpp"
#include "rig.hpp"

namespace tg::conformance {
namespace {

using ir::Builder;
using enum DType;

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

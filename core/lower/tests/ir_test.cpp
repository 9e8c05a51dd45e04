// The IR's builder, verifier and legalizer. What kernels compute is tested beside the plugins.
#include <algorithm>
#include <functional>

#include "catch.hpp"
#include "lower/ir/builder.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ir {
namespace {

using enum DType;

tg_target plain_target() {
  return {.size = sizeof(tg_target),
          .dtypes = sdk::all_dtypes,
          .index_bits = 64,
          .vector_bytes = 32,
          .max_group_invocations = 1};
}

/// Doubles the first `scalar 0` floats.
Kernel doubling() {
  Builder b;
  const Value zero = b.integer(Int64, 0);
  const Value i = b.begin_loop(zero, b.scalar(Int64, 0), 8);
  const Value x = b.load(b.buffer(Float32, 0), i, 8);
  b.store(b.buffer(Float32, 1), i, b.apply(TG_OP_ADD, x, x));
  b.end();
  return b.finish("twice");
}

tg_inst& first(Kernel& kernel, int opcode) {
  return *std::ranges::find(kernel.insts, opcode, &tg_inst::op);
}

}  // namespace

TEST_CASE("the builder puts declarations first, and works out the signature") {
  CHECK(to_text(doubling()) ==
        "kernel twice(r, w) scalars 1 group 1 1 1\n"
        "  %0 = const i64 0\n"
        "  %1 = scalar i64 0\n"
        "  %2 = buffer f32 0\n"
        "  %3 = buffer f32 1\n"
        "  %4 = loop i64 %0 %1 step 8\n"
        "    %5 = load f32x8 %2 %4\n"
        "    %6 = add f32x8 %5 %5\n"
        "    store %3 %4 %6\n"
        "  end %4\n");
  CHECK_NOTHROW(verify(doubling(), plain_target()));
}

TEST_CASE("the builder folds integers as the device would, and never floats") {
  Builder b;
  const auto folded = [&](int opcode, DType dtype, std::int64_t x, std::int64_t y) {
    return b.known(b.apply(opcode, b.integer(dtype, x), b.integer(dtype, y))).value();
  };
  CHECK(folded(TG_OP_ADD, UInt8, 200, 100) == 44);
  CHECK(folded(TG_OP_DIV, Int32, -9, 4) == -2);
  CHECK(folded(TG_OP_DIV, Int8, -128, -1) == -128);
  CHECK(folded(TG_OP_REM, Int64, 5, 0) == 0);
  CHECK(folded(TG_OP_SHR, Int16, -8, 17) == -4);
  CHECK(folded(TG_OP_LT, UInt64, 1, -1) == 1);

  const Value n = b.scalar(Int64, 0);
  CHECK(b.apply(TG_OP_ADD, b.integer(Int64, 0), n) == n);
  CHECK(b.known(b.apply(TG_OP_MUL, n, b.integer(Int64, 0))) == 0);
  CHECK(b.apply(TG_OP_SUB, b.integer(Int64, 0), n) != n);
  const Value x = b.scalar(Float32, 1);
  const Value zero = b.real(Float32, 0);
  CHECK(b.apply(TG_OP_MUL, x, zero) != zero);
  CHECK(b.apply(TG_OP_ADD, x, zero) != x);
  CHECK(b.real(Float32, -0.0) != zero);
}

TEST_CASE("the builder shares pure values while they are in scope, and never loads") {
  Builder b;
  const Value n = b.scalar(Int64, 0);
  const Value outer = b.apply(TG_OP_NEG, n);
  b.begin_if(b.scalar(Bool, 1));
  CHECK(b.apply(TG_OP_NEG, n) == outer);
  const Value inner = b.apply(TG_OP_ABS, n);
  b.end();
  CHECK(b.apply(TG_OP_ABS, n) != inner);
  const Value memory = b.buffer(Int64, 0);
  const Value loaded = b.load(memory, n);
  CHECK(b.load(memory, n) != loaded);
  CHECK(b.finish("nothing").insts.empty());
}

TEST_CASE("the verifier names the instruction and the rule that it breaks") {
  using Change = std::function<void(Kernel&, tg_target&)>;
  const std::vector<std::pair<Change, std::string>> cases{
      {[](Kernel& k, auto&) { k.name = "a b"; }, "not a C identifier"},
      {[](Kernel& k, auto&) { k.insts.pop_back(); }, "never closed"},
      {[](Kernel& k, auto&) { k.insts.push_back(first(k, TG_OP_ADD)); }, "out of scope"},
      {[](Kernel& k, auto&) { k.binding_access[1] = TG_READ; }, "does not allow this access"},
      {[](Kernel& k, auto&) { k.scalar_count = 0; }, "no such scalar"},
      {[](Kernel& k, auto&) { first(k, TG_OP_ADD).op = 200; },
       "no scheduled kernel has this opcode"},
      {[](Kernel& k, auto&) { first(k, TG_OP_ADD).op = TG_OP_XOR; }, "`%6 = xor f32x8 %5 %5`"},
      {[](Kernel& k, auto&) { first(k, TG_OP_ADD).op = TG_OP_POW; }, "lacks this opcode"},
      {[](Kernel& k, auto&) { first(k, TG_OP_ADD).args[1] = TG_NO_VALUE; }, "operand is missing"},
      {[](Kernel& k, auto&) { first(k, TG_OP_ADD).args[1] = 2; }, "not a value"},
      {[](Kernel& k, auto&) { first(k, TG_OP_ADD).lanes = 4; }, "lanes are not the result's"},
      {[](Kernel& k, auto&) { first(k, TG_OP_LOAD).lanes = 3; }, "power of two"},
      {[](Kernel& k, auto&) { first(k, TG_OP_LOAD).dtype = TG_I32; }, "not the memory's"},
      {[](Kernel& k, auto&) { first(k, TG_OP_LOOP).imm = 0; }, "step is out of range"},
      {[](Kernel& k, auto&) { k = {.name = "empty", .group_size = {2, 1, 1}}; }, "group size"},
      {[](Kernel& k, tg_target& t) {
         t.max_group_invocations = 0;
         k.group_size = {1U << 31, 1U << 31, 4};
       },
       "group size"},
      {[](auto&, tg_target& t) { t.vector_bytes = 0; }, "no vectors"},
      {[](auto&, tg_target& t) { t.index_bits = 32; }, "index type"},
      {[](auto&, tg_target& t) { t.max_bindings = 1; }, "more bindings"},
      {[](auto&, tg_target& t) { t.dtypes &= ~(1U << TG_F32); }, "lacks this dtype"}};
  for (const auto& [change, problem] : cases) {
    Kernel kernel = doubling();
    tg_target target = plain_target();
    change(kernel, target);
    CHECK_THROWS_WITH(verify(kernel, target), ContainsSubstring(problem));
  }
}

TEST_CASE("the group of a user's source is left to a plugin whose Target has no threads") {
  const Kernel signature{.name = "own", .group_size = {64, 1, 1}};
  tg_target target = plain_target();
  CHECK_NOTHROW(verify_source_signature(signature, target));
  target.max_group_invocations = 32;
  CHECK_THROWS_WITH(verify_source_signature(signature, target), ContainsSubstring("group size"));
}

TEST_CASE("functions of float32 and half types expand without a 64-bit type") {
  tg_target target = plain_target();
  target.dtypes &= ~(sdk::half_dtypes | 1U << TG_F64 | 1U << TG_I64 | 1U << TG_U64);
  const DType dtype = GENERATE(Float16, BFloat16, Float32);
  target.vector_bytes = GENERATE(0, 16);
  for (int opcode = TG_OP_EXP; opcode <= TG_OP_SCALE; ++opcode) {
    Builder b;
    const Value at = b.group_id(Int32, 0);
    const Value x = b.load(b.buffer(dtype, 0), at, target.vector_bytes > 0 ? 4 : 1);
    b.store(b.buffer(dtype, 1), at, b.apply(opcode, x, opcode >= TG_OP_POW ? x : Value{}));
    b.buffer(dtype, 2);
    const Kernel kernel = b.finish("function");
    CHECK_THROWS(verify(kernel, target));
    const Kernel legal = legalize(kernel, target);
    CHECK_NOTHROW(verify(legal, target));
    CHECK(legal.binding_access == kernel.binding_access);
  }
}

}  // namespace tg::ir

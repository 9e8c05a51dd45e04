// Expected values are worked out by hand, or by loops on the host.
#include "tg/dsl.hpp"

#include "tensor/tests/support.hpp"
#include "tg/testing.hpp"

namespace tg::test {
namespace {

using dsl::Expr;
using dsl::placeholder;

dsl::BuiltOperator built(const Expr& output, const std::vector<Expr>& inputs) {
  return dsl::build(dsl::auto_schedule(output), inputs);
}

Tensor floats(const TensorData& data) { return tensor(data, kFloat32); }

std::string ir_of(const Expr& output, const std::vector<Expr>& inputs) {
  const std::vector<dsl::KernelCode> code = built(output, inputs).code("REF::scalar");
  REQUIRE(code.size() == 1);
  return code[0].source;
}

TEST_CASE("the elementwise vocabulary") {
  const OnDevice on_ref("REF");
  const Expr a = placeholder({3}), b = placeholder({3});
  const auto check = [&](const Expr& output, const Numbers& expected) {
    check_values(built(output, {a, b})(floats({1, 4, 9}), floats({2, -4, 9})), expected, 1e-6);
  };
  check(vadd(a, b), {3, 0, 18});
  check(vsub(a, b), {-1, 8, 0});
  check(vmul(a, b), {2, -16, 81});
  check(vdiv(a, b), {0.5, -1, 1});
  check(vmod(a, b + 1), {1, -2, 9});
  check(vmuls(vadds(a, 1), 0.5), {1, 2.5, 5});
  check(vneg(vabs(b)), {-2, -4, -9});
  check(vmax(a, b) + vmin(a, b) * 10, {12, -36, 99});
  check(vexp(b), {std::exp(2), std::exp(-4), std::exp(9)});
  check(vlog(a), {0, std::log(4), std::log(9)});
  check(vrec(vsqrt(a)), {1, 0.5, 1.0 / 3});
  check(vsel(vcmp(a, b, "ge"), a, dsl::constant(7, kFloat32)), {7, 4, 9});
  check(cast_to(b, kInt32) / 3, {0, -2, 3});
  check(sum(broadcast(a, dsl::broadcast_shapes({2, 1}, {3})), 0), {2, 8, 18});
  check(reduce_max(b) - reduce_min(b), {13});
}

TEST_CASE("a mistake is named where it is written") {
  const Expr a = placeholder({2, 3}, kFloat32, "a");
  CHECK_THROWS_WITH(a + placeholder({3}),
                    ContainsSubstring("vadd: the shapes [2, 3] and [3] differ"));
  CHECK_THROWS_WITH(a * cast_to(a, kFloat16), ContainsSubstring("float32 and float16 differ"));
  CHECK_THROWS_WITH(placeholder({1, 1, 16, 16}, kFloat16, "", Format::FRACTAL_NZ) -
                        placeholder({1, 1, 16, 16}, kFloat16),
                    ContainsSubstring("FRACTAL_NZ and ND differ"));
  CHECK_THROWS_WITH(placeholder({2}, kFloat16, "", Format::NC1HWC0), ContainsSubstring("no shape"));
  CHECK_THROWS_WITH(vexp(cast_to(a, kInt32)), ContainsSubstring("vexp"));
  CHECK_THROWS_WITH(vmuls(cast_to(a, kInt32), 0.5), ContainsSubstring("0.5 is no int32"));
  CHECK_THROWS_WITH(vcmp(a, a, "<"), ContainsSubstring("not '<'"));
  CHECK_THROWS_WITH(dsl::matmul(a, a), ContainsSubstring("matmul"));
  CHECK_THROWS_WITH(a(0), ContainsSubstring("has 1 indices"));
  const Expr k = dsl::reduce_axis(3, "k");
  CHECK_THROWS_WITH(dsl::compute({2}, [&](const Expr& i) { return a(i, k); }),
                    ContainsSubstring("nothing reduces over the axis 'k'"));
  CHECK_THROWS_WITH(sum(a(0, k), {k + 1}), ContainsSubstring("straight from reduce_axis"));
  CHECK_THROWS_WITH(built(-a, {}), ContainsSubstring("'a' is not among the inputs"));
  CHECK_THROWS_WITH(built(-a, {a})(ones({3, 2})), ContainsSubstring("must be float32 of [2, 3]"));
  Expr deep = a;
  for (int i = 0; i < 1000; ++i) deep = -deep;
  CHECK_THROWS_WITH(-deep, ContainsSubstring("more than 1000"));
}

TEST_CASE("compute finds a product, and reads through any index") {
  const Expr a = placeholder({20, 30}), b = placeholder({30, 40}), k = dsl::reduce_axis(30);
  const Expr product = dsl::compute(
      {20, 40}, [&](const Expr& i, const Expr& j) { return sum(a(i, k) * b(k, j), {k}); });
  const dsl::Schedule schedule = dsl::auto_schedule(product, "REF::cores=2");
  CHECK(schedule.pattern == dsl::Pattern::Contraction);
  CHECK_THAT(schedule.tiles, ContainsSubstring("tiles of"));
  const Tensor left = randint(9, {20, 30}).to(kFloat32), right = randint(9, {30, 40}).to(kFloat32);
  const Numbers l = values(left), r = values(right);
  Numbers expected(800);
  for (int at = 0; at < 800 * 30; ++at)
    expected[at / 30] += l[at / 1200 * 30 + at % 30] * r[at % 30 * 40 + at / 30 % 40];
  check_values(dsl::build(schedule, {a, b})(left, right), expected);
  CHECK(dsl::auto_schedule(sum(a, 1)).pattern == dsl::Pattern::Reduction);

  const Expr x = placeholder({3}), picks = placeholder({2}, kInt32);
  const auto check = [&](const Expr& output, const Numbers& wanted) {
    check_values(built(output, {x, picks})(floats({5, 6, 7}), tensor({2, 0}, kInt32)), wanted);
  };
  check(dsl::compute({6}, [&](const Expr& i) { return x(i / 2); }), {5, 5, 6, 6, 7, 7});
  check(dsl::compute({4}, [&](const Expr& i) { return x(3 - 2 * i + i); }), {0, 7, 6, 5});
  check(dsl::compute({2}, [&](const Expr& i) { return x(picks(i)) + cast_to(i, kFloat32); }),
        {7, 6});
  check(dsl::compute({2, 1},
                     [&](const std::vector<Expr>& at) { return reduce_max(x(at[0] + k), {k}); }),
        {7, 7});
}

TEST_CASE("blocked formats go through matmul and conv") {
  const Tensor left = randint(4, {20, 24}).to(kFloat32), right = randint(4, {24, 9}).to(kFloat32);
  const auto blocked = [](const Tensor& x, Format format) {
    return placeholder(format_sizes(x.sym_sizes(), x.dtype(), format), x.dtype(), "", format);
  };
  constexpr Format nz = Format::FRACTAL_NZ, five = Format::NC1HWC0;
  const Expr a = blocked(left, nz), b = blocked(right, nz);
  testing::assert_allclose(
      built(dsl::matmul(a, b), {a, b})(to_format(left, nz), to_format(right, nz)),
      to_format(left.matmul(right), nz));
  const Tensor images = ones({1, 3, 4, 4});
  const Expr x = blocked(images, five), w = placeholder({2, 3, 3, 3});
  const Expr y = dsl::conv(x, w, {.stride = 2, .padding = 1});
  CHECK(y.format() == five);
  check_values(from_format(built(y, {x, w})(to_format(images, five), ones({2, 3, 3, 3})), five,
                           {1, 2, 2, 2}),
               {12, 18, 18, 27, 12, 18, 18, 27});
}

TEST_CASE("an operator fuses, has a gradient, and takes symbolic sizes") {
  const SymInt n = SymInt::variable("n", 2, 1, 8);
  const Expr x = placeholder({n});
  const auto op = built(dsl::compute({n}, [&](const Expr& i) { return x(i) * x(i + 1); }), {x});
  const Tensor v = floats({1, 2, 3}).requires_grad_().realize();
  const std::int64_t launched = statistics().kernels_launched;
  const Tensor y = op(v * 2) + 1;
  check_values(y, {9, 25, 1});
  CHECK(statistics().kernels_launched == launched + 1);
  y.sum().backward();
  check_values(v.grad(), {8, 16, 8});
  CHECK_THROWS_WITH(op(ones({9})), ContainsSubstring("n may be 1 to 8, but is 9"));

  const Tensor all = floats({1, 2, 3, 4, 5}).realize();
  const auto first = [&](int count) {
    return op(all.narrow(0, 0, SymInt::variable("m", count, 1, 5)));
  };
  check_values(first(2), {2, 0});
  const std::int64_t plans = statistics().plans_made;
  check_values(first(4), {2, 6, 12, 0});
  CHECK(statistics().plans_made == plans);
}

TEST_CASE("rewrites save a division, a product and the work on constants") {
  const Expr x = placeholder({2}), y = placeholder({2});
  CHECK_THAT(ir_of(vrec(vexp(x)), {x}), !ContainsSubstring("div"));
  check_values(built(vrec(vexp(x)), {x})(floats({-3.0, inf})), {std::exp(3), 0}, 1e-6);
  CHECK_THAT(ir_of(y * vrec(vsqrt(x)), {x, y}), !ContainsSubstring("mul f32"));
  check_values(built(y * vrec(vsqrt(x)), {x, y})(floats({2, 0}), floats({3, 0})),
               {3 / std::sqrt(2), nan}, 1e-6);
  // Float16 rounds 2049 to 2048 before the subtraction.
  const Expr folded = x + cast_to(dsl::constant(2048, kFloat16) + 1 - 2040, kFloat32);
  CHECK_THAT(ir_of(folded, {x}), ContainsSubstring("const f32 8") && !ContainsSubstring("f16"));
}

TEST_CASE("code and facts come for a chip that is not there") {
  const Expr x = placeholder({64});
  const std::vector<dsl::KernelCode> code = built(x + x, {x}).code("CPU::aarch64");
  CHECK_THAT(code.at(0).assembly, ContainsSubstring("fadd\tv"));
  CHECK_THAT(code[0].binary, ContainsSubstring("ELF"));
  CHECK(dsl::get_soc_spec("CPU::x86_64,x86-64-v4").vector_bytes == 64);
  CHECK_THROWS_WITH(dsl::get_soc_spec("NOPE"), ContainsSubstring("no plugin is named NOPE"));
}

TEST_CASE("assert_allclose says what differs") {
  const Tensor expected = tensor({{1.0, nan}, {inf, 100.0}});
  CHECK_NOTHROW(testing::assert_allclose(tensor({{1.0, nan}, {inf, 101.0}}), expected, 0.01));
  CHECK_THROWS_WITH(testing::assert_allclose(tensor({{2.0, nan}, {inf, 150.0}}), expected),
                    ContainsSubstring("2 of 4") &&
                        ContainsSubstring("first at [0, 0] is 2, not 1") &&
                        ContainsSubstring("furthest at [1, 1] is 150, not 100"));
  CHECK_THROWS(testing::assert_allclose(tensor({{1.0, nan}, {5.0, 100.0}}), expected, 0.5));
  CHECK_THROWS(testing::assert_allclose(expected, expected, 0, 0, false));
  CHECK_THROWS_WITH(testing::assert_allclose(ones({4}), expected),
                    ContainsSubstring("the shape is [4]"));
}

}  // namespace
}  // namespace tg::test

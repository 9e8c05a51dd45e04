// Structured kernels, offered straight to `claim`. The later tiers reach it through the core.
#include <algorithm>
#include <cmath>

#include "suite.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

using enum DType;

/// Writes a structured kernel as it stands, with indices in the form that tg/kernel.h promises.
class Outline {
 public:
  using Id = std::uint32_t;
  struct Term {
    Id x;
    std::int64_t stride = 1;
  };
  static constexpr Id absent = TG_NO_VALUE;

  Outline(const Suite& suite, const char* name, DType dtype, std::vector<std::uint32_t> access)
      : index_type_(suite.index_type()), dtype_(dtype) {
    kernel.name = name;
    kernel.form = TG_KERNEL_STRUCTURED;
    kernel.binding_access = std::move(access);
    // So a binding's number is its instruction's position.
    for (Id i = 0; i < kernel.binding_access.size(); ++i) add(TG_OP_BUFFER, dtype, {}, i);
  }

  Id add(int op, DType dtype, std::vector<Id> operands, std::uint64_t imm = 0) {
    operands.resize(4, absent);
    kernel.insts.push_back({.op = static_cast<std::uint16_t>(op),
                            .dtype = static_cast<std::uint8_t>(dtype),
                            .lanes = 1,
                            .args = {operands[0], operands[1], operands[2], operands[3]},
                            .imm = imm});
    return static_cast<Id>(kernel.insts.size() - 1);
  }
  Id constant(DType dtype, double value) {
    return add(TG_OP_CONST, dtype, {}, Column::of(dtype, {value}).bits[0]);
  }
  Id whole(std::int64_t value) { return constant(index_type_, static_cast<double>(value)); }
  Id scalar() { return add(TG_OP_SCALAR, index_type_, {}, kernel.scalar_count++); }
  Id axis(std::uint64_t size, Id bound = absent) {
    return add(TG_OP_AXIS, index_type_, {bound}, size);
  }

  Id index(std::initializer_list<Term> terms, std::int64_t offset = 0) {
    Id sum = absent;
    const auto append = [&](Id term) {
      sum = sum == absent ? term : add(TG_OP_ADD, index_type_, {sum, term});
    };
    for (const auto& [x, stride] : terms)
      append(stride == 1 ? x : add(TG_OP_MUL, index_type_, {x, whole(stride)}));
    if (offset != 0 || sum == absent) append(whole(offset));
    return sum;
  }
  Id load(Id binding, Id at, Id mask = absent) {
    return add(TG_OP_LOAD, dtype_, {binding, at, mask});
  }
  void store(Id binding, Id at, Id value) {
    add(TG_OP_STORE, static_cast<DType>(TG_VOID), {binding, at, value});
  }
  Id reduce(int op, Id value, Id over) { return add(TG_OP_REDUCE, dtype_, {value, over}, op); }
  Id contract(Id a, Id b, const std::vector<Id>& over) {
    const std::size_t position = kernel.table.size();
    kernel.table.push_back(static_cast<Id>(over.size()));
    kernel.table.insert(kernel.table.end(), over.begin(), over.end());
    return add(TG_OP_CONTRACT, dtype_, {a, b}, position);
  }

  ir::Kernel kernel;

 private:
  DType index_type_;
  DType dtype_;
};

/// Whole numbers from -3 to 3, which no order of summing rounds.
Values small_numbers(std::size_t count, int salt) {
  return tabulate(count, [&](std::int64_t i) { return (i + salt) * (i + salt) % 1009 % 7 - 3; });
}

/// Runs the kernel as the plugin claims it, or skips.
void expect_claimed(const Suite& suite, Launch launch, const Expected& expected) {
  const Rig& rig = suite.rig();
  ir::verify(launch.kernel, suite.target);
  expect_results(launch, expected, [&] {
    const tg_kernel view = launch.kernel.view();
    loader::Sink blob;
    loader::Sink error;
    const tg_compile_output output{sizeof output, blob.get()};
    tg_claim claim{sizeof claim, {1, 1, 1}, 0};
    const tg_status status =
        rig.plugin->compiler.claim(&suite.target, &view, &claim, &output, error.get());
    if (status == TG_DECLINED || status == TG_TOO_FEW_RESOURCES)
      throw Skip{"the plugin declines this kernel"};
    expect(status == TG_OK, "claim failed: {}", error.cause(status));
    expect(std::ranges::count(claim.grid, 0U) == 0, "the claim's grid has a 0");
    const Rig::Program program = rig.load(blob.take());
    Command dispatch{.program = program.get(),
                     .scalars = launch.scalars,
                     .grid = {claim.grid[0], claim.grid[1], claim.grid[2]}};
    const std::string guard(256, '\xA5');
    const Rig::Buffer workspace =
        rig.buffer_with(std::string(claim.workspace_bytes, '\xFF') + guard);
    if (claim.workspace_bytes > 0)
      dispatch.workspace = binding_of(workspace.get(), 0, claim.workspace_bytes);
    std::vector<Column> results = rig.run(dispatch, launch.kernel.binding_access, launch.bindings);
    expect(rig.read(workspace, claim.workspace_bytes + guard.size()).ends_with(guard),
           "the dispatch wrote past the end of its workspace");
    return results;
  });
}

/// In place, with a reversed operand, a broadcast one, and padding that must be left alone.
void check_elementwise_outline(const Suite& suite, DType dtype) {
  Outline o(suite, "elementwise", dtype, {TG_READ | TG_WRITE, TG_READ});
  const auto i = o.axis(5), j = o.axis(7);
  const auto at = o.index({{i, 8}, {j}});
  o.store(0, at, o.add(TG_OP_SUB, dtype, {o.load(0, at), o.load(1, o.index({{j, -1}}, 6))}));
  const Values a = small_numbers(40, 1), b = small_numbers(7, 2);
  expect_claimed(
      suite, {o.kernel, {Column::of(dtype, a), Column::of(dtype, b)}},
      {{0, tabulate(40, [&](std::int64_t e) { return e % 8 == 7 ? a[e] : a[e] - b[6 - e % 8]; })}});
}

/// Four folds of the first `used` of 9 columns.
void check_folds(const Suite& suite, DType dtype, std::uint64_t used) {
  Outline o(suite, "folds", dtype, {TG_READ, TG_WRITE, TG_WRITE});
  const auto bound = o.scalar();
  const auto i = o.axis(6), j = o.axis(9, bound);
  const auto x = o.load(0, o.index({{i, 9}, {j}}));
  const ir::Kernel start = o.kernel;
  const Values input = small_numbers(54, 3);
  const double end = dtype == Float32 ? inf : 0x1p31;
  for (const bool extremes : {false, true}) {
    o.kernel = start;
    const auto first = o.reduce(extremes ? TG_OP_MAX : TG_OP_ADD, x, j);
    const auto second = o.reduce(extremes ? TG_OP_MIN : TG_OP_MUL, x, j);
    o.store(1, i, first);
    o.store(2, i, second);
    Expected expected{{1, Values(6, extremes ? -end : 0)}, {2, Values(6, extremes ? end - 1 : 1)}};
    for (std::size_t e = 0; e < input.size(); ++e) {
      if (e % 9 >= used) continue;
      double& a = expected[1][e / 9];
      double& b = expected[2][e / 9];
      a = extremes ? std::max(a, input[e]) : a + input[e];
      b = extremes ? std::min(b, input[e]) : b * input[e];
    }
    const Column stale = Column::of(dtype, Values(6, 77));
    expect_claimed(suite, {o.kernel, {Column::of(dtype, input), stale, stale}, {used}}, expected);
  }
}

/// With no kept axis, and a chain of folds.
void check_total(const Suite& suite) {
  Outline o(suite, "total", Float32, {TG_READ, TG_WRITE});
  const auto i = o.axis(30), j = o.axis(41);
  const auto sum =
      o.reduce(TG_OP_ADD, o.reduce(TG_OP_ADD, o.load(0, o.index({{i, 41}, {j}})), j), i);
  o.store(1, o.index({}), sum);
  const Values input = small_numbers(30 * 41, 4);
  double total = 0;
  for (const double value : input) total += value;
  expect_claimed(suite, {o.kernel, {Column::of(Float32, input), Column::of(Float32, {77})}},
                 {{1, {total}}});
}

struct ProductForm {
  const char* name;
  std::int64_t m, n, k;
  /// The right operand is stored by columns.
  bool transposed = false;
  /// A ReLU follows.
  bool fused = false;
  /// If above 0, a scalar limits the rows to this.
  std::int64_t rows = 0;
};

void check_product(const Suite& suite, DType dtype, const ProductForm& form) {
  const std::int64_t m = form.m, n = form.n, k = form.k;
  const std::int64_t column_stride = form.transposed ? k : 1,
                     inner_stride = form.transposed ? 1 : n;
  Outline o(suite, "matmul", dtype, {TG_READ, TG_READ, TG_WRITE});
  const auto i = o.axis(m, form.rows > 0 ? o.scalar() : Outline::absent), j = o.axis(n),
             inner = o.axis(k);
  const auto left = o.load(0, o.index({{i, k}, {inner}}));
  auto result =
      o.contract(left, o.load(1, o.index({{j, column_stride}, {inner, inner_stride}})), {inner});
  if (form.fused) result = o.add(TG_OP_MAX, dtype, {result, o.constant(dtype, 0)});
  o.store(2, o.index({{i, n}, {j}}), result);
  const Values a = small_numbers(m * k, 5), b = small_numbers(k * n, 6);
  const Values expected = tabulate(m * n, [&](std::int64_t e) {
    if (form.rows > 0 && e / n >= form.rows) return 77.0;
    double sum = 0;
    for (std::int64_t s = 0; s < k; ++s)
      sum += a[e / n * k + s] * b[e % n * column_stride + s * inner_stride];
    return form.fused ? std::max(sum, 0.0) : sum;
  });
  expect_claimed(
      suite,
      {o.kernel,
       {Column::of(dtype, a), Column::of(dtype, b), Column::of(dtype, Values(m * n, 77))},
       std::vector<std::uint64_t>(o.kernel.scalar_count, form.rows)},
      {{2, expected}});
}

/// From 3 channels to 4, over 10 places with 3 taps and a padding of 1.
void check_convolution(const Suite& suite) {
  Outline o(suite, "convolution", Float32, {TG_READ, TG_READ, TG_WRITE});
  const auto out = o.axis(4), x = o.axis(10), in = o.axis(3), tap = o.axis(3);
  const auto place = o.index({{x}, {tap}}, -1);
  const auto after_start = o.add(TG_OP_LE, Bool, {o.whole(0), place});
  const auto inside =
      o.add(TG_OP_AND, Bool, {after_start, o.add(TG_OP_LT, Bool, {place, o.whole(10)})});
  const auto pixel = o.load(0, o.index({{x}, {in, 10}, {tap}}, -1), inside);
  const auto sum = o.contract(pixel, o.load(1, o.index({{out, 9}, {in, 3}, {tap}})), {in, tap});
  o.store(2, o.index({{out, 10}, {x}}), sum);
  const Values image = small_numbers(30, 7), weights = small_numbers(36, 8);
  const Values expected = tabulate(40, [&](std::int64_t e) {
    double total = 0;
    for (std::int64_t w = 0; w < 9; ++w) {
      const std::int64_t at = e % 10 + w % 3 - 1;
      if (at >= 0 && at < 10) total += image[w / 3 * 10 + at] * weights[e / 10 * 9 + w];
    }
    return total;
  });
  expect_claimed(
      suite,
      {o.kernel,
       {Column::of(Float32, image), Column::of(Float32, weights), Column::zeros(Float32, 40)}},
      {{2, expected}});
}

}  // namespace

void add_structured_cases(Suite& suite) {
  if (!suite.can_claim) return suite.skip("structured/claim", "the plugin has no claim slot");
  for (const DType dtype : suite.some_of({Float32, Int32})) {
    const std::string type = "/" + type_name(dtype);
    suite.add("structured/elementwise" + type,
              [&suite, dtype] { check_elementwise_outline(suite, dtype); });
    suite.add("structured/folds" + type, [&suite, dtype] { check_folds(suite, dtype, 7); });
    if (!suite.quick)
      suite.add("structured/empty-folds" + type, [&suite, dtype] { check_folds(suite, dtype, 0); });
    for (const ProductForm& form : {ProductForm{"matmul", 32, 48, 64},
                                    {"matmul-odd", 17, 5, 33},
                                    {"matmul-transposed", 16, 19, 24, true},
                                    {"matmul-fused", 16, 16, 16, false, true},
                                    {"matmul-some-rows", 16, 16, 8, false, false, 11}}) {
      suite.add("structured/" + (form.name + type),
                [&suite, dtype, form] { check_product(suite, dtype, form); });
    }
  }
  suite.add("structured/total", [&] { check_total(suite); });
  suite.add("structured/convolution", [&] { check_convolution(suite); });
}

}  // namespace tg::conformance

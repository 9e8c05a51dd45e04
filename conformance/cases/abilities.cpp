// What a Target's flags and limits promise, tried at the limit or at a generous size below it.
#include <algorithm>

#include "elementwise.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

using enum DType;

void check_fma(const Suite& suite, DType dtype) {
  if ((suite.target.flags & TG_TARGET_FMA) == 0) throw Skip{"the Target lacks TG_TARGET_FMA"};
  // (1 + e)(1 - e) - 1 is -e * e, which a rounded product loses.
  const double e = dtype == Float32 ? 0x1p-20 : 0x1p-40;
  Sketch b(suite);
  const auto operand = [&](int slot) { return b.read(dtype, 0, b.index(slot)); };
  b.write(1, b.index(0), muladd(operand(0), operand(1), operand(2)));
  expect_results(
      suite.rig(),
      {b.finish("fma"), {Column::of(dtype, {1 + e, 1 - e, -1}), Column::zeros(dtype, 1)}},
      {{1, {-e * e}}});
}

void check_wide_indices(const Suite& suite) {
  if (suite.target.index_bits != 64) throw Skip{"the Target has 32-bit indices"};
  Sketch b(suite);
  const Expr first = b.of(b.scalar(Int64, 0));
  const Expr i = b.of(b.begin_loop(first.value, (first + 4).value));
  b.write(0, i - first, i);
  b.end();
  constexpr std::uint64_t start = (1ULL << 33) - 2;
  expect_results(suite.rig(), {b.finish("wide"), {Column::zeros(Int64, 4)}, {start}},
                 {{0, tabulate(4, [](std::int64_t at) { return start + at; })}});
}

void check_most_arguments(const Suite& suite) {
  const int bindings = static_cast<int>(within(suite.target.max_bindings, 40));
  const int scalars = static_cast<int>(within(suite.target.max_scalars, 100));
  Sketch b(suite);
  Launch launch{.bindings = {Column::zeros(Int32, bindings - 1 + scalars)}};
  Values expected;
  const auto keep = [&](Expr value, double known) {
    b.write(0, b.index(std::ssize(expected)), value);
    expected.push_back(known);
  };
  for (int binding = 1; binding < bindings; ++binding) {
    launch.bindings.push_back(Column::of(Int32, {100.0 + binding}));
    keep(b.read(Int32, binding, b.index(0)), 100 + binding);
  }
  for (int word = 0; word < scalars; ++word) {
    launch.scalars.push_back(1000 + word);
    keep(b.of(b.scalar(Int32, word)), 1000 + word);
  }
  launch.kernel = b.finish("arguments");
  expect_results(suite.rig(), launch, {{0, expected}});
}

void check_longest_grids(const Suite& suite) {
  Sketch b(suite);
  const Expr at = b.group(0) + b.group(1) + b.group(2);
  b.write(0, at, b.read(Int32, 0, at) + at.cast(Int32));
  const ir::Kernel kernel = b.finish("grid");
  const Rig::Program program = suite.rig().build(kernel);
  for (int axis = 0; axis < 3; ++axis) {
    // Many drivers stop at 65535.
    const std::uint32_t groups = within(suite.target.max_grid[axis], 70'000);
    Launch launch{kernel, {Column::of(Int32, Values(groups, 1))}};
    launch.grid[axis] = groups;
    expect_results(launch, {{0, tabulate(groups, [](std::int64_t group) { return group + 1; })}},
                   [&] {
                     return suite.rig().run({.program = program.get(), .grid = launch.grid},
                                            kernel.binding_access, launch.bindings);
                   });
  }
}

void check_most_private(const Suite& suite) {
  const auto size =
      static_cast<std::int64_t>(std::min(within(suite.target.max_private_bytes, 256 << 10) / 4,
                                         within(suite.target.max_loop_iterations, 1 << 20)));
  Sketch b(suite);
  const Value memory = b.private_memory(Int32, size);
  const Expr i = b.count_to(size);
  b.store(memory, i.value, (i + b.group(0)).cast(Int32).value);
  b.end();
  const Expr picked = b.read(Int32, 0, b.group(0));
  b.write(0, b.group(0), b.of(b.load(memory, picked.value)));
  const auto last = static_cast<double>(size - 1);
  expect_results(suite.rig(),
                 {b.finish("private"), {Column::of(Int32, {last, 0, last})}, {}, {3, 1, 1}},
                 {{0, {last, 1, last + 2}}});
}

void check_longest_loop(const Suite& suite) {
  const std::uint64_t count = within(suite.target.max_loop_iterations, 200'000);
  Sketch b(suite);
  const Value state = b.variable(b.integer(UInt32, 1));
  b.begin_loop(b.index(0).value, b.scalar(suite.index_type(), 0));
  b.set(state, (b.of(b.get(state)) * 69069 + 1).value);
  b.end();
  b.write(0, b.index(0), b.of(b.get(state)));
  std::uint32_t expected = 1;
  for (std::uint64_t i = 0; i < count; ++i) expected = expected * 69069 + 1;
  expect_results(suite.rig(), {b.finish("loop"), {Column::zeros(UInt32, 1)}, {count}},
                 {{0, {static_cast<double>(expected)}}});
}

/// Copies element `from` of one binding to element 0 of the other.
void copy_element(const Suite& suite, tg_binding source, std::uint64_t from,
                  tg_binding destination) {
  Sketch b(suite);
  b.write(1, b.index(0), b.read(Int32, 0, b.of(b.scalar(suite.index_type(), 0))));
  const ir::Kernel kernel = b.finish("element");
  leave_note(ir::to_text(kernel));
  source.access = TG_READ;
  destination.access = TG_WRITE;
  const Rig::Program program = suite.rig().build(kernel);
  suite.rig().finish({program.get(), {source, destination}, {from}});
}

void check_one_buffer_bound_twice(const Suite& suite) {
  if ((suite.target.flags & TG_TARGET_EXCLUSIVE_BINDINGS) != 0)
    throw Skip{"the Target has TG_TARGET_EXCLUSIVE_BINDINGS"};
  const std::uint64_t half = std::max(suite.target.binding_alignment, 64U);
  const Rig::Buffer buffer =
      suite.rig().buffer_with(std::string(half, 'a') + std::string(half, 'b'));
  copy_element(suite, binding_of(buffer.get(), half, half), 1, binding_of(buffer.get(), 0, half));
  expect_bytes(suite.rig().read(buffer, 8), "bbbbaaaa", "a buffer whose halves are two bindings");
}

void check_largest_binding(const Suite& suite) {
  const Rig& rig = suite.rig();
  const std::uint64_t unit = std::max(suite.target.binding_alignment, 4U);
  const std::uint64_t bytes =
      within(suite.target.max_binding_bytes, suite.quick ? 16 << 20 : 256 << 20) / unit * unit;
  const Rig::Buffer large = rig.alloc(bytes);
  const Rig::Buffer small = rig.buffer_with("none");
  rig.finish(Command::upload(binding_of(large.get(), bytes - unit, 4), "last"));
  copy_element(suite, binding_of(large.get(), 0, bytes), (bytes - unit) / 4,
               binding_of(small.get(), 0, 4));
  expect_bytes(rig.read(small, 4), "last",
               fmt::format("an element at the end of a binding of {} bytes", bytes));
}

/// What a newer ABI has added.
void skip_unknown_abilities(Suite& suite) {
  const char* const reason = "the Target declares it, but this tg has no case for it";
  constexpr std::uint32_t known_flags =
      TG_TARGET_FMA | TG_TARGET_FLUSHES_DENORMALS | TG_TARGET_EXCLUSIVE_BINDINGS;
  const tg_target& target = suite.target;
  for (int bit = 0; bit < 256; ++bit) {
    if (bit < 32 && ((target.flags & ~known_flags) >> bit & 1) != 0)
      suite.skip(fmt::format("abilities/flag-{}", bit), reason);
    if (bit < 64 && bit >= sdk::dtype_count && sdk::has_dtype(target, bit))
      suite.skip(fmt::format("abilities/dtype-{}", bit), reason);
    if ((target.ops[bit / 64] >> (bit % 64) & 1) != 0 && sdk::op_info(bit).name.empty())
      suite.skip(fmt::format("abilities/opcode-{}", bit), reason);
  }
}

}  // namespace

void add_ability_cases(Suite& suite) {
  for (const DType dtype : suite.some_of({Float32, Float64})) {
    suite.add("abilities/fma/" + type_name(dtype), [&suite, dtype] { check_fma(suite, dtype); });
  }
  suite.add("abilities/64-bit-indices", [&] { check_wide_indices(suite); });
  suite.add("abilities/most-arguments", [&] { check_most_arguments(suite); });
  suite.add("abilities/longest-grids", [&] { check_longest_grids(suite); });
  suite.add("abilities/most-private-memory", [&] { check_most_private(suite); });
  suite.add("abilities/longest-loop", [&] { check_longest_loop(suite); });
  suite.add("abilities/one-buffer-bound-twice", [&] { check_one_buffer_bound_twice(suite); });
  suite.add("abilities/largest-binding", [&] { check_largest_binding(suite); });
  skip_unknown_abilities(suite);
}

}  // namespace tg::conformance

// The opcodes of memory, control and lanes.
#include <algorithm>

#include "bytes.hpp"
#include "sketch.hpp"

namespace tg::conformance {
namespace {

using enum DType;

void check_load_and_store(const Suite& suite) {
  Sketch b(suite);
  b.write(1, b.index(2), b.read(Float32, 0, b.index(1)));
  b.write(1, b.index(0), b.of(b.real(Float32, -0.5)));
  expect_results(suite.rig(),
                 {b.finish("move"), {Column::of(Float32, {1, 2}), Column::of(Float32, {7, 8, 9})}},
                 {{1, {-0.5, 8, 2}}});
}

/// Neighbours that different groups store must not disturb each other, though they share a word.
void check_least_alignment(const Suite& suite, DType dtype) {
  const Rig& rig = suite.rig();
  const int lanes = suite.lanes();
  Sketch b(suite);
  const Expr at = b.group(0) * lanes + 1;
  b.write(1, at, b.read(dtype, 0, at + 2, lanes));
  const ir::Kernel kernel = b.finish("unaligned");
  const std::string text = ir::to_text(kernel);
  leave_note(text);
  const std::uint64_t size = element_size(dtype);
  const std::uint64_t offset = std::max<std::uint64_t>(suite.target.binding_alignment, size);
  const std::uint64_t moved = size * lanes * 61;
  const std::string input = noise_bytes(3 * offset + 3 * size + moved, 1);
  std::string output = noise_bytes(input.size(), 2);
  const std::array buffers{rig.buffer_with(input), rig.buffer_with(output)};
  const Rig::Program program = rig.build(kernel);
  rig.finish({.program = program.get(),
              .bindings = {binding_of(buffers[0].get(), 3 * offset, moved + 3 * size, TG_READ),
                           binding_of(buffers[1].get(), offset, moved + size, TG_WRITE)},
              .grid = {61, 1, 1}});
  output.replace(offset + size, moved, input, 3 * offset + 3 * size, moved);
  expect_bytes(rig.read(buffers[1], output.size()), output,
               fmt::format("binding 1's buffer, with bindings at offsets {} and {}, after\n{}",
                           3 * offset, offset, text));
}

void check_control(const Suite& suite, DType counter) {
  Sketch b(suite);
  const Expr i = b.of(b.begin_loop(b.integer(counter, 0), b.scalar(counter, 0)));
  // The sum of the odd numbers among -3, 0, 3, ... that are below i * i - 4.
  const Value sum = b.variable(i.like(0).value);
  const Expr j = b.of(b.begin_loop(i.like(-3).value, (i * i - 4).value, 3));
  b.begin_if((equals(j & 1, 1) & b.of(b.scalar(Bool, 1))).value);
  b.set(sum, (b.of(b.get(sum)) + j).value);
  b.end();
  b.end();
  b.write(0, i, b.of(b.get(sum)));
  b.end();
  const ir::Kernel kernel = b.finish("control");
  const Column nines = Column::of(counter, Values(6, 9));
  expect_results(suite.rig(), {kernel, {nines}, {6, 1}}, {{0, {0, 0, -3, 0, 9, 24}}});
  expect_results(suite.rig(), {kernel, {nines}, {2, 0}}, {{0, {0, 0, 9, 9, 9, 9}}});
  if (!suite.quick) expect_results(suite.rig(), {kernel, {nines}, {0, 1}}, {{0, nines.values()}});
}

/// A GET or a LOAD is a value, which later writes leave as it is.
void check_values_are_kept(const Suite& suite) {
  Sketch b(suite);
  const Expr loaded = b.read(Int32, 0, b.index(0));
  const std::array pair{b.variable(loaded.value), b.variable(loaded.like(1).value)};
  b.count_to(5);
  const std::array old{b.of(b.get(pair[0])), b.of(b.get(pair[1]))};
  b.set(pair[0], old[1].value);
  b.set(pair[1], (old[0] + old[1]).value);
  b.end();
  b.write(0, b.index(0), b.of(b.get(pair[1])));
  b.write(0, b.index(1), loaded);
  b.write(0, b.index(2), b.read(Int32, 0, b.index(0)));
  expect_results(suite.rig(), {b.finish("lucas"), {Column::of(Int32, {2, 0, 0})}},
                 {{0, {18, 2, 18}}});
}

void check_groups_and_private(const Suite& suite, std::int64_t size) {
  Grid grid{7, 5, 3};
  for (int axis = 0; axis < 3; ++axis) grid[axis] = within(suite.target.max_grid[axis], grid[axis]);
  Sketch b(suite);
  const Expr group = (b.group(2) * grid[1] + b.group(1)) * grid[0] + b.group(0) + b.local(0);
  const std::array memories{b.private_memory(Int32, size), b.private_memory(Int32, size)};
  const Expr i = b.count_to(size);
  b.store(memories[0], i.value, (group * 3 + i).cast(Int32).value);
  b.store(memories[1], i.value, (group + i).cast(Int32).value);
  b.end();
  const Value sum = b.variable(b.read(Int32, 0, group).value);
  const Value j = b.count_to(size).value;
  b.set(sum,
        (b.of(b.get(sum)) + b.of(b.load(memories[0], j)) - b.of(b.load(memories[1], j))).value);
  b.end();
  b.write(0, group, b.of(b.get(sum)));
  const std::size_t groups = grid[0] * grid[1] * grid[2];
  expect_results(suite.rig(),
                 {b.finish("groups"), {Column::of(Int32, Values(groups, 1))}, {}, grid},
                 {{0, tabulate(groups, [&](std::int64_t at) { return 1 + 2 * at * size; })}});
}

void check_masks(const Suite& suite, DType dtype, int lanes) {
  Sketch b(suite);
  const Expr i = b.count_to(16, lanes);
  const Expr lane = i + b.of(b.iota(i.dtype(), lanes));
  const Value input = b.buffer(dtype, 0);
  const Value padded = b.load(input, (i - 2).value, lanes, ((lane > 1) & (lane < 5)).value);
  b.store(b.buffer(dtype, 1), i.value, padded, (lane < 6).value);
  const Expr far = i + (std::int64_t{1} << (i.dtype() == Int64 ? 44 : 30));
  const Value never = equals(lane, b.of(b.scalar(i.dtype(), 0))).value;
  b.store(b.buffer(dtype, 1), far.value, b.load(input, far.value, lanes, never), never);
  b.prefetch(input, far.value);
  b.end();
  expect_results(
      suite.rig(),
      {b.finish("masks"), {Column::of(dtype, {1, 0, 1}), Column::of(dtype, Values(7, 1))}, {99}},
      {{1, {0, 0, 1, 0, 1, 0, 1}}});
}

void check_gather_and_scatter(const Suite& suite, DType dtype, DType index_type) {
  Sketch b(suite);
  const Expr at = b.read(index_type, 0, b.index(0), 8);
  const Value valid = (at > -1).value;
  const Value data = b.buffer(dtype, 1);
  b.write(2, b.index(0), b.of(b.load(data, at.value, 8, valid)));
  b.store(b.buffer(dtype, 2), (at + 8).value, b.load(data, b.index(0).value, 8), valid);
  b.write(2, b.index(16), b.read(dtype, 1, at & 1));
  const Launch launch{
      b.finish("gather"),
      {Column::of(index_type, {3, 0, -1e9, 3, 7, 1, 0, -1}),
       Column::of(dtype, {10, 11, 12, 13, 14, 15, 16, 17}), Column::zeros(dtype, 24)}};
  expect_results(suite.rig(), launch,
                 {{2, {13, 10, 0,  13, 17, 11, 10, 0,   // gathered
                       16, 15, 0,  13, 0,  0,  0,  14,  // scattered, and the last lane wins
                       11, 10, 10, 11, 11, 11, 10, 11}}});
}

void check_shuffles(const Suite& suite, DType dtype) {
  Sketch b(suite);
  const Expr counted = b.of(b.iota(dtype, 4));
  const Expr shifted = counted + b.of(b.scalar(dtype, 0));
  const std::array<std::uint32_t, 8> picks{7, 0, 1, 1, 4, 3, 6, 2};
  b.write(0, b.index(0), b.of(b.shuffle(counted.value, shifted.value, picks)));
  b.write(0, b.index(8), b.of(b.splat(b.extract(shifted.value, 2), 2)));
  b.write(0, b.index(10),
          b.of(b.shuffle(b.scalar(dtype, 0), b.extract(shifted.value, 1),
                         std::span(picks).subspan(1, 2))));
  expect_results(suite.rig(),
                 {b.finish("lanes"), {Column::zeros(dtype, 12)}, Column::of(dtype, {10}).bits},
                 {{0, {13, 0, 1, 1, 10, 3, 12, 2, 12, 12, 10, 11}}});
}

void add_vector_cases(Suite& suite, const std::vector<DType>& index_types) {
  if (suite.target.vector_bytes == 0)
    return suite.skip("kernels/lanes", "the Target has no vectors");
  for (const DType dtype : suite.some_of({Float32, Int8, BFloat16, Float16, Int64})) {
    suite.add("kernels/lanes/" + type_name(dtype),
              [&suite, dtype] { check_shuffles(suite, dtype); });
  }
  for (const DType dtype : suite.some_of({Float32, UInt8, Float16, Float64})) {
    for (const DType index : index_types) {
      suite.add(fmt::format("kernels/gather/{}-by-{}", type_name(dtype), type_name(index)),
                [&suite, dtype, index] { check_gather_and_scatter(suite, dtype, index); });
    }
  }
}

}  // namespace

void add_kernel_cases(Suite& suite) {
  std::vector index_types{suite.index_type()};
  if (!suite.quick && suite.index_type() == Int64) index_types.push_back(Int32);
  suite.add("kernels/load-and-store", [&] { check_load_and_store(suite); });
  for (const DType dtype : suite.some_of({UInt8, Int16, Int32, Int64})) {
    suite.add("kernels/offsets/" + type_name(dtype),
              [&suite, dtype] { check_least_alignment(suite, dtype); });
  }
  for (const DType counter : index_types) {
    suite.add("kernels/control/" + type_name(counter),
              [&suite, counter] { check_control(suite, counter); });
  }
  suite.add("kernels/values-are-kept", [&] { check_values_are_kept(suite); });
  suite.add("kernels/grid-and-private", [&] { check_groups_and_private(suite, 4); });
  for (const DType dtype : suite.some_of({Float32, Bool, UInt8, Int16, Float16, BFloat16, Int64})) {
    for (const int lanes : {1, 4, 16}) {
      if (lanes > 1 && suite.target.vector_bytes == 0) continue;
      suite.add("kernels/masks/" + type_name(dtype, lanes),
                [&suite, dtype, lanes] { check_masks(suite, dtype, lanes); });
    }
  }
  add_vector_cases(suite, index_types);
}

}  // namespace tg::conformance

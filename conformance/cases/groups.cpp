// The abilities of a GPU: invocations, SHARED memory, barriers, subgroups and matrix fragments.
#include <algorithm>

#include "sketch.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

using enum DType;

/// As many invocations along the axis as the Target allows, up to `wanted`.
std::uint32_t most_along(const tg_target& target, int axis, std::uint64_t wanted = 1024) {
  return within(target.max_group_invocations, within(target.max_group_size[axis], wanted));
}

Launch in_groups(Sketch& b, const char* name, Grid group_size, std::uint32_t groups,
                 std::vector<Column> bindings) {
  Launch launch{b.finish(name), std::move(bindings), {}, {groups, 1, 1}};
  launch.kernel.group_size = group_size;
  return launch;
}

void check_local_ids(const Suite& suite, Grid size) {
  const std::int64_t invocations = size[0] * size[1] * size[2];
  Sketch b(suite);
  const Expr at =
      ((b.group(0) * size[2] + b.local(2)) * size[1] + b.local(1)) * size[0] + b.local(0);
  const Value own = b.private_memory(Int32, 2);
  b.store(own, (at & 1).value, at.cast(Int32).value);
  if (invocations > 1) b.raw(TG_OP_BARRIER, no_value);
  b.write(0, at, b.read(Int32, 0, at) + b.of(b.load(own, (at & 1).value)));
  expect_results(suite.rig(),
                 in_groups(b, "ids", size, 3, {Column::of(Int32, Values(3 * invocations, 1))}),
                 {{0, tabulate(3 * invocations, [](std::int64_t i) { return i + 1; })}});
}

/// In each round of a loop, every invocation takes its mirror image's neighbour's value.
void check_barriers(const Suite& suite, DType dtype) {
  const std::int64_t width =
      most_along(suite.target, 0,
                 std::min<std::uint64_t>(256, suite.target.shared_bytes / element_size(dtype)));
  constexpr int rounds = 3;
  Sketch b(suite);
  const Expr local = b.local(0);
  const Expr at = b.group(0) * width + local;
  const Value shared = b.raw(TG_OP_SHARED, dtype, {}, width).value;
  const Value held = b.variable(b.read(dtype, 0, at).value);
  const Expr round = b.count_to(rounds);
  b.store(shared, local.value, b.get(held));
  b.raw(TG_OP_BARRIER, no_value);
  b.set(held, b.load(shared, (round + width - local).apply(TG_OP_REM, width).value));
  b.raw(TG_OP_BARRIER, no_value);
  b.end();
  b.write(0, at, b.of(b.get(held)));
  const auto start = [](std::int64_t i) { return i * 7 % 101; };
  const Values expected = tabulate(5 * width, [&](std::int64_t i) {
    std::int64_t source = i % width;
    for (int r = rounds; r-- > 0;) source = (r + width - source) % width;
    return start(i / width * width + source);
  });
  expect_results(suite.rig(),
                 in_groups(b, "barriers", {static_cast<std::uint32_t>(width), 1, 1}, 5,
                           {Column::of(dtype, tabulate(5 * width, start))}),
                 {{0, expected}});
}

/// Each invocation stages a vector, or zeros, and then reads its mirror image's.
void check_stage(const Suite& suite, DType dtype, int lanes) {
  if (!sdk::has_op(suite.target, TG_OP_STAGE) || !sdk::has_dtype(suite.target, abi_of(dtype)))
    throw Skip{"the Target lacks STAGE, or the dtype"};
  if (suite.target.vector_bytes == 0) lanes = 1;
  const std::int64_t width = most_along(suite.target, 0, 32);
  Sketch b(suite);
  const Expr local = b.local(0);
  const Value shared = b.shared_memory(dtype, width * lanes);
  const Expr at = local * lanes;
  b.stage(shared, at.value, b.load(b.buffer(dtype, 0), at.value, lanes, (local < width - 1).value));
  b.barrier();
  b.write(1, at, b.of(b.load(shared, ((b.index(width - 1) - local) * lanes).value, lanes)));
  const Values expected = tabulate(width * lanes, [&](std::int64_t i) {
    return i < lanes ? 0 : (width - 1 - i / lanes) * lanes + i % lanes + 1;
  });
  const Values start = tabulate(width * lanes, [](std::int64_t i) { return i + 1; });
  expect_results(suite.rig(),
                 in_groups(b, "stage", {static_cast<std::uint32_t>(width), 1, 1}, 1,
                           {Column::of(dtype, start), Column::of(dtype, start)}),
                 {{1, expected}});
}

/// Two memories fill all that there is, and each is read backwards.
void check_most_shared(const Suite& suite) {
  const std::int64_t width = most_along(suite.target, 0, 64);
  const auto size =
      static_cast<std::int64_t>(std::min<std::uint64_t>(suite.target.shared_bytes, 1 << 20) / 8);
  Sketch b(suite);
  const std::array memories{b.raw(TG_OP_SHARED, Int32, {}, size).value,
                            b.raw(TG_OP_SHARED, Int32, {}, size).value};
  const auto share_out = [&] {
    return b.of(b.begin_loop(b.local(0).value, b.index(size).value, width));
  };
  const Expr i = share_out();
  b.store(memories[0], i.value, (i * 3 + b.group(0)).cast(Int32).value);
  b.store(memories[1], i.value, i.cast(Int32).value);
  b.end();
  if (suite.target.max_group_invocations != 1) b.raw(TG_OP_BARRIER, no_value);
  const Expr j = share_out();
  const Value mirrored = (b.index(size - 1) - j).value;
  b.write(0, b.group(0) * size + j,
          b.of(b.load(memories[0], mirrored)) - b.of(b.load(memories[1], mirrored)));
  b.end();
  expect_results(suite.rig(),
                 in_groups(b, "shared", {static_cast<std::uint32_t>(width), 1, 1}, 2,
                           {Column::zeros(Int32, 2 * size)}),
                 {{0, tabulate(2 * size, [&](std::int64_t at) {
                     return 2 * (size - 1 - at % size) + at / size;
                   })}});
}

void check_subgroups(const Suite& suite, DType dtype) {
  const std::uint32_t subgroup = suite.target.subgroup_size;
  const std::uint32_t width = most_along(suite.target, 0, 2 * subgroup) / subgroup * subgroup;
  std::vector<std::uint32_t> masks{subgroup - 1};
  for (std::uint32_t mask = 1; mask < subgroup; mask *= 2) masks.push_back(mask);
  const std::int64_t count = 2 * width;
  Sketch b(suite);
  const Expr at = b.group(0) * width + b.local(0);
  const Expr own = b.read(dtype, 0, at);
  for (std::size_t i = 0; i < masks.size(); ++i) {
    b.write(1, at + i * count, b.raw(TG_OP_SUBGROUP_XOR, dtype, {own.value}, masks[i]));
  }
  // Both words of a 64-bit value have to move.
  const double unit = element_size(dtype) == 8 ? 0x1p32 + 1 : 1;
  const auto start = [&](std::int64_t i) { return static_cast<double>(i % 127) * unit; };
  expect_results(suite.rig(),
                 in_groups(b, "subgroups", {width, 1, 1}, 2,
                           {Column::of(dtype, tabulate(count, start)),
                            Column::zeros(dtype, masks.size() * count)}),
                 {{1, tabulate(masks.size() * count, [&](std::int64_t i) {
                     return start(i % count ^ masks[i / count]);
                   })}});
}

/// Each of two groups makes one tile of a product whose inner size is two fragments. Rows are
/// padded, and the values are small whole numbers, so that no order of summing rounds.
void check_fragment(const Suite& suite, std::uint32_t number) {
  const tg_fragment& shape = suite.target.fragments[number];
  const std::int64_t m = shape.m, n = shape.n, k = shape.k;
  const auto input = static_cast<DType>(shape.input_dtype);
  const auto output = static_cast<DType>(shape.accumulator_dtype);
  const auto aligned = [](std::int64_t elements) { return (elements + 15) / 16 * 16; };
  const std::int64_t left_stride = aligned(3 * k), right_stride = aligned(2 * n),
                     out_stride = aligned(4 * n);
  Sketch b(suite);
  const Value sum =
      b.variable(b.raw(TG_OP_FRAGMENT_FILL, output, {b.integer(output, 3)}, number).value);
  const Expr step = b.count_to(2 * k, k);
  const auto tile = [&](int opcode, int binding, Expr at, std::int64_t stride) {
    return b.raw(opcode, input, {b.buffer(input, binding), at.value, b.index(stride).value}, number)
        .value;
  };
  const Value left =
      tile(TG_OP_FRAGMENT_LEFT, 0, b.group(0) * (m * left_stride) + step, left_stride);
  const Value right = tile(TG_OP_FRAGMENT_RIGHT, 1, step * right_stride, right_stride);
  b.set(sum, b.raw(TG_OP_FRAGMENT_MMA, output, {left, right, b.get(sum)}, number).value);
  b.end();
  b.raw(TG_OP_FRAGMENT_STORE, no_value,
        {b.buffer(output, 2), (b.group(0) * (m * out_stride)).value, b.get(sum),
         b.index(out_stride).value},
        number);

  const int lowest =
      sdk::is_integer(shape.input_dtype) && !sdk::is_signed(shape.input_dtype) ? 0 : -1;
  const Values lefts =
      tabulate(2 * m * left_stride, [&](std::int64_t i) { return lowest + i * i % 101 % 4; });
  const Values rights =
      tabulate(2 * k * right_stride, [&](std::int64_t i) { return lowest + i * i % 103 % 3; });
  const Values expected = tabulate(2 * m * out_stride, [&](std::int64_t i) {
    if (i % out_stride >= n) return 0.0;
    double total = 3;
    for (std::int64_t j = 0; j < 2 * k; ++j)
      total += lefts[i / out_stride * left_stride + j] * rights[j * right_stride + i % out_stride];
    return total;
  });
  expect_results(suite.rig(),
                 in_groups(b, "fragments", {suite.target.subgroup_size, 1, 1}, 2,
                           {Column::of(input, lefts), Column::of(input, rights),
                            Column::zeros(output, expected.size())}),
                 {{2, expected}});
}

void add_invocation_cases(Suite& suite) {
  const tg_target& target = suite.target;
  if (target.max_group_invocations == 1)
    return suite.skip("abilities/invocations", "the Target's groups have no threads");
  Grid mixed{1, 1, 1};
  for (int axis = 0; axis < 3; ++axis) {
    Grid longest{1, 1, 1};
    longest[axis] = most_along(target, axis);
    if (axis == 0 || !suite.quick) {
      suite.add(fmt::format("abilities/invocations/most-along-{}", axis),
                [&suite, longest] { check_local_ids(suite, longest); });
    }
    const std::uint64_t room = within(target.max_group_invocations, 1024) / (mixed[0] * mixed[1]);
    mixed[axis] = most_along(target, axis, std::min<std::uint64_t>(room, 4 - axis));
  }
  suite.add("abilities/invocations/three-axes", [&suite, mixed] { check_local_ids(suite, mixed); });
}

}  // namespace

void add_group_cases(Suite& suite) {
  const tg_target& target = suite.target;
  add_invocation_cases(suite);
  if (target.shared_bytes == 0) {
    suite.skip("abilities/shared", "the Target has no SHARED memory");
  } else {
    for (const DType dtype : suite.some_of({Float32, UInt8, Float16, Int64})) {
      if (target.max_group_invocations == 1) break;
      suite.add("abilities/shared/barriers-" + type_name(dtype),
                [&suite, dtype] { check_barriers(suite, dtype); });
    }
    for (const int lanes : {1, 2, 8}) {
      suite.add(fmt::format("abilities/shared/stage-{}", lanes),
                [&suite, lanes] { check_stage(suite, Float16, lanes); });
    }
    suite.add("abilities/shared/all-of-it", [&] { check_most_shared(suite); });
  }
  if (target.subgroup_size == 0) {
    suite.skip("abilities/subgroups", "the Target has no subgroups");
  } else {
    for (const DType dtype : suite.some_of({Float32, Int32, Int8, Float16, Int64, Float64})) {
      suite.add("abilities/subgroups/" + type_name(dtype),
                [&suite, dtype] { check_subgroups(suite, dtype); });
    }
  }
  if (target.fragment_count == 0)
    suite.skip("abilities/fragments", "the Target has no matrix fragments");
  for (std::uint32_t i = 0; i < within(std::size(target.fragments), target.fragment_count); ++i) {
    suite.add(fmt::format("abilities/fragments/{}", i), [&suite, i] { check_fragment(suite, i); });
  }
}

}  // namespace tg::conformance

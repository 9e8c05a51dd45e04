#include "lower/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "lower/loops.hpp"

namespace tg::lower {
namespace {

/// Fewer rows load and store the sums too often, and more are too many streams to prefetch.
constexpr std::int64_t swept_rows = 8;

}  // namespace

bool can_sweep(const Stage& stage) {
  return stage.reductions.size() == 1 && stage.reductions[0].fold == graph::Fold::Sum &&
         volume(stage.reduce_axes) > swept_rows;
}

std::string emit_sweeps(Emitter& emitter, Stage stage) {
  Program& program = emitter.program();
  const DType dtype = stage.reductions[0].dtype();
  std::uint64_t room = std::max<std::uint64_t>(emitter.target().cache_bytes[0] / 2, 1024);
  if (const std::uint64_t limit = emitter.target().max_private_bytes)
    room = std::min(room, limit / 4);
  const std::int64_t lanes = std::bit_floor(room / element_size(dtype));
  Sizes sizes = extents(stage.all_axes());
  std::fill_n(sizes.begin(), stage.axes.size() - 1, 1);
  sizes[stage.axes.size() - 1] = lanes;

  std::string text;
  emitter.loops(tile(stage, sizes, program).axes, [&] {
    const Axis& columns = stage.axes.back();
    const int sums = emitter.new_private(dtype, columns.extent);
    const ExprRef sum = schedule::load(dtype, sums, {columns.index()});
    emit_loops(emitter, {.axes = stage.axes,
                         .stores = {{sums, {columns.index()}, schedule::constant(dtype, 0)}}});

    Stage sweep{stage.axes, stage.reduce_axes, stage.reductions};
    sweep.stores = {{sums,
                     {columns.index()},
                     schedule::apply(TG_OP_ADD, dtype, {sum, schedule::result(dtype, 0)})}};
    std::fill(sizes.begin() + std::ssize(stage.axes), sizes.end(), 1);
    sizes.back() = swept_rows;
    emitter.loops(tile(sweep, sizes, program).axes, [&] { text = emit_loops(emitter, sweep); });

    Stage epilogue{.axes = stage.axes, .lookups = stage.lookups, .stores = stage.stores};
    schedule::Rewriter read_sums = schedule::replacing_results({sum});
    epilogue.rewrite(read_sums);
    emit_loops(emitter, std::move(epilogue));
  });
  return fmt::format("sweeps of {} rows, each in {}", swept_rows, text);
}

}  // namespace tg::lower

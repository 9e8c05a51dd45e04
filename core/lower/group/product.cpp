#include "lower/group/product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

/// A narrower product reuses too little to repay its barriers.
constexpr std::int64_t narrowest_product = 4;
/// Bounds the rounding error of one accumulator, and the loops of one thread.
constexpr std::int64_t deepest_task = 4096;
constexpr std::int64_t shallowest_split = 256;
/// The blocks that must read a factor to repay a kernel that copies it.
constexpr std::int64_t fewest_readers_of_a_copy = 8;
/// Of a slab: a few sectors of memory for each row, and little enough to unroll.
constexpr std::int64_t slab_terms = 16;
constexpr std::int64_t slab_terms_for_fragments = 32;

/// One axis that counts through all of these. Only the outermost one's limits carry over.
Axis merged(const Axes& axes, Substitution& substitution, Program& program) {
  Axis whole = program.new_axis(volume(axes));
  std::int64_t stride = whole.extent;
  for (const Axis& axis : axes) {
    stride /= axis.extent;
    substitution[axis.variable] = whole.index() / stride % axis.extent;
    if (&axis != &axes.front()) continue;
    for (const Index& limit : axis.limits) whole.limits.push_back(limit * stride);
  }
  return whole;
}

struct ProductShape {
  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
};

/// The elements of a product's shared arrays. With no second one, the sums leave through the first.
struct ProductMemory {
  ProductMemory(const BlockTile& block, std::int64_t depth, const tg_target& target)
      : slabs(2 * (block.left(depth).elements() + block.right(depth).elements())),
        sums(block.piece(target).elements()) {
    if (block.unit.input == block.unit.sum) slabs = std::max(slabs, std::exchange(sums, 0));
  }

  std::int64_t slabs;
  std::int64_t sums;
};

/// The terms of the deepest slabs that fit in shared memory, or 0.
int slab_depth(const BlockTile& block, const ProductShape& shape, const tg_target& target) {
  const Multiplier& unit = block.unit;
  const std::int64_t most = std::min(unit.has_fragments() ? slab_terms_for_fragments : slab_terms,
                                     power_above(shape.depth));
  for (std::int64_t steps = power_below(most / unit.depth); steps >= 1; steps /= 2) {
    const ProductMemory memory(block, steps * unit.depth, target);
    if (memory.slabs * element_size(unit.input) + memory.sums * element_size(unit.sum) <=
        static_cast<std::int64_t>(target.shared_bytes))
      return static_cast<int>(steps * unit.depth);
  }
  return 0;
}

/// Sets the tile's depths, and returns its time in arbitrary units; infinite if it does not fit.
double finish_tile(GroupTile& tile, const ProductShape& shape, const tg_target& target) {
  const BlockTile& block = tile.block;
  const std::int64_t sums = block.sums_per_thread();
  tile.depth = slab_depth(block, shape, target);
  if (tile.depth == 0 ||
      2 * sums * ceil_div(element_size(block.unit.sum), 4) > thread_registers(target))
    return INFINITY;

  const std::int64_t blocks =
      shape.batch * ceil_div(shape.rows, block.rows()) * ceil_div(shape.columns, block.columns());
  const std::int64_t parts =
      std::max(ceil_div(shape.depth, deepest_task),
               std::clamp<std::int64_t>(2 * schedule::cores_of(target) / blocks, 1,
                                        ceil_div(shape.depth, shallowest_split)));
  tile.task_depth = round_up(ceil_div(shape.depth, parts), tile.depth);

  const auto staged = static_cast<double>(
      (block.rows() + block.columns()) * std::max<std::int64_t>(element_size(block.unit.input), 2));
  const double per_term =
      block.time_per_term(target) + 4 * staged / block.threads() + 16.0 / tile.depth;
  const double per_thread = per_term * static_cast<double>(tile.task_depth) +
                            (parts > 1 ? 60.0 : 20.0) * static_cast<double>(sums);
  return time_of_groups(blocks * parts, block.threads(), target) * per_thread;
}

std::optional<GroupTile> best_group_tile(const Multiplier& unit, const ProductShape& shape,
                                         const tg_target& target) {
  std::vector<BlockTile::Side> sides;
  for (int workers = 32; workers >= (unit.has_fragments() ? 1 : 2); workers /= 2) {
    for (const int each : {1, 2, 4, 8}) sides.push_back({workers, each});
  }
  std::optional<GroupTile> best;
  double least = INFINITY;
  for (const BlockTile::Side& across : sides) {
    for (const BlockTile::Side& down : sides) {
      GroupTile tile{{unit, down, across}};
      if (tile.block.threads() > most_threads(target)) continue;
      const double time = finish_tile(tile, shape, target);
      if (time >= least) continue;
      least = time;
      best = tile;
    }
  }
  return best;
}

/// One factor's two slabs in shared memory: the one being read, and the one being filled.
class Slabs {
 public:
  /// They lie in `array`, from `start` on.
  Slabs(const Group& group, const ExprRef& value, const Axis& axis, const Axis& depth, Panel panel,
        int array, std::int64_t start)
      : filler_(group, value, axis, depth, panel), panel_(std::move(panel)) {
    panel_.array = array;
    panel_.start = start;
  }

  Panel at(const Index& slab) const {
    Panel panel = panel_;
    panel.start = panel.start + slab % 2 * panel.elements();
    return panel;
  }
  void fetch(const Index& slab) {
    filler_.fetch(0, slab * panel_.terms);
    filler_.send(at(slab));
  }
  void put(const Index& slab) { filler_.put(at(slab)); }

 private:
  PanelFiller filler_;
  Panel panel_;
};

}  // namespace

std::optional<GroupTile> make_matrix_product(Stage& stage, Program& program,
                                             const tg_target& target) {
  if (!stage.is_contraction() || stage.reduce_axes.empty() || !stage.lookups.empty())
    return std::nullopt;
  // Columns run along the result's memory.
  Axes axes = stage.axes;
  const Index& stored = stage.stores.front().coordinates[0];
  std::ranges::stable_sort(axes, std::greater(),
                           [&](const Axis& axis) { return stored.step(axis.variable); });
  Axes batch;
  std::array<Axes, 2> owned;
  int column_side = 1;
  for (const Axis& axis : axes) {
    const bool second = stage.factors[1].uses(axis.variable);
    const bool is_batch = second == stage.factors[0].uses(axis.variable);
    if (!is_batch) column_side = second ? 1 : 0;
    (is_batch ? batch : owned[column_side]).push_back(axis);
  }
  const ProductShape shape{volume(batch), volume(owned[1 - column_side]),
                           volume(owned[column_side]), volume(stage.reduce_axes)};
  if (std::min(shape.rows, shape.columns) < narrowest_product) return std::nullopt;
  std::optional<GroupTile> tile;
  for (const Multiplier& unit :
       Multiplier::all_for(std::array{stage.factors[0].value, stage.factors[1].value}, target)) {
    if (!tile) tile = best_group_tile(unit, shape, target);
  }
  if (!tile) return std::nullopt;
  for (Factor& factor : stage.factors) factor.value = tile->block.unit.operand(factor.value);

  const auto elements = [&](int side) { return volume(owned[side]); };
  const bool follow_columns = elements(column_side) > elements(1 - column_side);
  expand_contraction(stage);
  schedule::Reduction& sum = stage.reductions.front();
  if (column_side == 0) std::swap(sum.value, sum.factor);
  const auto follow = [](Axes& merging, const ExprRef& factor) {
    std::ranges::stable_sort(merging, std::greater(),
                             [&](const Axis& axis) { return step_in(factor, axis.variable); });
  };
  // The depth runs along the memory of the larger factor. The rows run along their own factor's,
  // and so do the columns where a block reads more of that than it stores.
  follow(stage.reduce_axes, follow_columns ? sum.factor : sum.value);
  follow(owned[1 - column_side], sum.value);
  if (shape.depth > 4 * tile->block.rows()) follow(owned[column_side], sum.factor);
  for (const Axis& axis : std::span(stage.reduce_axes).subspan(1)) {
    if (axis.limits.empty()) continue;
    for (ExprRef* value : {&sum.value, &sum.factor}) *value = zero_beyond(*value, axis);
  }
  for (ExprRef* value : {&sum.value, &sum.factor})
    *value = schedule::cast(*value, tile->block.unit.sum);
  Substitution substitution;
  stage.axes = batch;
  for (const int side : {1 - column_side, column_side})
    stage.axes.push_back(merged(owned[side], substitution, program));
  stage.reduce_axes = {merged(stage.reduce_axes, substitution, program)};
  stage.substitute(substitution);
  return tile;
}

std::vector<Stage> pack_scattered_factors(Stage& stage, const GroupTile& tile, Program& program) {
  const Multiplier& unit = tile.block.unit;
  const Axis& depth = stage.reduce_axes.front();
  const std::span<const Axis> axes = stage.axes;
  schedule::Reduction& sum = stage.reductions.front();
  std::vector<Stage> copies;
  for (const int side : {0, 1}) {
    ExprRef& factor = side == 0 ? sum.value : sum.factor;
    const Axis& own = axes.last(2)[side];
    const std::int64_t readers =
        axes.last(2)[1 - side].extent / (side == 0 ? tile.block.columns() : tile.block.rows());
    if (readers < fewest_readers_of_a_copy ||
        std::min(step_in(factor, own.variable), step_in(factor, depth.variable)) <= 2)
      continue;
    Stage copy;
    for (const Axis& axis : axes.first(axes.size() - 2)) {
      if (schedule::depends_on(factor, axis.variable)) copy.axes.push_back(axis);
    }
    append(copy.axes, side == 0 && unit.has_fragments() ? Axes{own, depth} : Axes{depth, own});
    // Windows overlap, so their copy would be larger than they are.
    if (volume(copy.axes) > product(program.arrays[load_along(factor, own.variable)->id].shape))
      continue;
    Index address;
    for (const Axis& axis : copy.axes) address = address * axis.extent + axis.index();
    const int array = program.new_array(unit.input, volume(copy.axes));
    copy.stores = {{array, {address}, unit.operand(factor)}};
    factor = schedule::cast(schedule::load(unit.input, array, {address}), unit.sum);
    copies.push_back(std::move(copy));
  }
  return copies;
}

std::string emit_group_product(const Group& group, const Stage& stage, const GroupTile& tile) {
  Emitter& emitter = group.emitter();
  const BlockTile& block = tile.block;
  const schedule::Reduction& product = stage.reductions.front();
  const Axis& depth = stage.reduce_axes.front();
  const ProductMemory memory(block, tile.depth, emitter.target());
  const int array = emitter.new_shared(block.unit.input, memory.slabs);
  Slabs rows(group, block.unit.operand(product.value), stage.axes[stage.axes.size() - 2], depth,
             block.left(tile.depth), array, 0);
  Slabs columns(group, block.unit.operand(product.factor), stage.axes.back(), depth,
                block.right(tile.depth), array, 2 * block.left(tile.depth).elements());
  const auto stage_slab = [&](const Index& slab, const std::function<void()>& meanwhile) {
    rows.fetch(slab);
    columns.fetch(slab);
    meanwhile();
    rows.put(slab);
    columns.put(slab);
    emitter.builder().barrier();
  };
  Axis within_slab = depth;
  Substitution unused;
  const Axis slabs = cut(within_slab, tile.depth, emitter.program().variable_count++, unused);
  // The batch axes have one value each, or none.
  emitter.loops(std::span(stage.axes).first(stage.axes.size() - 2), [&] {
    BlockSums sums(group, block);
    const auto multiply = [&] { sums.add(rows.at(slabs.index()), columns.at(slabs.index())); };
    stage_slab(0, [] {});
    emitter.loops({&slabs, 1}, [&] {
      slabs.extent == 1 ? multiply() : stage_slab(slabs.index() + 1, multiply);
    });
    sums.finish(stage, memory.sums > 0 ? emitter.new_shared(block.unit.sum, memory.sums) : array);
  });
  return fmt::format("blocks {}x{}x{}, slabs {} deep, {}", block.rows(), block.columns(),
                     depth.extent, tile.depth, block.describe());
}

}  // namespace tg::lower

#include "lower/group_product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lower/accumulator.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

/// A narrower product reuses too little to repay its barriers.
constexpr std::int64_t narrowest_product = 4;
/// Bounds the rounding error of one accumulator, and the loops of one thread.
constexpr std::int64_t deepest_task = 4096;
constexpr std::int64_t shallowest_split = 256;
/// Threads that a core needs to hide its latencies.
constexpr double threads_to_fill_a_core = 256;

/// Elements added to a slab's rows, so that a column of it lies in different banks.
std::int64_t slab_padding(int lanes) { return std::max(lanes, 2); }

/// How far a step along the variable moves the first load that it moves at all.
double step_in(const ExprRef& value, int variable) {
  for (const ExprRef& part : schedule::parts({value})) {
    if (part->kind == Expr::Kind::Load && part->indices[0].uses(variable))
      return part->indices[0].step(variable);
  }
  return 0;
}

/// `value` where the variable is below the bound, even once it is given a wider range.
ExprRef below(const ExprRef& value, int variable, const Index& bound) {
  return guarded(value, Index::variable(variable, 0, bound.max() + 1), bound);
}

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
  DType dtype{};
};

/// Sets the tile's depths, and returns its time in arbitrary units; infinite if it does not fit.
double finish_tile(GroupTile& tile, const ProductShape& shape, const tg_target& target) {
  const int lanes = schedule::lanes_for(shape.dtype, target);
  const std::int64_t staged = tile.rows.size() + tile.columns.size();
  const std::int64_t bytes_per_term =
      2 * (staged + 2 * slab_padding(lanes)) * element_size(shape.dtype);
  const std::int64_t room = static_cast<std::int64_t>(target.shared_bytes) / bytes_per_term;
  const std::int64_t registers =
      std::int64_t{tile.rows.each} * tile.columns.each * ceil_div(element_size(shape.dtype), 4);
  if (room < 4 || 2 * registers > std::max<std::int64_t>(target.vector_registers, 32))
    return INFINITY;
  tile.depth =
      static_cast<int>(std::min({power_below(room), power_above(shape.depth), std::int64_t{16}}));

  const std::int64_t cores = schedule::cores_of(target);
  const std::int64_t blocks = shape.batch * ceil_div(shape.rows, tile.rows.size()) *
                              ceil_div(shape.columns, tile.columns.size());
  const std::int64_t parts = std::max(
      ceil_div(shape.depth, deepest_task),
      std::clamp<std::int64_t>(2 * cores / blocks, 1, ceil_div(shape.depth, shallowest_split)));
  tile.task_depth = round_up(ceil_div(shape.depth, parts), tile.depth);

  const auto loads = [&](const GroupTile::Side& side) {
    return static_cast<double>(ceil_div(side.each, lanes));
  };
  const double threads = tile.threads();
  const double per_term = tile.rows.each * tile.columns.each +
                          2 * (loads(tile.rows) + loads(tile.columns)) +
                          16 * static_cast<double>(staged) / threads + 16.0 / tile.depth;
  const double per_thread = per_term * static_cast<double>(tile.task_depth) +
                            (parts > 1 ? 60.0 : 20.0) * tile.rows.each * tile.columns.each;
  const auto rounds = static_cast<double>(ceil_div(blocks * parts, cores));
  return std::max(rounds * std::max<double>(threads, target.subgroup_size),
                  threads_to_fill_a_core) *
         per_thread;
}

std::optional<GroupTile> best_group_tile(const ProductShape& shape, const tg_target& target) {
  std::vector<GroupTile::Side> sides;
  for (const int threads : {32, 16, 8, 4, 2}) {
    for (const int each : {1, 2, 4, 8}) sides.push_back({threads, each});
  }
  std::optional<GroupTile> best;
  double least = INFINITY;
  for (const GroupTile::Side& columns : sides) {
    for (const GroupTile::Side& rows : sides) {
      GroupTile tile{rows, columns};
      if (tile.threads() > most_threads(target)) continue;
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
  /// `axis` is the stage's rows or columns, and `thread` this thread's place along it.
  Slabs(const Group& group, ExprRef value, const Axis& axis, const Axis& depth_axis,
        const GroupTile::Side& side, std::int64_t depth, Index thread)
      : group_(group),
        emitter_(group.emitter()),
        variable_(axis.variable),
        depth_variable_(depth_axis.variable),
        side_(side),
        depth_(depth),
        thread_(std::move(thread)),
        lanes_(std::min(side.each, schedule::lanes_for(value->dtype, emitter_.target()))),
        pitch_(side.size() + slab_padding(lanes_)),
        memory_(emitter_.builder().shared_memory(value->dtype, 2 * depth * pitch_)) {
    const double along_depth = step_in(value, depth_variable_);
    runs_along_depth_ = along_depth > 0 && along_depth < step_in(value, variable_);
    for (const Axis* bounded : {&axis, &depth_axis}) {
      value = below(value, bounded->variable, bounded->extent);
      for (const Index& limit : bounded->limits) value = below(value, bounded->variable, limit);
    }
    value_ = value;
  }

  int lanes() const { return lanes_; }
  int vectors() const { return side_.each / lanes_; }
  /// Where one of this thread's vectors starts along the axis.
  Index start(const Index& vector) const { return (vector * side_.threads + thread_) * lanes_; }

  /// Reads this thread's share of a slab into registers.
  void fetch(const Index& slab) {
    fetched_.clear();
    for (std::int64_t first = 0; first < depth_ * side_.size(); first += group_.size()) {
      const Index element = group_.thread() + first;
      const Index place = runs_along_depth_ ? element / depth_ : element % side_.size();
      const Index term = runs_along_depth_ ? element % depth_ : element / side_.size();
      const Substitution at{{variable_, place}, {depth_variable_, slab * depth_ + term}};
      fetched_.push_back({Point(emitter_, variable_, 1).value(schedule::Rewriter(at)(value_)),
                          address(slab, term) + place,
                          schedule::within(element, depth_ * side_.size())});
    }
  }

  void put() {
    for (const Fetched& element : fetched_) {
      emitter_.when(element.is_in_slab, [&] {
        emitter_.builder().store(memory_, emitter_.index(element.address), element.value);
      });
    }
  }

  std::vector<Value> read(const Index& slab, const Index& term) {
    std::vector<Value> values;
    for (int vector = 0; vector < vectors(); ++vector) {
      values.push_back(emitter_.builder().load(
          memory_, emitter_.index(address(slab, term) + start(vector)), lanes_));
    }
    return values;
  }

 private:
  struct Fetched {
    Value value;
    Index address;
    ExprRef is_in_slab;
  };

  Index address(const Index& slab, const Index& term) const {
    return (slab % 2 * depth_ + term) * pitch_;
  }

  const Group& group_;
  Emitter& emitter_;
  int variable_;
  int depth_variable_;
  GroupTile::Side side_;
  std::int64_t depth_;
  Index thread_;
  int lanes_;
  std::int64_t pitch_;
  Value memory_;
  ExprRef value_;
  /// Whether neighbouring threads should read neighbouring terms.
  bool runs_along_depth_ = false;
  std::vector<Fetched> fetched_;
};

/// The sums go through an array, so that the epilogue is written once and not for each register.
void emit_block_epilogue(Emitter& emitter, const Stage& stage, const Slabs& rows,
                         const Slabs& columns, const std::vector<Value>& sums) {
  ir::Builder& builder = emitter.builder();
  const int lanes = columns.lanes();
  const Value memory = builder.private_memory(sums[0].dtype, std::ssize(sums) * lanes);
  for (std::int64_t i = 0; i < std::ssize(sums); ++i)
    builder.store(memory, emitter.integer(i * lanes), builder.get(sums[i]));

  Program& program = emitter.program();
  const Axes loops{program.new_axis(std::int64_t{rows.vectors()} * rows.lanes()),
                   program.new_axis(columns.vectors())};
  const Axis& row_axis = stage.axes[stage.axes.size() - 2];
  const Axis& column_axis = stage.axes.back();
  emitter.loops(loops, [&] {
    const Value row = emitter.index(rows.start(loops[0].index() / rows.lanes()) +
                                    loops[0].index() % rows.lanes());
    const Value column = emitter.index(columns.start(loops[1].index()));
    const Value left = builder.apply(TG_OP_SUB, emitter.count(column_axis), column);
    builder.begin_if(builder.apply(TG_OP_AND, builder.apply(TG_OP_LT, row, emitter.count(row_axis)),
                                   builder.apply(TG_OP_LT, emitter.integer(0), left)));
    emitter.bind(row_axis.variable, row);
    emitter.bind(column_axis.variable, column);
    const Value active = is_multiple_of(column_axis, lanes)
                             ? Value{}
                             : builder.apply(TG_OP_LT, builder.iota(DType::Int32, lanes),
                                             builder.cast(left, DType::Int32));
    const Value sum = builder.load(
        memory, emitter.index((loops[0].index() * columns.vectors() + loops[1].index()) * lanes),
        lanes);
    Point(emitter, column_axis.variable, lanes, active).finish(stage, {&sum, 1});
    builder.end();
  });
}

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
                           volume(owned[column_side]), volume(stage.reduce_axes),
                           stage.factors[0].value->dtype};
  if (std::min(shape.rows, shape.columns) < narrowest_product) return std::nullopt;
  const std::optional<GroupTile> tile = best_group_tile(shape, target);
  if (!tile) return std::nullopt;

  const auto elements = [&](int side) { return volume(owned[side]); };
  const bool follow_columns = elements(column_side) > elements(1 - column_side);
  expand_contraction(stage);
  schedule::Reduction& sum = stage.reductions.front();
  if (column_side == 0) std::swap(sum.value, sum.factor);
  // The depth runs along the memory of the larger factor.
  std::ranges::stable_sort(stage.reduce_axes, std::greater(), [&](const Axis& axis) {
    return step_in(follow_columns ? sum.factor : sum.value, axis.variable);
  });
  for (const Axis& axis : std::span(stage.reduce_axes).subspan(1)) {
    for (const Index& limit : axis.limits) {
      for (ExprRef* value : {&sum.value, &sum.factor}) *value = below(*value, axis.variable, limit);
    }
  }
  Substitution substitution;
  stage.axes = batch;
  for (const int side : {1 - column_side, column_side})
    stage.axes.push_back(merged(owned[side], substitution, program));
  stage.reduce_axes = {merged(stage.reduce_axes, substitution, program)};
  stage.substitute(substitution);
  return tile;
}

std::string emit_group_product(const Group& group, const Stage& stage, const GroupTile& tile) {
  Emitter& emitter = group.emitter();
  ir::Builder& builder = emitter.builder();
  const schedule::Reduction& product = stage.reductions.front();
  const Axis& depth = stage.reduce_axes.front();
  Slabs rows(group, product.value, stage.axes[stage.axes.size() - 2], depth, tile.rows, tile.depth,
             group.thread() / tile.columns.threads);
  Slabs columns(group, product.factor, stage.axes.back(), depth, tile.columns, tile.depth,
                group.thread() % tile.columns.threads);
  std::vector<Value> sums(static_cast<std::size_t>(tile.rows.each) * columns.vectors());
  for (Value& sum : sums)
    sum = builder.variable(builder.splat(builder.integer(product.dtype(), 0), columns.lanes()));

  const auto stage_slab = [&](const Index& slab, const std::function<void()>& meanwhile) {
    rows.fetch(slab);
    columns.fetch(slab);
    meanwhile();
    rows.put();
    columns.put();
    builder.barrier();
  };
  Axis term = depth;
  Substitution unused;
  const Axis slabs = cut(term, tile.depth, emitter.program().variable_count++, unused);
  term = emitter.program().new_axis(tile.depth);
  const auto multiply = [&] {
    emitter.unrolled({&term, 1}, [&] {
      const std::vector<Value> right = columns.read(slabs.index(), term.index());
      auto sum = sums.begin();
      for (const Value& left : rows.read(slabs.index(), term.index())) {
        for (int lane = 0; lane < left.lanes; ++lane) {
          for (const Value& column : right) {
            builder.set(*sum, multiply_add(emitter, builder.extract(left, lane), column,
                                           builder.get(*sum)));
            ++sum;
          }
        }
      }
    });
  };
  // The batch axes have one value each, or none.
  emitter.loops(std::span(stage.axes).first(stage.axes.size() - 2), [&] {
    stage_slab(0, [] {});
    emitter.loops({&slabs, 1}, [&] {
      slabs.extent == 1 ? multiply() : stage_slab(slabs.index() + 1, multiply);
    });
    emit_block_epilogue(emitter, stage, rows, columns, sums);
  });
  return fmt::format("blocks {}x{}x{}, slabs {} deep, {}x{} sums in each thread", tile.rows.size(),
                     tile.columns.size(), depth.extent, tile.depth, tile.rows.each,
                     tile.columns.each);
}

}  // namespace tg::lower

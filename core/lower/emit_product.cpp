#include <fmt/core.h>

#include <algorithm>

#include "lower/accumulator.hpp"
#include "lower/loops.hpp"
#include "lower/staging.hpp"

namespace tg::lower {
namespace {

Source substituted(const Source& source, const Substitution& substitution) {
  return {source.array, source.address.substituted(substitution)};
}

/// Whether the epilogue is short enough to repeat for each vector of a tile, and moves whole
/// vectors.
bool finishes_in_registers(const Stage& stage, const RegisterTile& tile) {
  constexpr std::int64_t longest_repeated_epilogue = 10;
  const Axis& axis = stage.axes[tile.vector_axis];
  return stage.lookups.empty() &&
         cost(stage.epilogue()) + std::ssize(stage.stores) <= longest_repeated_epilogue &&
         std::ranges::all_of(accesses(stage), [&](const Access& access) {
           const Index& address = access.coordinates[0];
           return access.in_body || is_consecutive(address, axis) ||
                  (!access.is_store && !address.uses(axis.variable));
         });
}

/// The register tiles of one strip.
class StripEmitter {
 public:
  StripEmitter(Emitter& emitter, const Stage& strip, const RegisterTile& tile,
               const std::vector<int>& reduce_order, const Axes& strips)
      : emitter_(emitter),
        builder_(emitter.builder()),
        strip_(strip),
        tile_(tile),
        row_axis_(strip.axes[tile.row_axis]) {
    const Axes all = strip.all_axes();
    for (const int axis : reduce_order) reduce_axes_.push_back(all[axis]);
    for (const Axis& axis : strips) pass_ = pass_ * axis.extent + axis.index();
    passes_ = volume(strips);
  }

  /// With no place for the `sums`, each tile's go straight through the epilogue.
  void emit(const Source& columns, const Source& rows, const Source* sums, bool adds) {
    Axis lanes = strip_.axes[tile_.vector_axis];
    Substitution to_panel;
    const Axis panels = cut(lanes, tile_.width(), emitter_.program().variable_count++, to_panel);
    epilogue_ = {.stores = strip_.stores};
    epilogue_.substitute(to_panel);
    lanes_ = lanes;
    to_panel[lanes.variable] = panels.index() * tile_.width();
    columns_ = substituted(columns, to_panel);
    if (sums != nullptr) sums_ = substituted(*sums, to_panel);
    rows_ = rows;
    adds_ = adds;

    // A panel is used for all of the strip's rows before the next.
    Axes outer;
    Axes inner;
    for (int axis = 0; axis < std::ssize(strip_.axes); ++axis) {
      if (axis == tile_.vector_axis || axis == tile_.row_axis) continue;
      (strip_.factors[tile_.vector_side].uses(strip_.axes[axis].variable) ? outer : inner)
          .push_back(strip_.axes[axis]);
    }
    outer.push_back(panels);
    emitter_.loops(outer, [&] {
      if (tile_.is_packed) aim_at_next_panel(volume(inner));
      emitter_.loops(inner, [&] { sweep_rows(); });
    });
  }

 private:
  /// The heights other than a whole tile's that the strip's last tile may have; 1 if unknown.
  std::vector<std::int64_t> leftover_heights() const {
    std::vector<std::int64_t> heights{row_axis_.extent % tile_.rows};
    for (const Index& limit : row_axis_.limits) {
      const Index left = limit % tile_.rows;
      if (!left.is_constant()) return {1};
      heights.push_back(left.constant());
    }
    std::erase(heights, 0);
    const bool agree =
        std::ranges::all_of(heights, [&](std::int64_t height) { return height == heights[0]; });
    if (!heights.empty()) heights = {agree ? heights[0] : 1};
    return heights;
  }

  /// A packed panel comes from memory, far more slowly than one tile goes through it. So the next
  /// is fetched little by little, while all the tiles go through this one.
  void aim_at_next_panel(std::int64_t sweeps) {
    fetch_step_ =
        ceil_div(tile_.width(), sweeps * ceil_div(row_axis_.extent, tile_.rows) * passes_);
    Substitution to_start;
    for (const Axis& axis : reduce_axes_) to_start[axis.variable] = 0;
    const Index panel = columns_.address.substituted(to_start);
    fetched_ = builder_.variable(
        emitter_.index(panel + volume(reduce_axes_) * tile_.width() +
                       pass_ * (volume(reduce_axes_) * ceil_div(tile_.width(), passes_))));
  }

  void sweep_rows() {
    const Value count = emitter_.count(row_axis_);
    const std::vector<std::int64_t> leftover = leftover_heights();
    Value whole = count;
    if (row_axis_.extent < tile_.rows) {
      whole = emitter_.integer(0);
    } else if (!leftover.empty()) {
      whole = builder_.apply(TG_OP_SUB, count,
                             builder_.apply(TG_OP_REM, count, emitter_.integer(tile_.rows)));
    }
    emitter_.loop(whole, tile_.rows, [&](Value start) { register_tile(start, tile_.rows); });
    if (leftover.empty()) return;
    register_tile(builder_.begin_loop(whole, count, leftover[0]), static_cast<int>(leftover[0]));
    builder_.end();
  }

  Value address(const Source& source, std::int64_t vector) {
    return emitter_.index(source.address + vector * tile_.lanes);
  }

  void register_tile(Value start, int height) {
    const DType dtype = strip_.factors[0].value->dtype;
    std::vector<Value> sums(static_cast<std::size_t>(height) * tile_.vectors);
    for (Value& sum : sums)
      sum = builder_.variable(builder_.splat(builder_.integer(dtype, 0), tile_.lanes));

    const int conditions = open_conditions();
    for (const Axis& axis : reduce_axes_) open_loop(axis);
    std::vector<Value> columns(tile_.vectors);
    for (int vector = 0; vector < tile_.vectors; ++vector) {
      columns[vector] =
          builder_.load(emitter_.memory(columns_.array), address(columns_, vector), tile_.lanes);
    }
    if (fetched_) {
      const Value next = builder_.get(fetched_);
      builder_.prefetch(emitter_.memory(columns_.array), next);
      builder_.set(fetched_, builder_.apply(TG_OP_ADD, next, emitter_.integer(fetch_step_)));
    }
    auto sum = sums.begin();
    for (int row = 0; row < height; ++row) {
      emitter_.bind(row_axis_.variable, start, row);
      const Value element = builder_.load(emitter_.memory(rows_.array), address(rows_, 0));
      for (const Value& column : columns) {
        builder_.set(*sum, multiply_add(emitter_, element, column, builder_.get(*sum)));
        ++sum;
      }
    }
    for (int i = 0; i < conditions + std::ssize(reduce_axes_); ++i) builder_.end();

    for (Value& total : sums) total = builder_.get(total);
    sum = sums.begin();
    for (int row = 0; row < height; ++row) {
      emitter_.bind(row_axis_.variable, start, row);
      for (int vector = 0; vector < tile_.vectors; ++vector)
        sums_ ? keep(*sum++, *sums_, vector) : finish(*sum++, vector);
    }
  }

  void keep(Value sum, const Source& sums, int vector) {
    const Value memory = emitter_.memory(sums.array);
    const Value place = address(sums, vector);
    if (adds_) sum = builder_.apply(TG_OP_ADD, builder_.load(memory, place, tile_.lanes), sum);
    builder_.store(memory, place, sum);
  }

  void finish(Value sum, int vector) {
    const std::int64_t first = std::int64_t{vector} * tile_.lanes;
    const auto is_past = [&](const Index& limit) { return limit.min() >= first + tile_.lanes; };
    Value active;
    if (!std::ranges::all_of(lanes_.limits, is_past))
      active = emitter_.first_lanes(
          builder_.apply(TG_OP_SUB, emitter_.count(lanes_), emitter_.integer(first)), tile_.lanes);
    emitter_.bind(lanes_.variable, {}, first);
    Point(emitter_, lanes_.variable, tile_.lanes, active).finish(epilogue_, {&sum, 1});
  }

  /// The broadcast factor's padded dimensions that are kept inside by this axis, or by none.
  std::vector<const Factor::Dim*> clipped_by(const Axis* axis) const {
    std::vector<const Factor::Dim*> dims;
    for (const Factor::Dim& dim : strip_.factors[tile_.row_side()].dims) {
      const Clip clip = find_clip(dim, strip_, row_axis_);
      const bool matches = clip.axis != nullptr && axis != nullptr
                               ? clip.axis->variable == axis->variable
                               : clip.axis == axis;
      if (dim.bound && clip.possible && matches) dims.push_back(&dim);
    }
    return dims;
  }

  int open_conditions() {
    int count = 0;
    for (const Factor::Dim* dim : clipped_by(nullptr)) {
      const ExprRef inside = schedule::within(dim->coordinate, dim->bound.value_or(0));
      if (!inside) continue;
      builder_.begin_if(Point(emitter_, row_axis_.variable, 1).value(inside));
      ++count;
    }
    return count;
  }

  /// The loop skips the terms that lie in the padding.
  void open_loop(const Axis& axis) {
    Value begin = emitter_.integer(0);
    Value end = emitter_.count(axis);
    for (const Factor::Dim* dim : clipped_by(&axis)) {
      const std::int64_t step = dim->coordinate.factor_of(axis.variable);
      const Index rest = dim->coordinate - axis.index() * step;
      const Index last = dim->bound.value_or(0) - 1;
      const std::int64_t size = std::abs(step);
      const Index low = ((step > 0 ? rest * -1 : rest - last) + (size - 1)) / size;
      const Index high = (step > 0 ? last - rest : rest) / size + 1;
      begin = builder_.apply(TG_OP_MAX, begin, emitter_.index(low));
      end = builder_.apply(TG_OP_MIN, end, emitter_.index(high));
    }
    emitter_.bind(axis.variable, builder_.begin_loop(begin, end));
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  const Stage& strip_;
  const RegisterTile& tile_;
  const Axis& row_axis_;
  Axes reduce_axes_;
  Source columns_;
  Source rows_;
  std::optional<Source> sums_;
  /// The vector axis within a panel, and the stores in terms of that.
  Axis lanes_;
  Stage epilogue_;
  bool adds_ = false;
  /// The strip is one of several that go through the same panels.
  Index pass_;
  std::int64_t passes_ = 1;
  /// Where the next panel is being fetched, and how far that moves with each term.
  Value fetched_;
  std::int64_t fetch_step_ = 0;
};

class ProductEmitter {
 public:
  ProductEmitter(Emitter& emitter, const Stage& stage, const RegisterTile& tile)
      : emitter_(emitter),
        tile_(tile),
        dtype_(stage.factors[0].value->dtype),
        blocking_(choose_blocking(stage, tile, emitter.target())) {}

  void emit(Stage stage) {
    Sizes sizes = extents(stage.all_axes());
    std::copy_n(blocking_.block.begin(), stage.axes.size(), sizes.begin());
    const bool is_whole_sum = sizes == blocking_.block;
    emitter_.loops(tile(stage, sizes, emitter_.program()).axes, [&] {
      if (is_whole_sum) return multiply(stage, nullptr);
      const Source sums = new_sums(stage);
      const Axis all = emitter_.program().new_axis(emitter_.program().arrays[sums.array].shape[0]);
      emit_loops(
          emitter_,
          {.axes = {all}, .stores = {{sums.array, {all.index()}, schedule::constant(dtype_, 0)}}});
      Stage block = stage;
      emitter_.loops(tile(block, blocking_.block, emitter_.program()).axes,
                     [&] { multiply(block, &sums); });
      epilogue(stage, sums);
    });
  }

  std::string describe() const {
    const auto how = [&](int side) {
      if (tile_.is_packed && side == tile_.vector_side) return "packed";
      return blocking_.staged[side] ? "staged" : "in place";
    };
    return fmt::format(
        "blocks {}, strips {}, tiles of {} rows (axis {}, {}) by {} x {} lanes (axis {}, {})",
        describe_sizes(blocking_.block), describe_sizes(blocking_.strip), tile_.rows,
        tile_.row_axis, how(tile_.row_side()), tile_.vectors, tile_.lanes, tile_.vector_axis,
        how(tile_.vector_side));
  }

 private:
  Source source(const Stage& stage, int side) {
    if (!blocking_.staged[side]) return source_in_place(stage.factors[side]);
    return stage_factor(emitter_, stage, side, tile_, blocking_.reduce_order);
  }

  /// Room for the sums of all the stage's points, with whole tiles along the vector axis.
  Source new_sums(const Stage& stage) {
    const Axis& columns = stage.axes[tile_.vector_axis];
    const std::int64_t width = round_up(columns.extent, tile_.width());
    Index row;
    std::int64_t rows = 1;
    for (const Axis& axis : stage.axes) {
      if (&axis == &columns) continue;
      row = row * axis.extent + axis.index();
      rows *= axis.extent;
    }
    return {emitter_.new_private(dtype_, rows * width), row * width + columns.index()};
  }

  /// Adds a block's products to `running`, or with none, completes the block.
  void multiply(Stage block, const Source* running) {
    const Source columns = source(block, tile_.vector_side);
    const Tiles strips = tile(block, blocking_.strip, emitter_.program());
    emitter_.loops(strips.axes, [&] {
      const Source rows = source(block, tile_.row_side());
      std::optional<Source> sums;
      if (running != nullptr) {
        sums = substituted(*running, strips.substitution);
      } else if (!finishes_in_registers(block, tile_)) {
        sums = new_sums(block);
      }
      StripEmitter(emitter_, block, tile_, blocking_.reduce_order, strips.axes)
          .emit(substituted(columns, strips.substitution), rows, sums ? &*sums : nullptr,
                running != nullptr);
      if (running == nullptr && sums) epilogue(block, *sums);
    });
  }

  void epilogue(Stage stage, const Source& sums) {
    stage.factors.clear();
    stage.reduce_axes.clear();
    const ExprRef sum = schedule::load(dtype_, sums.array, {sums.address});
    schedule::Rewriter read_sums([&](Expr expr) {
      return expr.kind == Expr::Kind::Result ? sum : schedule::make(std::move(expr));
    });
    stage.rewrite(read_sums);
    emit_loops(emitter_, std::move(stage));
  }

  Emitter& emitter_;
  const RegisterTile& tile_;
  DType dtype_;
  Blocking blocking_;
};

}  // namespace

std::string emit_product(Emitter& emitter, Stage stage, const RegisterTile& tile) {
  ProductEmitter product(emitter, stage, tile);
  product.emit(std::move(stage));
  return product.describe();
}

}  // namespace tg::lower

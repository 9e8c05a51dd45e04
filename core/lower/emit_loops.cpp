#include <algorithm>
#include <ranges>
#include <utility>

#include "lower/accumulator.hpp"
#include "lower/loops.hpp"
#include "lower/sweep.hpp"

namespace tg::lower {
namespace {

/// Reduce axes with at most this many instructions in all are written out.
constexpr std::int64_t unrolled_instructions = 64;

/// How far ahead a stream is fetched. Hardware stops at the end of each page, and looks up no
/// other.
constexpr std::int64_t prefetched_bytes = 8192;

/// Where one vector starts along its axis, and which of its lanes are on the axis.
struct Piece {
  Value start;
  std::int64_t offset = 0;
  Value active;
};
using Pieces = std::vector<Piece>;

/// Neighbouring values of an axis.
struct Run {
  int variable = 0;
  Value start;
  std::int64_t size = 1;
};

/// Turns a square of vectors about its diagonal, by swapping blocks of 1, 2, 4, ... lanes.
void transpose(ir::Builder& builder, std::vector<Value>& rows) {
  const auto size = static_cast<std::uint32_t>(rows.size());
  for (std::uint32_t block = 1; block < size; block *= 2) {
    std::vector<std::uint32_t> low(size);
    std::vector<std::uint32_t> high(size);
    for (std::uint32_t lane = 0; lane < size; ++lane) {
      low[lane] = (lane & block) != 0 ? size + lane - block : lane;
      high[lane] = low[lane] + block;
    }
    for (std::uint32_t row = 0; row < size; ++row) {
      if ((row & block) != 0) continue;
      const Value first = rows[row];
      rows[row] = builder.shuffle(first, rows[row + block], low);
      rows[row + block] = builder.shuffle(first, rows[row + block], high);
    }
  }
}

class LoopEmitter {
 public:
  LoopEmitter(Emitter& emitter, const Stage& stage, const LoopPlan& plan)
      : emitter_(emitter), builder_(emitter.builder()), stage_(stage), plan_(plan) {}

  void emit() {
    if (!plan_.transposed.empty()) {
      emitter_.loops(outer(stage_.axes, 2), [&] { transposed_map(); });
    } else if (plan_.is_reduced) {
      emitter_.loops(outer(stage_.axes, plan_.abreast.size()), [&] { for_results({}); });
    } else {
      emitter_.loops(outer(stage_.axes, 1), [&] {
        for_vectors(stage_.axes.back(), [&](const Pieces& pieces) { fold_each_lane(pieces); });
      });
    }
  }

 private:
  using Accumulators = std::vector<Accumulator>;

  static std::span<const Axis> outer(const Axes& axes, std::size_t without) {
    return std::span(axes).first(axes.size() - without);
  }

  Value first_lanes(Value count) { return emitter_.first_lanes(count, plan_.lanes); }

  Value remaining(Value count, Value start) {
    return start ? builder_.apply(TG_OP_SUB, count, start) : count;
  }

  /// Covers the axis with groups of whole vectors, and then with what is left.
  void for_vectors(const Axis& axis, const std::function<void(const Pieces&)>& body) {
    const std::int64_t lanes = plan_.lanes;
    const std::int64_t step = lanes * plan_.unroll;
    const Value count = emitter_.count(axis);
    const Value left = is_multiple_of(axis, step) ? emitter_.integer(0)
                       : axis.extent < step
                           ? count
                           : builder_.apply(TG_OP_REM, count, emitter_.integer(step));
    const Value whole =
        axis.extent < step ? emitter_.integer(0) : builder_.apply(TG_OP_SUB, count, left);
    emitter_.loop(whole, step, [&](Value start) {
      Pieces pieces;
      for (std::int64_t offset = 0; offset < step; offset += lanes)
        pieces.push_back({start, offset});
      body(pieces);
    });
    if (const auto known = builder_.known(left)) {
      Pieces pieces;
      for (std::int64_t offset = 0; offset < *known; offset += lanes) {
        const Value active =
            *known - offset < lanes ? first_lanes(emitter_.integer(*known - offset)) : Value{};
        pieces.push_back({whole, offset, active});
      }
      if (!pieces.empty()) body(pieces);
      return;
    }
    const Value start = builder_.begin_loop(whole, count, lanes);
    body(
        {{start, 0, is_multiple_of(axis, lanes) ? Value{} : first_lanes(remaining(count, start))}});
    builder_.end();
  }

  Point point_at(const Piece& piece) {
    emitter_.bind(plan_.variable, piece.start, piece.offset);
    return {emitter_, plan_.variable, plan_.lanes, piece.active};
  }

  std::vector<Accumulators> start_accumulators(std::size_t count) {
    std::vector<Accumulators> all(count);
    for (Accumulators& accumulators : all) {
      for (const schedule::Reduction& reduction : stage_.reductions) {
        accumulators.emplace_back(emitter_, reduction, plan_.lanes, !plan_.is_reduced);
      }
    }
    return all;
  }

  void prefetch_streams(const Piece& piece) {
    const std::int64_t line = std::max<std::int64_t>(emitter_.target().cache_line_bytes, 64);
    for (const Access& stream : plan_.streams) {
      const std::int64_t size = element_size(stream.dtype);
      if (piece.offset * size % line != 0) continue;
      builder_.prefetch(emitter_.memory(stream.array),
                        emitter_.index(stream.coordinates[0] + prefetched_bytes / size));
    }
  }

  void accumulate(std::vector<Accumulators>& all, const Pieces& pieces) {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      Point point = point_at(pieces[i]);
      prefetch_streams(pieces[i]);
      for (Accumulator& accumulator : all[i])
        accumulator.add(point, plan_.is_reduced ? pieces[i].active : Value{});
    }
  }

  /// Each lane has a result of its own.
  void fold_each_lane(const Pieces& pieces) {
    std::vector<Accumulators> all = start_accumulators(pieces.size());
    const std::span<const Axis> axes = stage_.reduce_axes;
    std::size_t looped = axes.size();
    const std::int64_t size = std::max<std::int64_t>(cost(stage_.body()), 1) * std::ssize(pieces);
    while (looped > 0 && axes[looped - 1].limits.empty() && volume(axes.subspan(looped - 1)) <= 9 &&
           volume(axes.subspan(looped - 1)) * size <= unrolled_instructions) {
      --looped;
    }
    emitter_.loops(axes.first(looped), [&] {
      emitter_.unrolled(axes.subspan(looped), [&] { accumulate(all, pieces); });
    });
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      std::vector<Value> results;
      for (const Accumulator& accumulator : all[i]) results.push_back(accumulator.result());
      point_at(pieces[i]).finish(stage_, results);
    }
  }

  /// Covers the axes that go abreast, beyond those that `runs` has, with whole runs and then
  /// singly.
  void for_results(std::vector<Run> runs) {
    if (runs.size() == plan_.abreast.size()) return fold_lanes(runs);
    const Axis& axis = *(stage_.axes.end() - std::ssize(plan_.abreast) + std::ssize(runs));
    const std::int64_t size = plan_.abreast[runs.size()];
    const Value count = emitter_.count(axis);
    const bool is_even = is_multiple_of(axis, size);
    const Value whole =
        is_even ? count
                : builder_.apply(TG_OP_SUB, count,
                                 builder_.apply(TG_OP_REM, count, emitter_.integer(size)));
    runs.emplace_back();
    emitter_.loop(whole, size, [&](Value start) {
      runs.back() = {axis.variable, start, size};
      for_results(runs);
    });
    if (is_even) return;
    runs.back() = {axis.variable, builder_.begin_loop(whole, count), 1};
    for_results(runs);
    builder_.end();
  }

  /// The lanes are parts of one result, for each point of the runs.
  void fold_lanes(const std::vector<Run>& runs) {
    std::int64_t points = 1;
    for (const Run& run : runs) points *= run.size;
    const auto enter = [&](std::int64_t point) {
      for (const Run& run : runs | std::views::reverse)
        emitter_.bind(run.variable, run.start, std::exchange(point, point / run.size) % run.size);
    };
    std::vector<std::vector<Accumulators>> all;
    while (std::ssize(all) < points) all.push_back(start_accumulators(plan_.unroll));
    emitter_.loops(outer(stage_.reduce_axes, 1), [&] {
      for_vectors(stage_.reduce_axes.back(), [&](const Pieces& pieces) {
        for (std::int64_t point = 0; point < points; ++point) {
          enter(point);
          accumulate(all[point], pieces);
        }
      });
    });
    for (std::int64_t point = 0; point < points; ++point) {
      std::vector<Value> results;
      for (Accumulator& total : all[point][0]) {
        for (const Accumulators& other : all[point] | std::views::drop(1))
          total.absorb(other[results.size()]);
        total.fold_lanes();
        results.push_back(total.result());
      }
      enter(point);
      Point(emitter_, plan_.variable, 1).finish(stage_, results);
    }
  }

  /// Covers the axis with single vectors, all masked if the last one must be.
  void for_masked_vectors(const Axis& axis, const std::function<void(const Piece&, Value)>& body) {
    const Value count = emitter_.count(axis);
    const Value lanes = emitter_.integer(plan_.lanes);
    emitter_.loop(count, plan_.lanes, [&](Value start) {
      if (is_multiple_of(axis, plan_.lanes)) return body({start}, lanes);
      const Value size = builder_.apply(TG_OP_MIN, remaining(count, start), lanes);
      body({start, 0, first_lanes(size)}, size);
    });
  }

  Value sum(Value a, Value b) { return a && b ? builder_.apply(TG_OP_ADD, a, b) : a ? a : b; }

  /// Reads a square with vectors along `across`, and stores it with vectors along the plan's axis.
  int stage_square(const ExprRef& load, int across, const Piece& row, const Piece& column,
                   Value columns) {
    const int lanes = plan_.lanes;
    emitter_.bind(across, row.start);
    std::vector<Value> vectors;
    const Value last = builder_.apply(TG_OP_SUB, columns, emitter_.integer(1));
    for (int lane = 0; lane < lanes; ++lane) {
      // A lane past the end repeats the last one.
      const Value place = builder_.apply(TG_OP_MIN, emitter_.integer(lane), last);
      emitter_.bind(plan_.variable, column.active ? sum(column.start, place) : column.start,
                    column.active ? 0 : lane);
      vectors.push_back(Point(emitter_, across, lanes, row.active).value(load));
    }
    transpose(builder_, vectors);
    const int square = emitter_.new_private(load->dtype, std::int64_t{lanes} * lanes);
    for (int i = 0; i < lanes; ++i) {
      builder_.store(emitter_.memory(square), emitter_.integer(std::int64_t{i} * lanes),
                     vectors[i]);
    }
    return square;
  }

  void transposed_map() {
    const Axis& across = stage_.axes[stage_.axes.size() - 2];
    for_masked_vectors(across, [&](const Piece& row, Value rows) {
      for_masked_vectors(stage_.axes.back(), [&](const Piece& column, Value columns) {
        std::vector<int> squares;
        squares.reserve(plan_.transposed.size());
        for (const ExprRef& load : plan_.transposed) {
          squares.push_back(stage_square(load, across.variable, row, column, columns));
        }
        emitter_.loop(rows, 1, [&](Value place) {
          emitter_.bind(across.variable, sum(row.start, place));
          const Value start = place
                                  ? builder_.apply(TG_OP_MUL, place, emitter_.integer(plan_.lanes))
                                  : emitter_.integer(0);
          Point point = point_at(column);
          for (std::size_t i = 0; i < squares.size(); ++i) {
            point.assume(plan_.transposed[i],
                         builder_.load(emitter_.memory(squares[i]), start, plan_.lanes));
          }
          point.finish(stage_, {});
        });
      });
    });
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  const Stage& stage_;
  const LoopPlan& plan_;
};

}  // namespace

std::string emit_loops(Emitter& emitter, Stage stage) {
  const LoopPlan plan = plan_loops(stage, emitter.program(), emitter.target());
  if (plan.strides_through_pages && can_sweep(stage)) return emit_sweeps(emitter, std::move(stage));
  LoopEmitter(emitter, stage, plan).emit();
  return plan.describe(stage);
}

}  // namespace tg::lower

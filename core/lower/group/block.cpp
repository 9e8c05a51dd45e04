#include "lower/group/block.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "lower/accumulator.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

constexpr std::int64_t unrolled_terms = 16;
constexpr std::int64_t unrolled_fragments = 4;
/// Threads that a core needs to hide its latencies.
constexpr double threads_to_fill_a_core = 256;
/// How much faster a matrix unit multiplies than its threads would.
constexpr double fragment_speed = 8;

}  // namespace

std::vector<Multiplier> Multiplier::all_for(std::span<const ExprRef> factors,
                                            const tg_target& target) {
  const DType sum = factors.front()->dtype;
  std::vector<Multiplier> all;
  for (int i = 0; i < static_cast<int>(target.fragment_count) && target.subgroup_size > 0; ++i) {
    const tg_fragment& shape = target.fragments[i];
    const auto input = static_cast<DType>(shape.input_dtype);
    // Only a widening is undone. A factor is never narrowed to suit a matrix unit.
    const auto holds_input = [&](const ExprRef& factor) {
      return input == sum || (factor->applies(TG_OP_CAST) && factor->args[0]->dtype == input);
    };
    if (static_cast<DType>(shape.accumulator_dtype) == sum &&
        sdk::has_dtype(target, shape.input_dtype) && std::ranges::all_of(factors, holds_input)) {
      all.push_back(
          {input, sum, i, static_cast<int>(target.subgroup_size), shape.m, shape.n, shape.k});
    }
  }
  all.push_back({sum, sum});
  return all;
}

int BlockTile::lanes_of(const Side& side, const tg_target& target) const {
  return unit.has_fragments() ? 1 : std::gcd(side.each, schedule::lanes_for(unit.sum, target));
}

Panel BlockTile::piece(const tg_target& target) const {
  return Panel::shaped(rows() / down.each * lanes_of(down, target),
                       columns() / across.each * lanes_of(across, target), true, unit.sum);
}

double BlockTile::time_per_term(const tg_target& target) const {
  const auto sums = static_cast<double>(sums_per_thread());
  if (unit.has_fragments()) {
    const std::int64_t elements = down.each * unit.rows + across.each * unit.columns;
    return sums / fragment_speed +
           static_cast<double>(elements * element_size(unit.input)) / unit.threads;
  }
  const int loads = down.each / lanes_of(down, target) + across.each / lanes_of(across, target);
  return sums + 2 * loads;
}

std::string BlockTile::describe() const {
  if (!unit.has_fragments())
    return fmt::format("{}x{} sums in each thread", down.each, across.each);
  return fmt::format("{}x{} fragments of {}x{}x{} in each subgroup", down.each, across.each,
                     unit.rows, unit.columns, unit.depth);
}

std::int64_t thread_registers(const tg_target& target) {
  return target.vector_registers != 0 ? target.vector_registers : 32;
}

double time_of_groups(std::int64_t groups, int threads, const tg_target& target) {
  const auto rounds = static_cast<double>(ceil_div(groups, schedule::cores_of(target)));
  return std::max(rounds * std::max<double>(threads, target.subgroup_size), threads_to_fill_a_core);
}

BlockSums::BlockSums(const Group& group, const BlockTile& tile)
    : group_(group),
      emitter_(group.emitter()),
      builder_(emitter_.builder()),
      tile_(tile),
      row_lanes_(tile.lanes_of(tile.down, emitter_.target())),
      column_lanes_(tile.lanes_of(tile.across, emitter_.target())),
      sums_across_(tile.across.each / column_lanes_) {
  Value zero = builder_.splat(builder_.integer(tile.unit.sum, 0), column_lanes_);
  if (tile.unit.has_fragments()) zero = on_fragments(TG_OP_FRAGMENT_FILL, tile.unit.sum, {zero});
  for (int i = 0; i < tile.down.each * sums_across_; ++i) sums_.push_back(builder_.variable(zero));
}

Index BlockSums::row_of(const Index& number) const {
  const Index worker = group_.thread() / tile_.unit.threads / tile_.across.workers;
  return (number * tile_.down.workers + worker) * row_lanes_ * tile_.unit.rows;
}

Index BlockSums::column_of(const Index& number) const {
  const Index worker = group_.thread() / tile_.unit.threads % tile_.across.workers;
  return (number * tile_.across.workers + worker) * column_lanes_ * tile_.unit.columns;
}

Value BlockSums::on_fragments(int opcode, DType dtype, std::array<Value, 4> operands) const {
  return builder_.append({.op = static_cast<std::uint16_t>(opcode),
                          .dtype = static_cast<std::uint8_t>(dtype),
                          .lanes = 1,
                          .args = {operands[0].id, operands[1].id, operands[2].id, operands[3].id},
                          .imm = static_cast<std::uint64_t>(tile_.unit.fragment)});
}

void BlockSums::add(const Panel& left, const Panel& right) {
  const bool has_fragments = tile_.unit.has_fragments();
  const std::int64_t steps = left.terms / tile_.unit.depth;
  const std::int64_t unrolled =
      std::gcd(steps, has_fragments ? unrolled_fragments : unrolled_terms);
  const Axis round = emitter_.program().new_axis(steps / unrolled);
  emitter_.loops({&round, 1}, [&] {
    for (std::int64_t step = 0; step < unrolled; ++step) {
      const Index term = (round.index() * unrolled + step) * tile_.unit.depth;
      has_fragments ? add_fragments(left, right, term) : add_numbers(left, right, term);
    }
  });
}

void BlockSums::add_numbers(const Panel& left, const Panel& right, const Index& term) {
  const auto read = [&](const Panel& panel, const Index& place, int lanes) {
    return builder_.load(emitter_.memory(panel.array), emitter_.index(panel.address(place, term)),
                         lanes);
  };
  std::vector<Value> columns;
  for (int i = 0; i < sums_across_; ++i)
    columns.push_back(read(right, column_of(i), column_lanes_));
  auto sum = sums_.begin();
  for (int i = 0; i < tile_.down.each / row_lanes_; ++i) {
    const Value rows = read(left, row_of(i), row_lanes_);
    for (int lane = 0; lane < row_lanes_; ++lane) {
      for (const Value& column : columns) {
        builder_.set(
            *sum, multiply_add(emitter_, builder_.extract(rows, lane), column, builder_.get(*sum)));
        ++sum;
      }
    }
  }
}

void BlockSums::add_fragments(const Panel& left, const Panel& right, const Index& term) {
  const Multiplier& unit = tile_.unit;
  const auto read = [&](int opcode, const Panel& panel, const Index& place) {
    return on_fragments(opcode, unit.input,
                        {emitter_.memory(panel.array), emitter_.index(panel.address(place, term)),
                         emitter_.integer(panel.pitch)});
  };
  std::vector<Value> columns;
  for (int i = 0; i < sums_across_; ++i)
    columns.push_back(read(TG_OP_FRAGMENT_RIGHT, right, column_of(i)));
  auto sum = sums_.begin();
  for (int i = 0; i < tile_.down.each; ++i) {
    const Value row = read(TG_OP_FRAGMENT_LEFT, left, row_of(i));
    for (const Value& column : columns) {
      builder_.set(*sum,
                   on_fragments(TG_OP_FRAGMENT_MMA, unit.sum, {row, column, builder_.get(*sum)}));
      ++sum;
    }
  }
}

void BlockSums::store_piece(int row, int column, const Panel& panel, int to_row,
                            int to_column) const {
  const Index term = column_of(to_column);
  for (int lane = 0; lane < row_lanes_; ++lane) {
    const Value sum = builder_.get(sums_[(row * row_lanes_ + lane) * sums_across_ + column]);
    const Index place = row_of(to_row) + lane;
    if (tile_.unit.has_fragments()) {
      on_fragments(TG_OP_FRAGMENT_STORE, static_cast<DType>(TG_VOID),
                   {emitter_.memory(panel.array), emitter_.index(panel.address(place, term)), sum,
                    emitter_.integer(panel.pitch)});
    } else {
      panel.write(emitter_, place, term, sum, true);
    }
  }
}

void BlockSums::store(const Panel& panel) const {
  for (int row = 0; row < tile_.down.each / row_lanes_; ++row) {
    for (int column = 0; column < sums_across_; ++column)
      store_piece(row, column, panel, row, column);
  }
}

void BlockSums::finish(const Stage& stage, int array) const {
  Panel piece = tile_.piece(emitter_.target());
  piece.array = array;
  Stage epilogue{.axes = {stage.axes.end() - 2, stage.axes.end()}, .stores = stage.stores};
  Axis& rows = epilogue.axes[0];
  Axis& columns = epilogue.axes[1];
  int& variables = emitter_.program().variable_count;
  Substitution substitution;
  const Axes pieces{cut(rows, piece.places, variables++, substitution),
                    cut(columns, piece.terms, variables++, substitution)};
  epilogue.substitute(substitution);
  schedule::Rewriter read_piece = schedule::replacing_results(
      {schedule::load(tile_.unit.sum, array, {piece.address(rows.index(), columns.index())})});
  epilogue.rewrite(read_piece);
  // It is a loop, so that the epilogue is written once; but registers cannot be indexed.
  const Index number = pieces[0].index() * sums_across_ + pieces[1].index();
  emitter_.loops(pieces, [&] {
    builder_.barrier();
    for (int i = 0; i <= number.max(); ++i) {
      emitter_.when(schedule::within(number - i, 1),
                    [&] { store_piece(i / sums_across_, i % sums_across_, piece, 0, 0); });
    }
    builder_.barrier();
    emit_group_loops(group_, epilogue, {});
  });
}

}  // namespace tg::lower

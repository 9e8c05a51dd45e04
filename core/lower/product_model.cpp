// The cost model of a tiled contraction, in cycles of a core that issues two multiply-adds and two
// loads in each.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "lower/product.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

constexpr std::int64_t fewest_terms_to_tile = 512;
constexpr int most_vectors = 6;
constexpr int most_rows = 14;
constexpr std::int64_t shortest_inner_loop = 5;
constexpr double multiply_add_latency = 4;
constexpr double second_cache_bytes_per_cycle = 32;
constexpr double memory_bytes_per_cycle = 6;
constexpr double line_bytes = 64;
constexpr double loop_start_cycles = 8;
constexpr double task_cycles = 1000;
/// Of waking other threads, and of one more kernel.
constexpr double handover_cycles = 6000;
/// Rows whose distance is a multiple of this compete for one set of the first cache.
constexpr double cache_way_bytes = 4096;

enum class Role : std::uint8_t { Batch, Row, Column, Reduce };

double real(std::int64_t value) { return static_cast<double>(value); }

/// What the model knows of a factor.
struct FactorShape {
  /// For each of its dimensions, how far each axis moves it.
  std::vector<Sizes> steps;
  /// For each axis, how far it moves the factor's first load, in elements.
  std::vector<double> strides;
  /// Whether it is just a load at a linear address.
  bool is_plain = false;
  double instructions = 0;

  bool uses(int axis) const {
    return std::ranges::any_of(steps, [&](const Sizes& row) { return row[axis] != 0; });
  }

  /// The elements that a block of these sizes reads.
  double footprint(const Sizes& sizes) const {
    double total = 1;
    for (const Sizes& row : steps) {
      double span = 1;
      double points = 1;
      for (std::size_t axis = 0; axis < row.size(); ++axis) {
        span += real(std::abs(row[axis]) * (sizes[axis] - 1));
        points *= row[axis] != 0 ? real(sizes[axis]) : 1;
      }
      total *= std::min(span, points);
    }
    return total;
  }
};

FactorShape describe(const Factor& factor, const Axes& axes) {
  FactorShape operand{.instructions = real(schedule::cost({factor.value}))};
  for (const Factor::Dim& dim : factor.dims) {
    Sizes& row = operand.steps.emplace_back();
    for (const Axis& axis : axes) row.push_back(dim.coordinate.factor_of(axis.variable));
  }
  const std::vector<ExprRef> parts = schedule::parts({factor.value});
  const auto load = std::ranges::find(parts, Expr::Kind::Load, &Expr::kind);
  const Index address =
      load != parts.end() ? (*load)->indices[0].substituted(factor.coordinates()) : 0;
  operand.is_plain = factor.value->kind == Expr::Kind::Load && factor.value->args.empty();
  for (const Axis& axis : axes) {
    operand.strides.push_back(address.step(axis.variable));
    operand.is_plain = operand.is_plain && address.is_linear_in(axis.variable);
  }
  return operand;
}

class Model {
 public:
  Model(const Stage& stage, const tg_target& target)
      : stage_(stage),
        target_(target),
        axes_(stage.all_axes()),
        operands_{describe(stage.factors[0], axes_), describe(stage.factors[1], axes_)},
        element_(real(element_size(stage.factors[0].value->dtype))),
        first_cache_(real(target.cache_bytes[0] != 0
                              ? static_cast<std::int64_t>(target.cache_bytes[0])
                              : 32 << 10)),
        second_cache_(
            std::max(real(static_cast<std::int64_t>(target.cache_bytes[1])), 4 * first_cache_)) {
    if (target.max_private_bytes != 0) {
      second_cache_ =
          std::min(second_cache_, real(static_cast<std::int64_t>(target.max_private_bytes / 4)));
    }
  }

  std::optional<RegisterTile> best_tile(std::array<bool, 2> packable, int rank) {
    if (suits_dot_products(packable)) return std::nullopt;
    std::multimap<double, RegisterTile> by_cycles;
    for (const int side : {1, 0}) {
      tile_.vector_side = side;
      for (const int column : axes_of(Role::Column)) {
        for (const int row : axes_of(Role::Row)) {
          for (RegisterTile tile : tiles_on(side, column, row)) {
            tile.is_packed = packable[side];
            use(tile);
            by_cycles.emplace(block(extents(axes_)).cycles * awkwardness(), tile);
          }
        }
      }
    }
    if (by_cycles.empty()) return std::nullopt;
    return std::next(by_cycles.begin(), std::min<std::int64_t>(rank, std::ssize(by_cycles) - 1))
        ->second;
  }

  void use(const RegisterTile& tile) {
    tile_ = tile;
    order_ = axes_of(Role::Reduce);
    const FactorShape& rows = operands_[tile.row_side()];
    std::ranges::stable_sort(order_, std::greater(), [&](int axis) { return rows.strides[axis]; });
    blocking_order_ = order_;
    if (axes_[order_.back()].extent < shortest_inner_loop) {
      const auto longest =
          std::ranges::max_element(order_, {}, [&](int axis) { return axes_[axis].extent; });
      if (axes_[*longest].extent > axes_[order_.back()].extent)
        std::rotate(longest, longest + 1, order_.end());
    }
    avoids_padding_ = true;
    clipped_share_ = 1;
    for (const Factor::Dim& dim : stage_.factors[tile.row_side()].dims) {
      if (!dim.bound) continue;
      if (find_clip(dim, stage_, axes_[tile.row_axis]).possible) {
        clipped_share_ *= share_inside(dim);
      } else {
        avoids_padding_ = false;
      }
    }
  }

  /// For a task of these sizes.
  Blocking block(const Sizes& task) const {
    const FactorShape& columns = operands_[tile_.vector_side];
    const FactorShape& rows = operands_[tile_.row_side()];
    const auto holds = [&](double elements, double share) {
      return elements * element_ <= second_cache_ * share;
    };
    const std::vector<int> row_axes = axes_of(Role::Row);
    Blocking blocking{.block = granules(task), .reduce_order = order_};
    Sizes& sizes = blocking.block;

    grow(sizes, task, blocking_order_, [&](const Sizes& trial) {
      return holds(columns.footprint(trial), 0.25) && holds(rows.footprint(trial), 0.25);
    });
    std::vector<int> column_axes = axes_of(Role::Column);
    std::ranges::stable_partition(column_axes, [&](int axis) { return axis != tile_.vector_axis; });
    grow(sizes, task, column_axes, [&](const Sizes& trial) {
      return holds(columns.footprint(trial), 0.42) && holds(results(trial), 0.125);
    });
    blocking.staged[tile_.vector_side] = !tile_.is_packed && !reads_columns_in_place(task, sizes);
    blocking.staged[tile_.row_side()] = !reads_rows_in_place(sizes);

    blocking.strip = sizes;
    const bool is_whole_sum =
        std::ranges::all_of(order_, [&](int axis) { return sizes[axis] == task[axis]; });
    grow(sizes, task, row_axes,
         [&](const Sizes& trial) { return is_whole_sum || holds(results(trial), 0.4); });
    grow(blocking.strip, sizes, row_axes,
         [&](const Sizes& trial) { return holds(rows.footprint(trial) + results(trial), 0.2); });
    blocking.cycles = multiplying(task, blocking) + moving(task, blocking);
    return blocking;
  }

  Sharing best_sharing() const {
    const std::int64_t cores = schedule::cores_of(target_);
    const Sizes whole = extents(axes_);
    Sharing best{whole, block(whole).cycles};
    if (cores == 1) return best;
    Sizes counts{1};
    for (std::int64_t count = 2; count <= 16 * cores; count *= 2)
      counts.insert(counts.end(), {count, count * 3 / 2});
    if (!std::has_single_bit(static_cast<std::uint64_t>(cores)))
      counts.insert(counts.end(), {cores, 2 * cores, 4 * cores});

    Sizes batch = whole;
    for (const int axis : axes_of(Role::Batch)) batch[axis] = 1;
    for (const std::int64_t depths : counts) {
      for (const std::int64_t columns : counts) {
        for (const std::int64_t rows : counts) {
          if (depths * columns * rows > 16 * cores) continue;
          Sizes task = batch;
          share(task, blocking_order_, depths);
          share(task, axes_of(Role::Column), columns);
          share(task, axes_of(Role::Row), rows);
          const double cycles = shared_cycles(task, cores);
          if (cycles < best.cycles) best = {task, cycles};
        }
      }
    }
    return best;
  }

 private:
  /// What the cycles leave out, as searches have shown: a partial panel is masked wherever it is
  /// copied and makes tasks uneven, and results that have to be turned take a pass of their own.
  double awkwardness() const {
    const bool is_ragged = axes_[tile_.vector_axis].extent % tile_.width() != 0;
    return (is_ragged ? 1.04 : 1) * (stores_vectors() ? 1 : 1.04);
  }

  bool stores_vectors() const {
    return std::ranges::all_of(stage_.stores, [&](const schedule::Store& store) {
      return store.coordinates[0].step(axes_[tile_.vector_axis].variable) == 1;
    });
  }

  /// With few rows, turning the other factor into panels would take longer than the product. If
  /// both lie along a long reduce axis, vectors can run along that instead.
  bool suits_dot_products(std::array<bool, 2> packable) const {
    const int last = static_cast<int>(axes_.size()) - 1;
    const double fewer =
        std::min(count_parts(extents(axes_), Sizes(axes_.size(), 1), axes_of(Role::Row)),
                 count_parts(extents(axes_), Sizes(axes_.size(), 1), axes_of(Role::Column)));
    return !packable[0] && !packable[1] && stage_.reduce_axes.size() == 1 &&
           axes_[last].limits.empty() &&
           std::ranges::all_of(operands_,
                               [&](const FactorShape& factor) {
                                 return factor.strides[last] == 1 && factor.instructions <= 2;
                               }) &&
           fewer <= 12 && real(axes_[last].extent) >= 16 * fewer;
  }

  std::vector<int> axes_of(Role wanted) const {
    std::vector<int> found;
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      const bool column = operands_[tile_.vector_side].uses(axis);
      const Role role = axis >= std::ssize(stage_.axes)                    ? Role::Reduce
                        : column == operands_[tile_.row_side()].uses(axis) ? Role::Batch
                        : column                                           ? Role::Column
                                                                           : Role::Row;
      if (role == wanted) found.push_back(axis);
    }
    return found;
  }

  /// For each number of vectors, the most rows that fit, and the fewest that need no more tiles.
  std::vector<RegisterTile> tiles_on(int side, int column, int row) const {
    const int lanes = schedule::lanes_for(stage_.factors[0].value->dtype, target_);
    const int registers = static_cast<int>(std::max<std::uint32_t>(target_.vector_registers, 8));
    const int spare = (target_.flags & TG_TARGET_FMA) != 0 ? 1 : 2;
    const std::int64_t height = axes_[row].extent;
    std::vector<RegisterTile> tiles;
    for (int vectors = 1;
         vectors <= std::min<std::int64_t>(most_vectors, ceil_div(axes_[column].extent, lanes));
         ++vectors) {
      const int most = std::min((registers - spare - vectors) / vectors, most_rows);
      if (most < 1) break;
      std::vector<int> heights{static_cast<int>(ceil_div(height, ceil_div(height, most)))};
      for (int rows = most; rows > most / 2; --rows) {
        if (rows != heights[0] && rows < height && (height % rows == 0 || rows == 8))
          heights.push_back(rows);
      }
      for (const int rows : heights) tiles.push_back({side, column, row, lanes, vectors, rows});
    }
    return tiles;
  }

  /// The share of a window's places that lie outside the padding, roughly.
  double share_inside(const Factor::Dim& dim) const {
    double places = 1;
    double travel = 1;
    for (const Axis& axis : stage_.axes) {
      const std::int64_t step = std::abs(dim.coordinate.factor_of(axis.variable));
      if (step != 0) travel = std::max(travel, real(step * axis.extent));
    }
    for (const Axis& axis : stage_.reduce_axes) {
      if (dim.coordinate.uses(axis.variable)) places = real(axis.extent);
    }
    const double outside = real(std::max<std::int64_t>(-dim.coordinate.min(), 0) +
                                std::max<std::int64_t>(dim.coordinate.max() + 1 - dim.size, 0));
    return std::clamp(1 - outside * (outside / 2 + 1) / 2 / (places * travel), 0.5, 1.0);
  }

  Sizes granules(const Sizes& task) const {
    Sizes sizes(task.size(), 1);
    sizes[tile_.row_axis] = std::min<std::int64_t>(tile_.rows, task[tile_.row_axis]);
    sizes[tile_.vector_axis] = std::min(tile_.width(), task[tile_.vector_axis]);
    return sizes;
  }

  /// Cuts the axes, from the outermost, into about `count` parts.
  void share(Sizes& task, const std::vector<int>& axes, std::int64_t count) const {
    const Sizes least = granules(task);
    for (const int axis : axes) {
      const std::int64_t units = ceil_div(task[axis], least[axis]);
      task[axis] = std::min(task[axis], ceil_div(units, count) * least[axis]);
      count = ceil_div(count, units);
    }
  }

  double results(const Sizes& sizes) const {
    return real(product(std::span(sizes).first(stage_.axes.size())));
  }

  static double count_parts(const Sizes& whole, const Sizes& part, const std::vector<int>& axes) {
    double count = 1;
    for (const int axis : axes) count *= real(ceil_div(whole[axis], part[axis]));
    return count;
  }

  double shared_cycles(const Sizes& task, std::int64_t cores) const {
    const Sizes whole = extents(axes_);
    std::vector<int> all(axes_.size());
    std::iota(all.begin(), all.end(), 0);
    const double tasks = count_parts(whole, task, all);
    const double partials = count_parts(whole, task, order_);
    // Cores differ in speed from moment to moment, so one waits for a part of a task at the end.
    const double rounds = std::ceil(tasks / real(cores)) + 0.3;
    const double finishing = partials > 1
                                 ? handover_cycles + 5 * partials * results(whole) * element_ /
                                                         memory_bytes_per_cycle / real(cores)
                                 : 0;
    return rounds * (block(task).cycles + task_cycles) + handover_cycles + finishing;
  }

  bool reads_columns_in_place(const Sizes& task, const Sizes& block) const {
    const FactorShape& columns = operands_[tile_.vector_side];
    const Factor& factor = stage_.factors[tile_.vector_side];
    const Axis& axis = axes_[tile_.vector_axis];
    if (!columns.is_plain || axis.extent % tile_.width() != 0 || !axis.limits.empty() ||
        std::ranges::any_of(factor.dims,
                            [](const Factor::Dim& dim) { return dim.bound.has_value(); }) ||
        factor.value->indices[0].substituted(factor.coordinates()).factor_of(axis.variable) != 1) {
      return false;
    }
    const bool is_packed = columns.strides[order_.back()] <= real(tile_.width());
    const bool is_read_once = count_parts(task, granules(task), axes_of(Role::Row)) <= 1;
    return is_packed || is_read_once || columns.footprint(block) * element_ <= first_cache_ / 8;
  }

  bool reads_rows_in_place(const Sizes& block) const {
    const FactorShape& rows = operands_[tile_.row_side()];
    const double step = rows.strides[order_.back()] * element_;
    // Lines that are far apart must stay in the first cache until their neighbours are read.
    const bool stay_near = real(block[order_.back()]) * line_bytes <= first_cache_ / 8 &&
                           std::fmod(step, cache_way_bytes / 4) != 0;
    return rows.is_plain && avoids_padding_ && (step <= 4 * line_bytes || stay_near);
  }

  /// The bytes of new cache lines that one step reads of the broadcast factor.
  double row_traffic(std::int64_t rows) const {
    const FactorShape& operand = operands_[tile_.row_side()];
    const auto lines_apart = [&](int axis) {
      return std::min(operand.strides[axis] * element_ / line_bytes, 1.0);
    };
    return line_bytes * lines_apart(order_.back()) *
           (1 + real(rows - 1) * lines_apart(tile_.row_axis));
  }

  /// Of one step along the reduce axes, for a tile of this many rows.
  double step_cycles(std::int64_t rows, bool columns_stay_near) const {
    const double sums = real(rows * tile_.vectors);
    const double loads = real(rows + tile_.vectors);
    const double bytes =
        row_traffic(rows) + (columns_stay_near ? 0 : real(tile_.width()) * element_);
    const double bound = std::max({sums / 2, loads / 2, multiply_add_latency,
                                   bytes / second_cache_bytes_per_cycle, (sums + loads + 3) / 4});
    // Loads never overlap the arithmetic wholly, least of all beside another hardware thread.
    return bound + 0.25 * loads + 0.4;
  }

  double multiplying(const Sizes& task, const Blocking& blocking) const {
    double depth = 1;
    for (const int axis : order_) depth *= real(task[axis]);
    const double blocks = count_parts(task, blocking.block, order_);
    const bool near = depth / blocks * real(tile_.width()) * element_ <= first_cache_ * 0.6;
    const auto tile_cycles = [&](std::int64_t rows) {
      if (rows == 0) return 0.0;
      const double restarts = depth / real(blocking.block[order_.back()]);
      return clipped_share_ * (depth * step_cycles(rows, near) + restarts * loop_start_cycles) +
             blocks * (20 + real(rows * tile_.vectors) * (blocks > 1 ? 2 : 1));
    };
    const std::int64_t height = task[tile_.row_axis];
    const std::int64_t width = task[tile_.vector_axis];
    double cycles =
        real(height / tile_.rows) * tile_cycles(tile_.rows) + tile_cycles(height % tile_.rows);
    const double row_bytes = operands_[tile_.row_side()].strides[tile_.row_axis] * element_;
    if (!blocking.staged[tile_.row_side()] && tile_.rows > 8 &&
        std::fmod(row_bytes, cache_way_bytes) == 0)
      cycles *= 1.3;
    return cycles * real(ceil_div(width, tile_.width())) * results(task) / real(height * width);
  }

  /// Cycles for each element that is written along an axis, from a source with these strides.
  double copy_cycles(const FactorShape& operand, int along, const Sizes& sizes) const {
    const double lanes = tile_.lanes;
    const double plain = operand.instructions / 2 / lanes + element_ / memory_bytes_per_cycle / 2;
    if (operand.strides[along] <= 1) return plain;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (operand.strides[axis] == 1 && real(sizes[axis]) * 2 >= lanes) return plain + 6 / lanes;
    }
    return plain + 1;
  }

  double moving(const Sizes& task, const Blocking& blocking) const {
    const FactorShape& columns = operands_[tile_.vector_side];
    const FactorShape& rows = operands_[tile_.row_side()];
    std::vector<int> all(axes_.size());
    std::iota(all.begin(), all.end(), 0);
    const double reading = element_ / memory_bytes_per_cycle / 4;
    const double column_rate = blocking.staged[tile_.vector_side]
                                   ? copy_cycles(columns, tile_.vector_axis, blocking.block)
                                   : reading;
    const double row_rate = blocking.staged[tile_.row_side()]
                                ? reading * 2 + (rows.instructions + 2) / 2 / tile_.lanes
                                : reading;
    const double stores_rate = stores_vectors() ? 1.0 / tile_.lanes : 8.0 / tile_.lanes + 0.2;
    return count_parts(task, blocking.block, all) * columns.footprint(blocking.block) *
               column_rate +
           count_parts(task, blocking.strip, all) * rows.footprint(blocking.strip) * row_rate +
           results(task) * stores_rate;
  }

  const Stage& stage_;
  const tg_target& target_;
  Axes axes_;
  std::array<FactorShape, 2> operands_;
  double element_;
  double first_cache_;
  double second_cache_;

  // Of the tile in use.
  RegisterTile tile_;
  std::vector<int> order_;
  /// The reduce axes in the order of memory, which blocks follow even where loops do not.
  std::vector<int> blocking_order_;
  bool avoids_padding_ = true;
  double clipped_share_ = 1;
};

}  // namespace

Clip find_clip(const Factor::Dim& dim, const Stage& stage, const Axis& row_axis) {
  Clip clip{.possible = !dim.coordinate.uses(row_axis.variable)};
  for (const Axis& axis : stage.reduce_axes) {
    const std::int64_t step = dim.coordinate.factor_of(axis.variable);
    if (step == 0) continue;
    clip.possible = clip.possible && clip.axis == nullptr;
    clip.axis = &axis;
  }
  return clip;
}

std::optional<RegisterTile> choose_register_tile(const Stage& stage, const tg_target& target,
                                                 std::array<bool, 2> packable, int rank) {
  if (!stage.is_contraction() || stage.reduce_axes.empty() ||
      real(volume(stage.axes)) * real(volume(stage.reduce_axes)) < fewest_terms_to_tile) {
    return std::nullopt;
  }
  return Model(stage, target).best_tile(packable, rank);
}

Blocking choose_blocking(const Stage& stage, const RegisterTile& tile, const tg_target& target) {
  Model model(stage, target);
  model.use(tile);
  return model.block(extents(stage.all_axes()));
}

Sharing choose_sharing(const Stage& stage, const RegisterTile& tile, const tg_target& target) {
  Model model(stage, target);
  model.use(tile);
  return model.best_sharing();
}

}  // namespace tg::lower

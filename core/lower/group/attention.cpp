#include "lower/group/attention.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lower/group/vectors.hpp"
#include "lower/ir/expression.hpp"
#include "schedule/schedule.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::lower {
namespace {

constexpr std::int64_t largest_attention_block = 64;
constexpr std::int64_t largest_row_team = 16;
/// Rows longer than this are split among groups, unless there are enough of them for the cores.
constexpr std::int64_t longest_lone_row = 4096;
/// Beyond this, a group leaves half of the shared memory to a second one on its core.
constexpr std::int64_t modest_shared_bytes = 48 << 10;

struct AttentionShape {
  std::int64_t batch = 1;
  std::int64_t queries = 1;
  std::int64_t keys = 1;
  std::int64_t depth = 1;
  std::int64_t features = 1;
};

/// The keys and the values take turns in one array, and so do the scores and the weighted sums.
struct AttentionPanels {
  explicit AttentionPanels(const AttentionTile& tile)
      : queries(tile.scores.left(tile.depth)),
        keys(tile.scores.right(tile.depth)),
        scores(Panel::shaped(queries.places, keys.places, true, tile.scores.unit.sum)),
        weights(tile.mix.left(keys.places)),
        values(tile.mix.right(keys.places)),
        sums(Panel::shaped(queries.places, values.places, true, tile.mix.unit.sum)) {}

  std::int64_t staged_elements() const { return std::max(keys.elements(), values.elements()); }
  std::int64_t summed_elements() const { return std::max(scores.elements(), sums.elements()); }

  Panel queries, keys, scores, weights, values, sums;
};

/// The quickest tile of exactly these rows and threads, and at least these columns.
std::optional<BlockTile> covering_tile(const Multiplier& unit, int threads, std::int64_t rows,
                                       std::int64_t columns, const tg_target& target) {
  std::optional<BlockTile> best;
  const int workers = threads / unit.threads;
  for (int across = workers; across >= 1; across /= 2) {
    const int down = workers / across;
    if (rows % (down * unit.rows) != 0) continue;
    const BlockTile tile{unit,
                         {down, static_cast<int>(rows / (down * unit.rows))},
                         {across, static_cast<int>(ceil_div(columns, across * unit.columns))}};
    if (!best || tile.time_per_term(target) < best->time_per_term(target)) best = tile;
  }
  return best;
}

/// In arbitrary units; infinite if it does not fit.
double time_of_attention(const AttentionTile& tile, const AttentionShape& shape,
                         const tg_target& target) {
  const AttentionPanels panels(tile);
  const Multiplier& unit = tile.scores.unit;
  const int threads = tile.scores.threads();
  const std::int64_t rows = tile.scores.rows();
  const std::int64_t keys = tile.scores.columns();
  const std::int64_t bytes =
      (panels.queries.elements() + panels.staged_elements() + panels.weights.elements()) *
          element_size(unit.input) +
      (panels.summed_elements() + threads + 2 * rows) * element_size(unit.sum);
  const auto shared = static_cast<std::int64_t>(target.shared_bytes);
  const std::int64_t held = (rows * tile.features / threads +
                             std::max(tile.scores.sums_per_thread(), tile.mix.sums_per_thread())) *
                                element_size(unit.sum) +
                            panels.staged_elements() * element_size(unit.input) / threads;
  const std::int64_t blocks = ceil_div(shape.keys, keys);
  const auto iterations =
      static_cast<std::uint64_t>(blocks * (tile.depth + keys + 4) + 2 * rows * (tile.features + 2));
  if (bytes > std::max(shared / 2, std::min(shared, modest_shared_bytes)) ||
      held > 3 * thread_registers(target) ||
      (target.max_loop_iterations != 0 && iterations > target.max_loop_iterations)) {
    return INFINITY;
  }
  // Staging, the softmax and the rescaling, then the barriers.
  const std::int64_t beside_products =
      2 * element_size(unit.input) * keys * (tile.depth + tile.features) + 30 * rows * keys +
      6 * rows * tile.features + 150 * std::int64_t{threads};
  const double per_block = tile.scores.time_per_term(target) * static_cast<double>(tile.depth) +
                           tile.mix.time_per_term(target) * static_cast<double>(keys) +
                           static_cast<double>(beside_products) / threads;
  return time_of_groups(shape.batch * ceil_div(shape.queries, rows), threads, target) * per_block *
         static_cast<double>(blocks);
}

std::optional<AttentionTile> best_attention_tile(const Multiplier& unit,
                                                 const AttentionShape& shape,
                                                 const tg_target& target) {
  std::optional<AttentionTile> best;
  double least = INFINITY;
  for (int threads = unit.threads; threads <= most_threads(target); threads *= 2) {
    for (std::int64_t team = 1; team <= std::min<std::int64_t>(threads, largest_row_team);
         team *= 2) {
      const std::int64_t rows = threads / team;
      const std::int64_t features = round_up(shape.features, team);
      const auto mix = covering_tile(unit, threads, rows, features, target);
      if (!mix || rows > largest_attention_block) continue;
      for (std::int64_t keys = team; keys <= largest_attention_block; keys *= 2) {
        const auto scores = covering_tile(unit, threads, rows, keys, target);
        if (!scores || scores->columns() != keys || keys % unit.depth != 0) continue;
        const AttentionTile tile{*scores, *mix, round_up(shape.depth, std::max(unit.depth, 4)),
                                 features};
        const double time = time_of_attention(tile, shape, target);
        if (time >= least) continue;
        least = time;
        best = tile;
      }
    }
  }
  return best;
}

class AttentionWriter {
 public:
  AttentionWriter(const Group& group, const GroupAttention& attention)
      : group_(group),
        emitter_(group.emitter()),
        builder_(emitter_.builder()),
        scores_(attention.scores),
        mix_(attention.mix),
        tile_(attention.tile),
        unit_(tile_.scores.unit),
        query_(mix_.axes[mix_.axes.size() - 2]),
        key_(scores_.axes.back()),
        panels_(tile_),
        team_(group.size() / panels_.queries.places),
        row_(group.thread() / team_) {
    panels_.queries.array = emitter_.new_shared(unit_.input, panels_.queries.elements());
    panels_.keys.array = panels_.values.array =
        emitter_.new_shared(unit_.input, panels_.staged_elements());
    panels_.weights.array = emitter_.new_shared(unit_.input, panels_.weights.elements());
    panels_.scores.array = panels_.sums.array =
        emitter_.new_shared(unit_.sum, panels_.summed_elements());
    exchange_ = builder_.shared_memory(unit_.sum, group.size());
  }

  void write() {
    const schedule::Reduction& dot = scores_.reductions.front();
    const Axis& depth = scores_.reduce_axes.front();
    PanelFiller queries(group_, unit_.operand(dot.value), query_, depth, panels_.queries);
    PanelFiller keys(group_, unit_.operand(dot.factor), key_, depth, panels_.keys);
    PanelFiller values(group_, unit_.operand(mix_.reductions.front().factor), mix_.axes.back(),
                       key_, panels_.values);
    queries.fetch(0, 0);
    queries.put(panels_.queries);
    keys.fetch(0, 0);
    keys.put(panels_.keys);
    builder_.barrier();

    peak_ = builder_.variable(builder_.real(unit_.sum, -INFINITY));
    total_ = builder_.variable(builder_.real(unit_.sum, 0));
    const int lanes = lanes_in(tile_.features);
    for (std::int64_t i = 0; i < tile_.features / team_ / lanes; ++i)
      sums_.push_back(builder_.variable(builder_.splat(builder_.real(unit_.sum, 0), lanes)));

    Axis within_block = key_;
    Substitution unused;
    const std::int64_t size = panels_.keys.places;
    const Axis blocks = cut(within_block, size, emitter_.program().variable_count++, unused);
    emitter_.loops({&blocks, 1}, [&] {
      const Index first = blocks.index() * size;
      values.fetch(0, first);
      multiply(tile_.scores, panels_.queries, panels_.keys, panels_.scores);
      values.put(panels_.values);
      const Value shrink = weigh(first);
      builder_.barrier();
      keys.fetch(first + size, 0);
      multiply(tile_.mix, panels_.weights, panels_.values, panels_.sums);
      keys.put(panels_.keys);
      accumulate(shrink);
      builder_.barrier();
    });
    finish();
  }

 private:
  int lanes_in(std::int64_t row_length) const {
    return static_cast<int>(
        std::gcd(row_length / team_, schedule::lanes_for(unit_.sum, emitter_.target())));
  }
  /// Where one of this thread's vectors starts in its row.
  Index start_of(std::int64_t vector, int lanes) const {
    return (group_.thread() % team_ + vector * team_) * lanes;
  }
  ir::Expr held(Value variable) const { return {&builder_, builder_.get(variable)}; }

  void multiply(const BlockTile& tile, const Panel& left, const Panel& right, const Panel& out) {
    BlockSums sums(group_, tile);
    sums.add(left, right);
    sums.store(out);
    builder_.barrier();
  }

  Value fold_lanes(int opcode, Value value) {
    Value folded = builder_.extract(value, 0);
    for (int lane = 1; lane < value.lanes; ++lane)
      folded = builder_.apply(opcode, folded, builder_.extract(value, lane));
    return folded;
  }

  /// Every member of the team gets the same result. A barrier must lie between two calls.
  Value fold_team(int opcode, Value value) {
    const std::int64_t subgroup = emitter_.target().subgroup_size;
    if (team_ == 1 || (team_ <= subgroup && group_.size() % subgroup == 0)) {
      for (int distance = 1; distance < team_; distance *= 2)
        value = builder_.apply(opcode, value, builder_.subgroup_xor(value, distance));
      return value;
    }
    builder_.store(exchange_, emitter_.index(group_.thread()), value);
    builder_.barrier();
    for (std::int64_t member = 0; member < team_; ++member) {
      const Value theirs = builder_.load(exchange_, emitter_.index(row_ * team_ + member));
      value = member == 0 ? theirs : builder_.apply(opcode, value, theirs);
    }
    return value;
  }

  /// Keys past the end score -infinity, and so weigh nothing.
  Value score_at(const Index& first_key, const Index& start, const Axis& lane) {
    const Index place = start + lane.index();
    const Index key = first_key + place;
    const Substitution at{{query_.variable, row_}, {key_.variable, key}};
    ExprRef score = schedule::Rewriter(at)(
        zero_beyond(zero_beyond(scores_.stores.front().value, query_), key_));
    score = schedule::replacing_results({schedule::load(
        unit_.sum, panels_.scores.array, {panels_.scores.address(row_, place)})})(score);
    ExprRef exists = schedule::within(key, key_.extent);
    for (const Index& limit : key_.limits)
      exists = schedule::both(exists, schedule::within(key, limit));
    score = whole_masks(lane)(
        schedule::where(exists, score, sdk::float_to_bits(static_cast<int>(unit_.sum), -INFINITY)));
    const int lanes = static_cast<int>(lane.extent);
    return builder_.splat(Point(emitter_, lane.variable, lanes).value(score), lanes);
  }

  /// Turns a block's scores into weights. Returns the factor by which earlier weights shrink.
  Value weigh(const Index& first_key) {
    const int lanes = lanes_in(panels_.keys.places);
    const Axis lane = emitter_.program().new_axis(lanes);
    emitter_.bind(lane.variable, {});
    std::vector<ir::Expr> scores;
    const ir::Expr before = held(peak_);
    ir::Expr peak = before;
    for (std::int64_t i = 0; i < panels_.keys.places / team_ / lanes; ++i) {
      scores.push_back({&builder_, score_at(first_key, start_of(i, lanes), lane)});
      peak = peak.apply(TG_OP_MAX, scores.back());
    }
    peak.value = fold_team(TG_OP_MAX, fold_lanes(TG_OP_MAX, peak.value));
    builder_.set(peak_, peak.value);
    const ir::Expr subtracted = select(equals(peak, -INFINITY), 0, peak);
    const ir::Expr shrink = (before - subtracted).apply(TG_OP_EXP);

    const ExprRef operand = unit_.operand(mix_.reductions.front().value);
    ir::Expr added = peak.like(0);
    for (std::int64_t i = 0; i < std::ssize(scores); ++i) {
      const ir::Expr weight = (scores[i] - subtracted).apply(TG_OP_EXP);
      added = i == 0 ? weight : added + weight;
      Point point(emitter_, lane.variable, lanes);
      point.assume(schedule::parts({operand}).front(), weight.value);
      panels_.weights.write(emitter_, row_, start_of(i, lanes), point.value(operand), true);
    }
    added.value = fold_lanes(TG_OP_ADD, added.value);
    builder_.set(total_, muladd(held(total_), shrink, added).value);
    return shrink.value;
  }

  void accumulate(Value shrink) {
    for (std::int64_t i = 0; i < std::ssize(sums_); ++i) {
      const int lanes = sums_[i].lanes;
      const Index address = panels_.sums.address(row_, start_of(i, lanes));
      const Value part =
          builder_.load(emitter_.memory(panels_.sums.array), emitter_.index(address), lanes);
      builder_.set(sums_[i], builder_.apply(TG_OP_MULADD, builder_.get(sums_[i]), shrink, part));
    }
  }

  /// The results go to shared memory, where the epilogue reads them as any map would.
  void finish() {
    for (std::int64_t i = 0; i < std::ssize(sums_); ++i) {
      panels_.sums.write(emitter_, row_, start_of(i, sums_[i].lanes), builder_.get(sums_[i]), true);
    }
    Stage epilogue{.axes = {query_, mix_.axes.back()}, .stores = mix_.stores};
    const auto for_each_row = [&](Value value) {
      const int array = emitter_.new_shared(unit_.sum, panels_.sums.places);
      emitter_.when(schedule::within(group_.thread() % team_, 1),
                    [&] { builder_.store(emitter_.memory(array), emitter_.index(row_), value); });
      return schedule::load(unit_.sum, array, {query_.index()});
    };
    std::vector<ExprRef> results(3);
    results[schedule::Attention::WeightedSum] =
        schedule::load(unit_.sum, panels_.sums.array,
                       {panels_.sums.address(query_.index(), mix_.axes.back().index())});
    results[schedule::Attention::Peak] = for_each_row(builder_.get(peak_));
    results[schedule::Attention::TotalWeight] =
        for_each_row(fold_team(TG_OP_ADD, builder_.get(total_)));
    builder_.barrier();
    schedule::Rewriter read_results = schedule::replacing_results(results);
    epilogue.rewrite(read_results);
    emit_group_loops(group_, epilogue, {});
  }

  const Group& group_;
  Emitter& emitter_;
  ir::Builder& builder_;
  const Stage& scores_;
  const Stage& mix_;
  const AttentionTile& tile_;
  const Multiplier& unit_;
  const Axis& query_;
  const Axis& key_;
  AttentionPanels panels_;
  std::int64_t team_;
  Index row_;
  Value exchange_;
  /// Variables. The total is of this thread's keys alone, and the sums are of its features.
  Value peak_;
  Value total_;
  std::vector<Value> sums_;
};

}  // namespace

std::optional<GroupAttention> plan_attention(const schedule::Kernel& kernel, Axes& tasks,
                                             Program& program, const tg_target& target) {
  std::optional<schedule::Attention> attention =
      schedule::match_attention(kernel.stages.back(), [&](int array) -> const Stage* {
        for (const Stage& stage : kernel.stages) {
          if (std::ranges::count(stage.stores, array, &schedule::Store::array) > 0) return &stage;
        }
        return nullptr;
      });
  if (!attention) return std::nullopt;
  Stage& scores = attention->scores;
  Stage& mix = attention->mix;
  // The scores are not stored, so they take no binding.
  schedule::Limits limits(target);
  ++limits.bindings;
  if (!limits.admit(std::array<const Stage*, 2>{&scores, &mix})) return std::nullopt;
  flatten(scores, program);
  flatten(mix, program);

  const Axes batch(mix.axes.begin(), mix.axes.end() - 2);
  Axis& query = mix.axes[batch.size()];
  const AttentionShape shape{volume(batch), query.extent, volume(mix.reduce_axes),
                             volume(scores.reduce_axes), mix.axes.back().extent};
  const std::array factors{scores.reductions[0].value, scores.reductions[0].factor,
                           mix.reductions[0].value, mix.reductions[0].factor};
  for (const Multiplier& unit : Multiplier::all_for(factors, target)) {
    const std::optional<AttentionTile> tile = best_attention_tile(unit, shape, target);
    if (!tile) continue;
    const std::int64_t groups = shape.batch * ceil_div(shape.queries, tile->scores.rows());
    if (shape.keys > longest_lone_row && 4 * groups < schedule::cores_of(target)) break;
    Substitution substitution;
    tasks = batch;
    tasks.push_back(cut(query, tile->scores.rows(), program.variable_count++, substitution));
    scores.substitute(substitution);
    mix.substitute(substitution);
    return GroupAttention{std::move(scores), std::move(mix), *tile};
  }
  return std::nullopt;
}

std::string emit_group_attention(const Group& group, const GroupAttention& attention) {
  AttentionWriter(group, attention).write();
  const AttentionTile& tile = attention.tile;
  return fmt::format("a running softmax over blocks of {} queries by {} keys, {} and {}",
                     tile.scores.rows(), tile.scores.columns(), tile.scores.describe(),
                     tile.mix.describe());
}

}  // namespace tg::lower

#include "schedule/attention.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "tg/kernel.h"
#include "tg/sdk/dtype.hpp"

namespace tg::schedule {
namespace {

using graph::Fold;

/// Fewer queries have few scores, and leave too few groups.
constexpr std::int64_t fewest_queries = 4;
/// Wider heads are bound by arithmetic, and would leave room for only a few queries.
constexpr std::int64_t widest_head = 256;

using ExprPairs = std::set<std::pair<const Expr*, const Expr*>>;

bool are_alike(const Expr& a, const Expr& b, ExprPairs& seen) {
  if (!seen.emplace(&a, &b).second) return true;
  return a.kind == b.kind && a.dtype == b.dtype && a.id == b.id && a.bits == b.bits &&
         a.indices == b.indices &&
         std::ranges::equal(a.args, b.args, [&](const ExprRef& x, const ExprRef& y) {
           return are_alike(*x, *y, seen);
         });
}

bool are_alike(const Expr& a, const Expr& b) {
  ExprPairs seen;
  return are_alike(a, b, seen);
}

bool is_plain_product(const Stage& stage) {
  const auto is_padded = [](const Factor& factor) {
    return std::ranges::any_of(factor.dims, [](const auto& dim) { return dim.bound.has_value(); });
  };
  return stage.is_contraction() && stage.reduce_axes.size() == 1 && stage.lookups.empty() &&
         std::ranges::none_of(stage.factors, is_padded);
}

ExprRef factor_in_axes(const Factor& factor) {
  const Substitution coordinates = factor.coordinates();
  return Rewriter(coordinates)(factor.value);
}

class AttentionMatcher {
 public:
  AttentionMatcher(const Stage& last, const std::function<const Stage*(int)>& writer)
      : last_(last), writer_(writer), key_(last.reduce_axes.front()), members_{&last} {}

  std::optional<Attention> match(int weight_side) {
    const ExprRef weight = take_weight(factor_in_axes(last_.factors[weight_side]));
    const ExprRef attended = factor_in_axes(last_.factors[1 - weight_side]);
    if (!weight) return std::nullopt;
    std::optional<Stage> scores = take_scores();
    if (!scores || scores->reductions[0].dtype() != weight->dtype ||
        score_->dtype != weight->dtype) {
      return std::nullopt;
    }
    Stage mix{.reduce_axes = {key_}, .reductions = {{Fold::Sum, weight, nullptr, attended}}};
    if (!assign_axes(*scores, mix) || !take_epilogue(mix)) return std::nullopt;
    for (const Stage* part : {&*scores, &mix}) {
      for (const int array : arrays_read(*part)) {
        if (std::ranges::count(members_, writer_(array)) > 0) return std::nullopt;
      }
    }
    return Attention{std::move(*scores), std::move(mix), members_};
  }

 private:
  /// The stage that stores what is loaded, in the last stage's axes and with only that store.
  std::optional<Stage> source_of(const Expr& load) const {
    const Stage* stage = load.kind == Expr::Kind::Load ? writer_(load.id) : nullptr;
    if (stage == nullptr || stage->sealed || !stage->lookups.empty()) return std::nullopt;
    const Store& store = *std::ranges::find(stage->stores, load.id, &Store::array);
    const Axes axes = last_.all_axes();
    Substitution substitution;
    for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
      if (store.coordinates[dim] == 0 && load.indices[dim] == 0) continue;
      const auto from = std::ranges::find(stage->axes, store.coordinates[dim], &Axis::index);
      const auto to = std::ranges::find(axes, load.indices[dim], &Axis::index);
      if (from == stage->axes.end() || to == axes.end() || !from->spans_as(*to))
        return std::nullopt;
      substitution[from->variable] = to->index();
    }
    if (substitution.size() != stage->axes.size()) return std::nullopt;
    if (!stage->reductions.empty()) {
      if (stage->reduce_axes.size() != 1 || !stage->reduce_axes[0].spans_as(key_))
        return std::nullopt;
      substitution[stage->reduce_axes[0].variable] = key_.index();
    }
    Stage source = *stage;
    source.stores = {store};
    source.substitute(substitution);
    return source;
  }

  void enlist(const Expr& load) {
    if (std::ranges::count(members_, writer_(load.id)) == 0) members_.push_back(writer_(load.id));
  }

  /// The factor as casts of result 0, if it is those of exp(score - shift), perhaps times a number
  /// for each row.
  ExprRef take_weight(const ExprRef& factor) {
    if (!is_floating_point(factor->dtype)) return nullptr;
    if (factor->applies(TG_OP_CAST)) {
      const ExprRef inner = take_weight(factor->args[0]);
      return inner ? cast(inner, factor->dtype) : nullptr;
    }
    if (factor->applies(TG_OP_MUL) && !row_scale_ && !depends_on(factor->args[1], key_.variable)) {
      row_scale_ = factor->args[1];
      return take_weight(factor->args[0]);
    }
    const std::optional<Stage> source = source_of(*factor);
    if (!source || !source->is_map()) return nullptr;
    const ExprRef& value = source->stores[0].value;
    if (!value->applies(TG_OP_EXP) || !value->args[0]->applies(TG_OP_SUB)) return nullptr;
    weights_ = factor;
    score_ = value->args[0]->args[0];
    shift_ = value->args[0]->args[1];
    enlist(*factor);
    return depends_on(shift_, key_.variable) ? nullptr : result(factor->dtype, 0);
  }

  std::optional<Stage> take_scores() {
    for (const ExprRef& load : parts({score_})) {
      const std::optional<Stage> source = source_of(*load);
      if (!source || !is_plain_product(*source) || !depends_on(load, key_.variable)) continue;
      enlist(*load);
      Stage scores{.reduce_axes = source->reduce_axes, .stores = source->stores};
      scores.reductions = {{Fold::Sum, factor_in_axes(source->factors[0]), nullptr,
                            factor_in_axes(source->factors[1])}};
      Reduction& product = scores.reductions[0];
      if (depends_on(product.value, key_.variable)) std::swap(product.value, product.factor);
      if (depends_on(product.value, key_.variable)) break;
      scores.stores[0].value = Rewriter([&](Expr expr) {
        return are_alike(expr, *load) ? source->stores[0].value : make(std::move(expr));
      })(score_);
      return scores;
    }
    return std::nullopt;
  }

  bool assign_axes(Stage& scores, Stage& mix) const {
    Axes batch = last_.axes;
    const auto take_last = [&](const auto& is_wanted) -> std::optional<Axis> {
      const auto found = std::find_if(batch.rbegin(), batch.rend(), is_wanted);
      if (found == batch.rend()) return std::nullopt;
      Axis axis = *found;
      batch.erase(std::next(found).base());
      return axis;
    };
    const auto feature =
        take_last([&](const Axis& axis) { return !depends_on(weights_, axis.variable); });
    const auto query = take_last([&](const Axis& axis) {
      return axis.extent >= fewest_queries &&
             !depends_on(scores.reductions[0].factor, axis.variable) &&
             !depends_on(mix.reductions[0].factor, axis.variable);
    });
    if (!feature || !query || std::max(feature->extent, scores.reduce_axes[0].extent) > widest_head)
      return false;
    scores.axes = mix.axes = batch;
    scores.axes.insert(scores.axes.end(), {*query, key_});
    mix.axes.insert(mix.axes.end(), {*query, *feature});
    return true;
  }

  /// With each load of the row's peak replaced by that result, and of its total by `total`.
  ExprRef with_row_results(const ExprRef& value, const ExprRef& total) {
    return Rewriter([&](Expr expr) {
      const std::optional<Stage> source = source_of(expr);
      if (!source || source->reductions.size() != 1) return make(std::move(expr));
      const Reduction& fold = source->reductions[0];
      ExprRef folded;
      if (fold.fold == Fold::Max && are_alike(*fold.value, *score_))
        folded = result(score_->dtype, Attention::Peak);
      if (fold.fold == Fold::Sum && !fold.factor && are_alike(*fold.value, *weights_))
        folded = total;
      if (!folded) return make(std::move(expr));
      enlist(expr);
      return with_row_results(replacing_results({folded})(source->stores[0].value), total);
    })(value);
  }

  /// The stages subtract `shift_` where the results have the peak, which one factor puts right.
  bool take_epilogue(Stage& mix) {
    const DType dtype = score_->dtype;
    const auto has_result = [](const ExprRef& expr, int id) {
      return std::ranges::any_of(parts({expr}), [&](const ExprRef& part) {
        return part->kind == Expr::Kind::Result && part->id == id;
      });
    };
    const ExprRef shift = with_row_results(shift_, nullptr);
    if (!has_result(shift, Attention::Peak)) return false;
    const ExprRef peak = result(dtype, Attention::Peak);
    const ExprRef lowest = constant(
        dtype,
        sdk::float_to_bits(static_cast<int>(dtype), -std::numeric_limits<double>::infinity()));
    const ExprRef subtracted = where(apply(TG_OP_NE, DType::Bool, {peak, lowest}), peak, 0);
    const ExprRef correction =
        apply(TG_OP_EXP, dtype, {apply(TG_OP_SUB, dtype, {subtracted, shift})});
    ExprRef has_keys;
    for (const Index& limit : key_.limits) has_keys = both(has_keys, within(0, limit));
    const auto times = [&](const ExprRef& sum, const ExprRef& factor) {
      return where(has_keys, apply(TG_OP_MUL, dtype, {sum, cast(factor, dtype)}), 0);
    };
    const ExprRef total = times(result(dtype, Attention::TotalWeight), correction);
    ExprRef sum = times(result(dtype, Attention::WeightedSum), correction);
    if (row_scale_) {
      const ExprRef scale = with_row_results(row_scale_, total);
      if (!has_result(scale, Attention::TotalWeight)) return false;
      sum = times(sum, scale);
    }
    mix.stores = last_.stores;
    Rewriter with_sum = replacing_results({sum});
    for (Store& store : mix.stores) store.value = with_row_results(with_sum(store.value), total);
    return true;
  }

  const Stage& last_;
  const std::function<const Stage*(int)>& writer_;
  Axis key_;
  std::vector<const Stage*> members_;
  /// The load of exp(score_ - shift_).
  ExprRef weights_;
  ExprRef score_;
  ExprRef shift_;
  ExprRef row_scale_;
};

}  // namespace

std::optional<Attention> match_attention(const Stage& last,
                                         const std::function<const Stage*(int)>& writer) {
  for (int side = 0; side < 2 && is_plain_product(last); ++side) {
    if (auto attention = AttentionMatcher(last, writer).match(side)) return attention;
  }
  return std::nullopt;
}

std::vector<std::vector<int>> find_attentions(const std::vector<Stage>& stages,
                                              const Program& program) {
  std::vector<const Stage*> writers(program.arrays.size());
  std::vector<std::vector<const Stage*>> readers(program.arrays.size());
  for (const Stage& stage : stages) {
    for (const int array : arrays_read(stage)) readers[array].push_back(&stage);
    for (const Store& store : stage.stores) writers[store.array] = &stage;
  }
  std::vector<std::vector<int>> found;
  std::set<const Stage*> taken;
  for (const Stage& last : stages) {
    const auto attention = match_attention(
        last, [&](int array) { return taken.contains(writers[array]) ? nullptr : writers[array]; });
    if (!attention) continue;
    const std::vector<const Stage*>& members = attention->members;
    const auto is_member = [&](const Stage* stage) {
      return std::ranges::count(members, stage) > 0;
    };
    const auto is_private = [&](const Store& store) {
      return !program.arrays[store.array].root &&
             std::ranges::all_of(readers[store.array], is_member);
    };
    const auto can_vanish = [&](const Stage* stage) {
      return stage == &last || std::ranges::all_of(stage->stores, is_private);
    };
    if (!std::ranges::all_of(members, can_vanish)) continue;
    taken.insert(members.begin(), members.end());
    std::vector<int>& positions = found.emplace_back();
    for (const Stage* member : members)
      positions.push_back(static_cast<int>(member - stages.data()));
    std::ranges::sort(positions);
  }
  return found;
}

}  // namespace tg::schedule

#include "lower/causal.hpp"

#include <algorithm>
#include <limits>

#include "schedule/attention.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::lower {
namespace {

/// Keys are skipped in runs of this many, which leaves whole vectors and register tiles.
constexpr std::int64_t skipped_run = 64;

/// How many keys a row sees, if its score is `key <= ... ? x : -infinity`, or likewise with `<`.
std::optional<Index> visible_keys(const Expr& score, const Axis& key) {
  if (!score.applies(TG_OP_SELECT)) return std::nullopt;
  const Expr& test = *score.args[0];
  const Expr& hidden = *score.args[2];
  if (hidden.kind != Expr::Kind::Constant ||
      sdk::float_from_bits(static_cast<int>(hidden.dtype), hidden.bits) !=
          -std::numeric_limits<double>::infinity() ||
      !(test.applies(TG_OP_LE) || test.applies(TG_OP_LT)) ||
      std::ranges::any_of(test.args,
                          [](const ExprRef& side) { return side->kind != Expr::Kind::Position; }))
    return std::nullopt;
  const Index count = test.args[1]->indices[0] - test.args[0]->indices[0] + key.index() +
                      (test.id == TG_OP_LE ? 1 : 0);
  // A row that sees no key is NaN only if it goes through some.
  return count.uses(key.variable) || count.min() < 1 ? std::nullopt : std::optional(count);
}

/// Whether the kernel is one attention and no more, whose scores and weights nothing else reads.
std::optional<schedule::Attention> as_private_attention(const schedule::Kernel& kernel) {
  const auto writer = [&](int array) -> const Stage* {
    for (const Stage& stage : kernel.stages) {
      if (std::ranges::count(stage.stores, array, &schedule::Store::array) > 0) return &stage;
    }
    return nullptr;
  };
  auto attention = schedule::match_attention(kernel.stages.back(), writer);
  if (!attention || attention->members.size() != kernel.stages.size()) return std::nullopt;
  for (const Stage& stage : std::span(kernel.stages).first(kernel.stages.size() - 1)) {
    for (const schedule::Store& store : stage.stores) {
      if (std::ranges::count(kernel.internal, store.array) == 0) return std::nullopt;
    }
  }
  return attention;
}

}  // namespace

void skip_hidden_keys(const schedule::Kernel& kernel, const RowTiles& tiles,
                      std::span<Stage> stages) {
  const std::optional<schedule::Attention> attention = as_private_attention(kernel);
  if (!attention) return;
  const Axis& key = attention->scores.axes.back();
  const std::optional<Index> visible = visible_keys(*attention->scores.stores[0].value, key);
  if (!visible || key.extent <= skipped_run) return;

  const std::vector<int>& rows = kernel.rows.back();
  Substitution to_most;
  for (const int variable : visible->variables()) {
    if (variable < 0) continue;
    const auto row = std::ranges::find(rows, variable) - rows.begin();
    if (row == std::ssize(rows) || !visible->is_linear_in(variable)) return;
    const std::int64_t size = tiles.sizes()[row];
    to_most[variable] =
        tiles.axes()[row].index() * size + (visible->factor_of(variable) > 0 ? size - 1 : 0);
  }
  const Index limit =
      (visible->substituted(to_most) + (skipped_run - 1)) / skipped_run * skipped_run;
  if (limit.min() >= key.extent) return;

  // A stage's keys are its one axis that is not a row, or else the one that it folds.
  std::vector<Axis*> keys;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    Stage& stage = stages[i];
    const bool folds_keys = i > 0 && !stage.is_map();
    for (Axis& axis : folds_keys ? stage.reduce_axes : stage.axes) {
      if (std::ranges::count(kernel.rows[i], axis.variable) == 0) keys.push_back(&axis);
    }
    if (keys.size() != i + 1 || !keys.back()->spans_as(key)) return;
  }
  for (Axis* axis : keys) axis->limits.push_back(limit);
}

}  // namespace tg::lower

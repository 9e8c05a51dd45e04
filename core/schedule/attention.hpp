// Recognises attention among stages: two contractions with a softmax between them.
#pragma once

#include <functional>
#include <optional>

#include "schedule/stage.hpp"

namespace tg::schedule {

/// The stages in a form that needs one pass over the keys. Both parts name the same variables.
struct Attention {
  /// The results of `mix`. A weight is exp(score - peak), and the peak is the row's largest score;
  /// but where that is -infinity, 0 is subtracted.
  enum Result : std::uint8_t { WeightedSum, Peak, TotalWeight };

  /// Over the batch axes, the queries and the keys: a sum of products. Its store has the score.
  Stage scores;
  /// Over the batch axes, the queries and the features: a sum over the keys, whose `value` is a
  /// function of the weight as result 0, and whose `factor` is what is attended to.
  Stage mix;
  /// The stages that these stand for.
  std::vector<const Stage*> members;
};

/// The attention that ends in `last`, if any. `writer` gives the stage that stores an array, or
/// null.
std::optional<Attention> match_attention(const Stage& last,
                                         const std::function<const Stage*(int)>& writer);

/// For each attention whose scores and weights nothing else needs, its stages' positions, rising.
std::vector<std::vector<int>> find_attentions(const std::vector<Stage>& stages,
                                              const Program& program);

}  // namespace tg::schedule

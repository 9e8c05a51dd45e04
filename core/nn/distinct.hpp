#pragma once

#include <unordered_set>

#include "tg/module.hpp"

namespace tg::nn {

/// A tensor that has several names, as a tied weight does, keeps its first.
inline NamedTensors without_repeats(NamedTensors tensors) {
  std::unordered_set<const TensorImpl*> seen;
  std::erase_if(tensors,
                [&](const auto& item) { return !seen.insert(item.second.impl().get()).second; });
  return tensors;
}

}  // namespace tg::nn

// What the transformers share. Activations are [..., tokens, width].
#pragma once

#include <optional>

#include "tg/tensor.hpp"

namespace tg::models {

/// To [..., heads, tokens, head width], and back.
Tensor split_heads(const Tensor& x, std::int64_t heads);
Tensor join_heads(const Tensor& x);

/// The tokens of one step of a decoder: the last `count` of `end` so far.
struct Span {
  SymInt count, end;
  /// `end - count` as a variable of its own, for when both vary. The bounds of their difference are
  /// wider than the cache, so a write there would copy all of it.
  std::optional<SymInt> bounded_start;

  SymInt start() const { return bounded_start.value_or(end - count); }
  /// int64 [count].
  Tensor positions(Device device) const;
};

/// One layer's keys and values of one text. Each is [heads, capacity, head width].
struct KeyValueCache {
  KeyValueCache(std::int64_t heads, std::int64_t capacity, std::int64_t width, Device device);

  /// Stores the span's keys and values, and lets each query see those up to its own. There may be
  /// several heads of queries for each of theirs. The heads of the result are joined.
  Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value,
                const Span& span) const;

  Tensor keys, values;
};

}  // namespace tg::models

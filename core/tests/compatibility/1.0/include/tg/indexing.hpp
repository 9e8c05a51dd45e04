#pragma once

// Python's subscripts: x[1, ::2, ..., None, i] is
// x.index({1, Slice(None, None, 2), Ellipsis, None, i}).

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "tg/tensor.hpp"

namespace tg::indexing {

struct EllipsisType {};
// NOLINTBEGIN(readability-identifier-naming)
inline constexpr EllipsisType Ellipsis;
inline constexpr std::nullopt_t None = std::nullopt;
// NOLINTEND(readability-identifier-naming)

struct Slice {
  Slice(std::optional<SymInt> start = None, std::optional<SymInt> stop = None,
        std::optional<std::int64_t> step = None)
      : start(std::move(start)), stop(std::move(stop)), step(step.value_or(1)) {}

  std::optional<SymInt> start, stop;
  std::int64_t step;
};

/// One subscript. A tensor holds int64 or int32 positions, or is a mask of bools.
class TG_API TensorIndex {
 public:
  using Value = std::variant<std::nullopt_t, EllipsisType, bool, SymInt, Slice, Tensor>;

  TensorIndex(std::nullopt_t new_axis) : value_(new_axis) {}
  TensorIndex(EllipsisType ellipsis) : value_(ellipsis) {}
  /// Only "...".
  TensorIndex(const char* ellipsis);
  template <std::same_as<bool> Bool>
  TensorIndex(Bool keeps) : value_(std::in_place_type<bool>, keeps) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  TensorIndex(T position) : value_(SymInt(static_cast<std::int64_t>(position))) {}
  TensorIndex(SymInt position) : value_(std::move(position)) {}
  TensorIndex(Slice slice) : value_(std::move(slice)) {}
  TensorIndex(Tensor tensor) : value_(std::move(tensor)) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace tg::indexing

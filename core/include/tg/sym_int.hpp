#pragma once

#include <cstdint>
#include <memory>

#include "tg/export.hpp"

namespace tg {

namespace graph {
struct Symbol;
}

/// A size or an offset: a constant, or a bounded symbol that has a value now. Kernels are compiled
/// for the bounds and are given the value when they run.
class TG_API SymInt {
 public:
  SymInt(std::int64_t value = 0) : value_(value), max_(value) {}

  bool is_symbolic() const { return symbol_ != nullptr; }
  /// The present value. Unlike a comparison, reading it is invisible to `jit`.
  std::int64_t hint() const { return value_; }
  std::int64_t max() const { return max_; }
  /// Equal for copies of one symbol, and null for a constant.
  const graph::Symbol* symbol() const { return symbol_.get(); }

 private:
  std::int64_t value_;
  std::int64_t max_;
  std::shared_ptr<const graph::Symbol> symbol_;
};

}  // namespace tg

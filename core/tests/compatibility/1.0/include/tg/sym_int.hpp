#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>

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
  template <std::floating_point T>
  SymInt(T) = delete;
  explicit SymInt(std::shared_ptr<const graph::Symbol> symbol);

  /// A new symbol that is `value` now, and may be anything from `min` to `max` inclusive.
  static SymInt variable(std::string name, std::int64_t value, std::int64_t min, std::int64_t max);

  bool is_symbolic() const { return symbol_ != nullptr; }
  /// The present value. `jit` captures again when it differs.
  std::int64_t value() const { return symbol_ ? guarded_value() : value_; }
  /// The present value. Unlike a comparison, reading it is invisible to `jit`.
  std::int64_t hint() const { return value_; }
  std::int64_t min() const;
  std::int64_t max() const { return max_; }
  /// Equal for equal expressions of the same variables, and null for a constant.
  const graph::Symbol* symbol() const { return symbol_.get(); }
  /// Whether the two are equal whatever their variables are.
  bool is_same(const SymInt& other) const {
    return symbol_ == other.symbol_ && value_ == other.value_;
  }
  /// Such as "7" or "2*n + 1".
  std::string str() const;

 private:
  std::int64_t guarded_value() const;

  std::int64_t value_;
  std::int64_t max_;
  std::shared_ptr<const graph::Symbol> symbol_;
};

// Arithmetic throws if a bound overflows. Division rounds down, and needs a positive divisor.
TG_API SymInt operator+(const SymInt& a, const SymInt& b);
TG_API SymInt operator-(const SymInt& a, const SymInt& b);
TG_API SymInt operator*(const SymInt& a, const SymInt& b);
TG_API SymInt operator/(const SymInt& a, const SymInt& b);
TG_API SymInt operator%(const SymInt& a, const SymInt& b);
inline SymInt operator-(const SymInt& a) { return 0 - a; }

// A comparison uses the present values. `jit` captures again when its outcome differs.
TG_API bool operator==(const SymInt& a, const SymInt& b);
TG_API bool operator<(const SymInt& a, const SymInt& b);
inline bool operator>(const SymInt& a, const SymInt& b) { return b < a; }
inline bool operator<=(const SymInt& a, const SymInt& b) { return !(b < a); }
inline bool operator>=(const SymInt& a, const SymInt& b) { return !(a < b); }

}  // namespace tg

// 64-bit integer arithmetic on two UInt32. None of it loops or branches.
#pragma once

#include "lower/ir/expression.hpp"

namespace tg::ir {

struct WordPair {
  Expr low, high;

  /// Of a Bool, or an integer of at most 32 bits.
  static WordPair extend(Expr x);
  static WordPair truncate_float(Expr x);
  static WordPair choose(Expr condition, WordPair yes, WordPair no);

  Expr is_negative() const { return high.cast(DType::Int32) < 0; }
  Expr is_zero() const { return equals(low | high, 0); }
  Expr is_less(WordPair other, bool is_signed) const;
  /// A Float32, rounded once.
  Expr to_float(bool is_signed) const;

  WordPair operator+(WordPair other) const;
  WordPair operator-(WordPair other) const;
  WordPair operator*(WordPair other) const;
  WordPair operator-() const { return extend(low.like(0)) - *this; }
  WordPair negated_if(Expr condition) const { return choose(condition, -*this, *this); }
  /// These four are as tg/kernel.h defines them.
  WordPair shift_left(Expr count) const;
  WordPair shift_right(Expr count, bool is_signed) const;
  WordPair quotient(WordPair divisor, bool is_signed) const;
  WordPair remainder(WordPair divisor, bool is_signed) const;
};

}  // namespace tg::ir

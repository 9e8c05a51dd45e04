#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tg/sym_int.hpp"

namespace tg::graph {

/// An expression of variables. Sums are kept in a normal form and equal expressions are one object,
/// so `(n + 1) - n` is the constant 1.
struct Symbol {
  enum class Kind : std::uint8_t { Variable, Sum, Product, Quotient, Remainder };
  struct Term {
    std::int64_t factor = 1;
    SymInt operand;
  };

  Kind kind{};
  /// Of a Sum: symbols that are not sums, oldest first. Of the other operations: the two operands.
  std::vector<Term> terms;
  /// Added to a Sum.
  std::int64_t constant = 0;
  /// Of a Variable.
  std::string name;

  std::int64_t value = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;
  /// Rises with each new symbol.
  std::uint64_t id = 0;
  /// Variables and operations in the expression when it is written out.
  int length = 1;
};

/// Any SymInt as constant + sum of factor * operand.
struct LinearForm {
  std::vector<Symbol::Term> terms;
  std::int64_t constant = 0;
};
LinearForm linear_form(const SymInt& value);

/// Whether `a <= b` follows from the bounds. Unlike a comparison, it is no guard.
bool is_surely_at_most(const SymInt& a, const SymInt& b);

/// The expression with each variable replaced. If all become constants, so does the result.
SymInt substitute(const SymInt& expression, const std::function<SymInt(const SymInt&)>& variable);

/// An outcome that the shape of a graph depends on.
struct Guard {
  enum class Relation : std::uint8_t { Equal, Less };
  SymInt left;
  Relation relation{};
  SymInt right;
  bool outcome = true;

  /// Whether the outcome is the same with these values of the variables.
  bool holds(const std::function<SymInt(const SymInt&)>& variable) const;
};

/// Is told of each decision on this thread that the bounds of its symbols did not settle.
class GuardObserver {
 public:
  virtual ~GuardObserver() = default;
  virtual void on_guard(const Guard& guard) = 0;
};
inline thread_local GuardObserver* guard_observer = nullptr;

}  // namespace tg::graph

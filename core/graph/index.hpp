// Integer expressions of bounded variables: sums, and floor division and modulo by constants.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tg::graph {

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t positive) {
  return a / positive - (a % positive < 0 ? 1 : 0);
}
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t positive) {
  return -floor_div(-a, positive);
}
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

class Index;
/// What each variable stands for. The replacements happen at once, so one may mention its variable.
using Substitution = std::map<int, Index>;

/// constant + the sum of factor * atom, simplified as far as the variables' bounds allow.
class Index {
 public:
  struct Atom;
  struct Term {
    std::int64_t factor = 0;
    std::shared_ptr<const Atom> atom;
  };

  Index(std::int64_t constant = 0) : constant_(constant) {}
  static Index of(Atom atom);
  /// Both bounds are inclusive.
  static Index variable(int id, std::int64_t min, std::int64_t max);
  /// The graph's run-time parameters are the variables with negative ids.
  static Index parameter(int position, std::int64_t min, std::int64_t max) {
    return variable(-1 - position, min, max);
  }

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  friend Index operator*(const Index& a, std::int64_t factor);
  /// These two round down, and take a positive divisor.
  Index operator/(std::int64_t divisor) const;
  Index operator%(std::int64_t divisor) const;
  bool operator==(const Index& other) const;

  /// With x / c * c + x % c joined into x.
  Index recombined() const;
  Index substituted(const Substitution& substitution) const;

  std::int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  bool is_constant() const { return terms_.empty(); }
  std::int64_t min() const;
  std::int64_t max() const;

  bool uses(int variable) const;
  /// Whether the variable stands under no division or modulo.
  bool is_linear_in(int variable) const;
  /// The factor of the variable where it stands alone.
  std::int64_t factor_of(int variable) const;
  /// About how far the value moves, in either direction, when the variable rises by one.
  double step(int variable) const;
  /// Every variable, perhaps more than once.
  std::vector<int> variables() const;

  std::string to_string() const;

 private:
  struct Parts;
  Parts split(std::int64_t divisor) const;

  std::int64_t constant_;
  /// Sorted by atom, with no zero factor.
  std::vector<Term> terms_;
};

struct Index::Atom {
  enum class Kind : std::uint8_t { Variable, Quotient, Remainder };
  Kind kind{};
  int variable = 0;
  Index operand;
  std::int64_t divisor = 1;
  std::int64_t min = 0;
  std::int64_t max = 0;

  bool is_variable() const { return kind == Kind::Variable; }
};

}  // namespace tg::graph

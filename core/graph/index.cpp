#include "graph/index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <numeric>
#include <optional>
#include <tuple>

namespace tg::graph {
namespace {

using Atom = Index::Atom;

std::strong_ordering compare(const Index& a, const Index& b);

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  const auto order =
      std::tie(a.kind, a.variable, a.divisor) <=> std::tie(b.kind, b.variable, b.divisor);
  return std::is_neq(order) ? order : compare(a.operand, b.operand);
}

std::strong_ordering compare(const Index& a, const Index& b) {
  auto order =
      std::pair(a.terms().size(), a.constant()) <=> std::pair(b.terms().size(), b.constant());
  for (std::size_t i = 0; std::is_eq(order) && i < a.terms().size(); ++i) {
    order = a.terms()[i].factor <=> b.terms()[i].factor;
    if (std::is_eq(order)) order = compare(*a.terms()[i].atom, *b.terms()[i].atom);
  }
  return order;
}

/// index / divisor, if the bounds settle it.
std::optional<std::int64_t> fixed_quotient(const Index& index, std::int64_t divisor) {
  const std::int64_t quotient = floor_div(index.min(), divisor);
  if (quotient != floor_div(index.max(), divisor)) return std::nullopt;
  return quotient;
}

const Atom* sole_atom(const Index& index, Atom::Kind kind) {
  if (index.terms().size() != 1) return nullptr;
  const Index::Term& term = index.terms().front();
  return term.factor == 1 && term.atom->kind == kind ? term.atom.get() : nullptr;
}

std::int64_t count_divisions(const Index& index) {
  return std::ranges::count_if(index.terms(),
                               [](const Index::Term& term) { return !term.atom->is_variable(); });
}

}  // namespace

/// whole * divisor + rest.
struct Index::Parts {
  Index whole;
  Index rest;
};

Index Index::of(Atom atom) {
  if (atom.min == atom.max) return atom.min;
  Index index;
  index.terms_.push_back({1, std::make_shared<const Atom>(std::move(atom))});
  return index;
}

Index Index::variable(int id, std::int64_t min, std::int64_t max) {
  return of({.kind = Atom::Kind::Variable, .variable = id, .min = min, .max = max});
}

Index operator+(const Index& a, const Index& b) {
  Index sum(a.constant_ + b.constant_);
  sum.terms_.reserve(a.terms_.size() + b.terms_.size());
  auto right = b.terms_.begin();
  for (Index::Term term : a.terms_) {
    for (; right != b.terms_.end(); ++right) {
      const auto order = compare(*right->atom, *term.atom);
      if (std::is_gt(order)) break;
      if (std::is_lt(order)) {
        sum.terms_.push_back(*right);
      } else {
        term.factor += right->factor;
      }
    }
    if (term.factor != 0) sum.terms_.push_back(std::move(term));
  }
  sum.terms_.insert(sum.terms_.end(), right, b.terms_.end());
  return sum;
}

Index operator*(const Index& a, std::int64_t factor) {
  if (factor == 0) return 0;
  Index product = a;
  product.constant_ *= factor;
  for (Index::Term& term : product.terms_) term.factor *= factor;
  return product;
}

Index::Parts Index::split(std::int64_t divisor) const {
  const std::int64_t quotient = floor_div(constant_, divisor);
  Parts parts{quotient, constant_ - quotient * divisor};
  for (const Term& term : terms_) {
    if (term.factor % divisor == 0) {
      parts.whole.terms_.push_back({term.factor / divisor, term.atom});
    } else {
      parts.rest.terms_.push_back(term);
    }
  }
  return parts;
}

Index Index::operator/(std::int64_t divisor) const {
  const auto [whole, rest] = split(divisor);
  if (const auto quotient = fixed_quotient(rest, divisor)) return whole + *quotient;
  for (const Term& term : rest.terms_) {
    // (g * a + b) / (g * c) = a / c, where 0 <= b < g.
    const std::int64_t common = std::gcd(term.factor, divisor);
    if (common == 1) continue;
    const Parts digits = rest.split(common);
    if (const auto carry = fixed_quotient(digits.rest, common)) {
      return whole + (digits.whole + *carry) / (divisor / common);
    }
  }
  if (const Atom* inner = sole_atom(rest, Atom::Kind::Quotient)) {
    return whole + (inner->operand + rest.constant_ * inner->divisor) / (inner->divisor * divisor);
  }
  const Atom* inner = sole_atom(rest, Atom::Kind::Remainder);
  if (inner != nullptr && rest.constant_ == 0 && inner->divisor % divisor == 0) {
    return whole + inner->operand / divisor % (inner->divisor / divisor);
  }
  return whole + of({Atom::Kind::Quotient, 0, rest, divisor, floor_div(rest.min(), divisor),
                     floor_div(rest.max(), divisor)});
}

Index Index::operator%(std::int64_t divisor) const {
  const Index rest = split(divisor).rest;
  if (const auto quotient = fixed_quotient(rest, divisor)) return rest - *quotient * divisor;
  for (const Term& term : rest.terms_) {
    const Atom& atom = *term.atom;
    if (atom.kind == Atom::Kind::Remainder && term.factor * atom.divisor % divisor == 0) {
      return (rest + (atom.operand - of(atom)) * term.factor) % divisor;
    }
    // (g * a + b) % (g * c) = g * (a % c) + b, where 0 <= b < g.
    const std::int64_t common = std::gcd(term.factor, divisor);
    if (common == 1) continue;
    const Parts digits = rest.split(common);
    if (const auto carry = fixed_quotient(digits.rest, common)) {
      return (digits.whole + *carry) % (divisor / common) * common + digits.rest - *carry * common;
    }
  }
  return of({Atom::Kind::Remainder, 0, rest, divisor, 0, divisor - 1});
}

bool Index::operator==(const Index& other) const { return std::is_eq(compare(*this, other)); }

Index Index::recombined() const {
  for (const Term& term : terms_) {
    const Atom& atom = *term.atom;
    if (atom.kind != Atom::Kind::Remainder) continue;
    const Index spelled_out = atom.operand - atom.operand / atom.divisor * atom.divisor;
    const Index other = *this + (spelled_out - of(atom)) * term.factor;
    if (count_divisions(other) - count_divisions(atom.operand) < count_divisions(*this) - 1) {
      return other.recombined();
    }
  }
  return *this;
}

Index Index::substituted(const Substitution& substitution) const {
  Index sum = constant_;
  for (const Term& term : terms_) {
    const Atom& atom = *term.atom;
    Index value;
    if (!atom.is_variable()) {
      const Index operand = atom.operand.substituted(substitution);
      value = atom.kind == Atom::Kind::Quotient ? operand / atom.divisor : operand % atom.divisor;
    } else if (const auto found = substitution.find(atom.variable); found != substitution.end()) {
      value = found->second;
    } else {
      value.terms_.push_back({1, term.atom});
    }
    sum = sum + value * term.factor;
  }
  return sum.recombined();
}

std::int64_t Index::min() const {
  std::int64_t bound = constant_;
  for (const auto& [factor, atom] : terms_) bound += factor * (factor > 0 ? atom->min : atom->max);
  return bound;
}

std::int64_t Index::max() const {
  std::int64_t bound = constant_;
  for (const auto& [factor, atom] : terms_) bound += factor * (factor > 0 ? atom->max : atom->min);
  return bound;
}

bool Index::uses(int variable) const { return factor_of(variable) != 0 || !is_linear_in(variable); }

bool Index::is_linear_in(int variable) const {
  return std::ranges::none_of(terms_,
                              [&](const Term& term) { return term.atom->operand.uses(variable); });
}

std::int64_t Index::factor_of(int variable) const {
  for (const auto& [factor, atom] : terms_) {
    if (atom->is_variable() && atom->variable == variable) return factor;
  }
  return 0;
}

double Index::step(int variable) const {
  double sum = std::abs(static_cast<double>(factor_of(variable)));
  for (const auto& [factor, atom] : terms_) {
    const double scale =
        atom->kind == Atom::Kind::Quotient ? static_cast<double>(atom->divisor) : 1;
    sum += std::abs(static_cast<double>(factor)) * atom->operand.step(variable) / scale;
  }
  return sum;
}

std::vector<int> Index::variables() const {
  std::vector<int> found;
  for (const Term& term : terms_) {
    if (term.atom->is_variable()) found.push_back(term.atom->variable);
    for (const int inner : term.atom->operand.variables()) found.push_back(inner);
  }
  return found;
}

std::string Index::to_string() const {
  std::string text;
  for (const auto& [factor, atom] : terms_) {
    text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    if (std::abs(factor) != 1) text += fmt::format("{}*", std::abs(factor));
    if (!atom->is_variable()) {
      text += fmt::format("(({}) {} {})", atom->operand.to_string(),
                          atom->kind == Atom::Kind::Quotient ? '/' : '%', atom->divisor);
    } else if (atom->variable < 0) {
      text += fmt::format("p{}", -1 - atom->variable);
    } else {
      text += fmt::format("i{}", atom->variable);
    }
  }
  if (text.empty()) return std::to_string(constant_);
  if (constant_ != 0) text += fmt::format(" {} {}", constant_ < 0 ? '-' : '+', std::abs(constant_));
  return text;
}

}  // namespace tg::graph

#include "graph/symbol.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>

#include "graph/check.hpp"
#include "runtime/fork.hpp"

namespace tg {
namespace {

using graph::Guard;
using graph::linear_form;
using graph::LinearForm;
using graph::Symbol;
using Kind = Symbol::Kind;

/// Bounds the depth of recursion and the cost of every walk over an expression.
constexpr int max_length = 1024;

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b)
    fail("the size {} + {} overflows 64 bits", a, b);
  return a + b;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  const auto wrapped = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * b);
  if (a == -1 ? b == INT64_MIN : a != 0 && wrapped / a != b)
    fail("the size {} * {} overflows 64 bits", a, b);
  return wrapped;
}

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a % b + (a % b < 0 ? b : 0); }

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

/// The live expressions, by structure.
class Interned {
 public:
  static SymInt get(Symbol symbol) {
    // Never destroyed: a static SymInt may outlive any static table.
    static auto* const table = new Interned;
    return SymInt(table->find_or_add(std::move(symbol)));
  }

 private:
  std::shared_ptr<const Symbol> find_or_add(Symbol symbol) {
    std::vector<std::int64_t> key{static_cast<std::int64_t>(symbol.kind), symbol.constant};
    for (const auto& [factor, operand] : symbol.terms) {
      const Symbol* inner = operand.symbol();
      key.insert(key.end(),
                 {factor, inner ? static_cast<std::int64_t>(inner->id) : 0, operand.hint()});
      if (inner) symbol.length += inner->length;
    }
    if (symbol.length > max_length) {
      fail("a symbolic size has more than {} terms: start again from a new variable", max_length);
    }
    const std::lock_guard lock(mutex_);
    if (symbols_.size() >= sweep_at_) {
      std::erase_if(symbols_, [](const auto& item) { return item.second.expired(); });
      sweep_at_ = 2 * symbols_.size() + 64;
    }
    std::weak_ptr<const Symbol>& slot = symbols_[std::move(key)];
    if (auto known = slot.lock()) return known;
    symbol.id = next_id();
    auto made = std::make_shared<const Symbol>(std::move(symbol));
    slot = made;
    return made;
  }

  runtime::ForkAwareMutex mutex_;
  std::map<std::vector<std::int64_t>, std::weak_ptr<const Symbol>> symbols_;
  std::size_t sweep_at_ = 0;
};

SymInt from_linear(LinearForm form) {
  std::erase_if(form.terms, [](const Symbol::Term& term) { return term.factor == 0; });
  if (form.terms.empty()) return form.constant;
  if (form.terms.size() == 1 && form.terms[0].factor == 1 && form.constant == 0) {
    return form.terms[0].operand;
  }
  Symbol sum{.kind = Kind::Sum, .terms = std::move(form.terms), .constant = form.constant};
  sum.value = sum.min = sum.max = sum.constant;
  for (const auto& [factor, operand] : sum.terms) {
    const std::int64_t first = checked_mul(factor, operand.min());
    const std::int64_t last = checked_mul(factor, operand.max());
    sum.min = checked_add(sum.min, std::min(first, last));
    sum.max = checked_add(sum.max, std::max(first, last));
    sum.value += factor * operand.hint();
  }
  return Interned::get(std::move(sum));
}

/// a + factor * b.
SymInt add_scaled(const SymInt& a, std::int64_t factor, const SymInt& b) {
  if (!a.is_symbolic() && !b.is_symbolic()) {
    return checked_add(a.hint(), checked_mul(factor, b.hint()));
  }
  LinearForm sum = linear_form(a);
  const LinearForm added = linear_form(b);
  sum.constant = checked_add(sum.constant, checked_mul(factor, added.constant));
  const auto age = [](const Symbol::Term& term) { return term.operand.symbol()->id; };
  for (const Symbol::Term& term : added.terms) {
    auto at = std::ranges::lower_bound(sum.terms, age(term), {}, age);
    if (at == sum.terms.end() || age(*at) != age(term)) {
      at = sum.terms.insert(at, {0, term.operand});
    }
    at->factor = checked_add(at->factor, checked_mul(factor, term.factor));
  }
  return from_linear(std::move(sum));
}

/// Splits `value` into divisor * whole + rest, where the terms that divide go to `whole`.
std::pair<SymInt, SymInt> split_multiples(const SymInt& value, std::int64_t divisor) {
  const LinearForm form = linear_form(value);
  LinearForm whole{{}, floor_div(form.constant, divisor)};
  LinearForm rest{{}, floor_mod(form.constant, divisor)};
  for (const auto& [factor, operand] : form.terms) {
    if (factor % divisor == 0) {
      whole.terms.push_back({factor / divisor, operand});
    } else {
      rest.terms.push_back({factor, operand});
    }
  }
  return {from_linear(std::move(whole)), from_linear(std::move(rest))};
}

/// The greatest constant that divides a symbolic value, and what is left.
std::pair<std::int64_t, SymInt> split_factor(const SymInt& value) {
  const LinearForm form = linear_form(value);
  std::int64_t common = form.constant;
  for (const Symbol::Term& term : form.terms) common = std::gcd(common, term.factor);
  return {common, split_multiples(value, common).first};
}

SymInt operation(Kind kind, const SymInt& a, const SymInt& b, std::int64_t value,
                 const std::array<std::int64_t, 4>& extremes) {
  const auto [min, max] = std::ranges::minmax(extremes);
  if (min == max) return value;
  return Interned::get(
      {.kind = kind, .terms = {{1, a}, {1, b}}, .value = value, .min = min, .max = max});
}

SymInt quotient(const SymInt& a, const SymInt& b) {
  const std::int64_t least = std::max<std::int64_t>(b.min(), 1);
  return operation(Kind::Quotient, a, b, floor_div(a.hint(), b.hint()),
                   {floor_div(a.min(), least), floor_div(a.min(), b.max()),
                    floor_div(a.max(), least), floor_div(a.max(), b.max())});
}

/// a / b, if a is plainly a multiple of the symbolic b.
std::optional<SymInt> exact_quotient(const SymInt& a, const SymInt& b) {
  if (!a.is_symbolic()) return std::nullopt;
  const auto [a_factor, a_rest] = split_factor(a);
  const auto [b_factor, b_rest] = split_factor(b);
  if (a_factor % b_factor != 0) return std::nullopt;
  if (a_rest.is_same(b_rest)) return a_factor / b_factor;
  if (const Symbol& product = *a_rest.symbol(); product.kind == Kind::Product) {
    for (const int side : {0, 1}) {
      if (product.terms[side].operand.is_same(b_rest)) {
        return a_factor / b_factor * product.terms[1 - side].operand;
      }
    }
  }
  return std::nullopt;
}

void check_divisor(const SymInt& a, const SymInt& b) {
  if (b <= 0) fail("cannot divide the size {} by {}: it must be positive", a.str(), b.hint());
}

bool decide(const SymInt& left, Guard::Relation relation, const SymInt& right, bool outcome) {
  if (graph::guard_observer) graph::guard_observer->on_guard({left, relation, right, outcome});
  return outcome;
}

/// The bounds of a - b, which are tighter than those of each alone when they share variables.
std::optional<SymInt> difference(const SymInt& a, const SymInt& b) {
  constexpr std::int64_t limit = std::int64_t{1} << 61;
  if (std::min(a.min(), b.min()) < -limit || std::max(a.max(), b.max()) > limit) return {};
  return a - b;
}

bool is_surely_less(const SymInt& a, const SymInt& b) {
  if (a.max() < b.min()) return true;
  if (!a.is_symbolic() || !b.is_symbolic()) return false;
  const auto gap = difference(b, a);
  return gap && gap->min() > 0;
}

std::string bracketed(const SymInt& value) {
  const bool plain = !value.is_symbolic() || value.symbol()->kind == Kind::Variable;
  return plain ? value.str() : "(" + value.str() + ")";
}

std::string sum_text(const Symbol& sum) {
  std::string text;
  const auto append = [&](std::int64_t factor, const std::string& operand) {
    std::string digits = std::to_string(factor).substr(factor < 0 ? 1 : 0);
    if (!text.empty()) text += factor < 0 ? " - " : " + ";
    if (text.empty() && factor < 0) text += "-";
    if (!operand.empty()) digits = digits == "1" ? "" : digits + "*";
    text += digits + operand;
  };
  for (const auto& [factor, operand] : sum.terms) append(factor, bracketed(operand));
  if (sum.constant != 0) append(sum.constant, "");
  return text;
}

}  // namespace

SymInt::SymInt(std::shared_ptr<const Symbol> symbol)
    : value_(symbol->value), max_(symbol->max), symbol_(std::move(symbol)) {}

SymInt SymInt::variable(std::string name, std::int64_t value, std::int64_t min, std::int64_t max) {
  if (value < min || value > max) {
    fail("SymInt::variable: {} is {}, which is outside its bounds [{}, {}]", name, value, min, max);
  }
  return SymInt(std::make_shared<const Symbol>(Symbol{.kind = Kind::Variable,
                                                      .name = std::move(name),
                                                      .value = value,
                                                      .min = min,
                                                      .max = max,
                                                      .id = next_id()}));
}

std::int64_t SymInt::min() const { return symbol_ ? symbol_->min : value_; }

std::int64_t SymInt::guarded_value() const {
  if (min() < max()) decide(*this, Guard::Relation::Equal, value_, true);
  return value_;
}

std::string SymInt::str() const {
  if (!symbol_) return std::to_string(value_);
  if (symbol_->kind == Kind::Variable) return symbol_->name;
  if (symbol_->kind == Kind::Sum) return sum_text(*symbol_);
  const char* sign = "*";
  if (symbol_->kind != Kind::Product) sign = symbol_->kind == Kind::Quotient ? "/" : "%";
  return bracketed(symbol_->terms[0].operand) + sign + bracketed(symbol_->terms[1].operand);
}

SymInt operator+(const SymInt& a, const SymInt& b) { return add_scaled(a, 1, b); }
SymInt operator-(const SymInt& a, const SymInt& b) { return add_scaled(a, -1, b); }

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (!a.is_symbolic()) return add_scaled(0, a.hint(), b);
  if (!b.is_symbolic()) return add_scaled(0, b.hint(), a);
  auto [a_factor, x] = split_factor(a);
  auto [b_factor, y] = split_factor(b);
  if (y.symbol()->id < x.symbol()->id) std::swap(x, y);
  const std::array extremes{checked_mul(x.min(), y.min()), checked_mul(x.min(), y.max()),
                            checked_mul(x.max(), y.min()), checked_mul(x.max(), y.max())};
  return add_scaled(0, checked_mul(a_factor, b_factor),
                    operation(Kind::Product, x, y, x.hint() * y.hint(), extremes));
}

SymInt operator/(const SymInt& a, const SymInt& b) {
  check_divisor(a, b);
  if (b.is_symbolic()) {
    const auto exact = exact_quotient(a, b);
    return exact ? *exact : quotient(a, b);
  }
  if (!a.is_symbolic()) return floor_div(a.hint(), b.hint());
  const auto [whole, rest] = split_multiples(a, b.hint());
  return whole + quotient(rest, b);
}

SymInt operator%(const SymInt& a, const SymInt& b) {
  check_divisor(a, b);
  if (b.is_symbolic() && exact_quotient(a, b)) return 0;
  SymInt rest = b.is_symbolic() ? a : split_multiples(a, b.hint()).second;
  if (rest.min() >= 0 && rest.max() < b.min()) return rest;
  return operation(Kind::Remainder, rest, b, floor_mod(rest.hint(), b.hint()),
                   {0, 0, 0, b.max() - 1});
}

bool operator==(const SymInt& a, const SymInt& b) {
  if (a.is_same(b)) return true;
  if (is_surely_less(a, b) || is_surely_less(b, a)) return false;
  return decide(a, Guard::Relation::Equal, b, a.hint() == b.hint());
}

bool operator<(const SymInt& a, const SymInt& b) {
  if (is_surely_less(a, b)) return true;
  if (graph::is_surely_at_most(b, a)) return false;
  return decide(a, Guard::Relation::Less, b, a.hint() < b.hint());
}

namespace graph {

LinearForm linear_form(const SymInt& value) {
  if (!value.is_symbolic()) return {{}, value.hint()};
  if (value.symbol()->kind == Kind::Sum) return {value.symbol()->terms, value.symbol()->constant};
  return {{{1, value}}, 0};
}

bool is_surely_at_most(const SymInt& a, const SymInt& b) {
  if (a.max() <= b.min() || a.is_same(b)) return true;
  if (!a.is_symbolic() || !b.is_symbolic()) return false;
  const auto gap = difference(b, a);
  return gap && gap->min() >= 0;
}

SymInt substitute(const SymInt& expression, const std::function<SymInt(const SymInt&)>& variable) {
  const Symbol* symbol = expression.symbol();
  if (!symbol) return expression;
  const auto operand = [&](std::size_t i) {
    return substitute(symbol->terms[i].operand, variable);
  };
  switch (symbol->kind) {
    case Kind::Variable: return variable(expression);
    case Kind::Product: return operand(0) * operand(1);
    case Kind::Quotient: return operand(0) / operand(1);
    case Kind::Remainder: return operand(0) % operand(1);
    case Kind::Sum: break;
  }
  SymInt sum = symbol->constant;
  for (std::size_t i = 0; i < symbol->terms.size(); ++i) {
    sum = add_scaled(sum, symbol->terms[i].factor, operand(i));
  }
  return sum;
}

bool Guard::holds(const std::function<SymInt(const SymInt&)>& variable) const {
  const SymInt a = substitute(left, variable);
  const SymInt b = substitute(right, variable);
  return (relation == Relation::Equal ? a == b : a < b) == outcome;
}

}  // namespace graph
}  // namespace tg

#include "schedule/expr.hpp"

#include <algorithm>
#include <unordered_set>

#include "tg/kernel.h"

namespace tg::schedule {
namespace {

using Kind = Expr::Kind;

/// Most expressions are small, and a hash table would cost more than it saves.
constexpr std::size_t most_searched_parts = 48;

void collect(const ExprRef& expr, std::unordered_set<const Expr*>& seen,
             std::vector<ExprRef>& found) {
  if (!expr ||
      (seen.empty() ? std::ranges::find(found, expr) != found.end() : seen.contains(expr.get())))
    return;
  for (const ExprRef& arg : expr->args) collect(arg, seen, found);
  found.push_back(expr);
  if (found.size() <= most_searched_parts) return;
  while (seen.size() < found.size()) seen.insert(found[seen.size()].get());
}

}  // namespace

ExprRef make(Expr expr) { return std::make_shared<const Expr>(std::move(expr)); }

ExprRef constant(DType dtype, std::uint64_t bits) {
  return make({.kind = Kind::Constant, .dtype = dtype, .bits = bits});
}

ExprRef position(DType dtype, Index index) {
  return make({.kind = Kind::Position, .dtype = dtype, .indices = {std::move(index)}});
}

ExprRef load(DType dtype, int array, std::vector<Index> coordinates) {
  return make({.kind = Kind::Load, .dtype = dtype, .id = array, .indices = std::move(coordinates)});
}

ExprRef apply(int opcode, DType dtype, std::vector<ExprRef> args) {
  return make({.kind = Kind::Apply, .dtype = dtype, .id = opcode, .args = std::move(args)});
}

ExprRef cast(ExprRef value, DType dtype) {
  return value->dtype == dtype ? value : apply(TG_OP_CAST, dtype, {std::move(value)});
}

ExprRef result(DType dtype, int reduction) {
  return make({.kind = Kind::Result, .dtype = dtype, .id = reduction});
}

ExprRef within(const Index& index, const Index& bound) {
  if (index.min() >= 0 && index.max() < bound.min()) return nullptr;
  if (index.max() < 0 || index.min() >= bound.max()) return constant(DType::Bool, 0);
  return make({.kind = Kind::Within, .dtype = DType::Bool, .indices = {index, bound}});
}

ExprRef both(ExprRef a, ExprRef b) {
  if (!a || !b) return a ? a : b;
  return apply(TG_OP_AND, DType::Bool, {std::move(a), std::move(b)});
}

ExprRef where(const ExprRef& condition, ExprRef value, std::uint64_t fill) {
  if (!condition) return value;
  const DType dtype = value->dtype;
  return apply(TG_OP_SELECT, dtype, {condition, std::move(value), constant(dtype, fill)});
}

Rewriter::Rewriter(const Substitution& substitution)
    : rule_([&substitution](Expr expr) {
        for (Index& index : expr.indices) index = index.substituted(substitution);
        return make(std::move(expr));
      }) {}

ExprRef Rewriter::operator()(const ExprRef& expr) {
  if (!expr) return nullptr;
  if (const auto found = done_.find(expr); found != done_.end()) return found->second;
  Expr copy = *expr;
  for (ExprRef& arg : copy.args) arg = (*this)(arg);
  return done_[expr] = rule_(std::move(copy));
}

Rewriter replacing_results(std::vector<ExprRef> values) {
  return Rewriter([values = std::move(values)](Expr expr) {
    return expr.kind == Kind::Result ? values.at(expr.id) : make(std::move(expr));
  });
}

std::vector<ExprRef> parts(const std::vector<ExprRef>& roots) {
  std::unordered_set<const Expr*> seen;
  std::vector<ExprRef> found;
  found.reserve(16);
  for (const ExprRef& root : roots) collect(root, seen, found);
  return found;
}

bool depends_on(const ExprRef& expr, int variable) {
  return std::ranges::any_of(parts({expr}), [&](const ExprRef& part) {
    return std::ranges::any_of(part->indices,
                               [&](const Index& index) { return index.uses(variable); });
  });
}

int opcode_cost(int opcode) {
  if (opcode >= TG_OP_EXP && opcode <= TG_OP_POW) return 16;
  return opcode == TG_OP_DIV || opcode == TG_OP_REM || opcode == TG_OP_SQRT ? 8 : 1;
}

}  // namespace tg::schedule

#include "schedule/stage.hpp"

#include <algorithm>

namespace tg::schedule {

std::int64_t volume(std::span<const Axis> axes) {
  std::int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

bool Factor::uses(int variable) const {
  return std::ranges::any_of(dims, [&](const Dim& dim) { return dim.coordinate.uses(variable); });
}

Substitution Factor::coordinates() const {
  Substitution substitution;
  for (const Dim& dim : dims) substitution[dim.variable] = dim.coordinate;
  return substitution;
}

Axes Stage::all_axes() const {
  Axes all = axes;
  all.insert(all.end(), reduce_axes.begin(), reduce_axes.end());
  return all;
}

std::vector<ExprRef> Stage::body() const {
  std::vector<ExprRef> roots;
  for (const Reduction& reduction : reductions) {
    roots.insert(roots.end(), {reduction.value, reduction.position, reduction.factor});
  }
  for (const Factor& factor : factors) roots.push_back(factor.value);
  return roots;
}

std::vector<ExprRef> Stage::epilogue() const {
  std::vector<ExprRef> roots;
  roots.reserve(lookups.size() + stores.size());
  for (const Lookup& lookup : lookups) roots.push_back(lookup.index);
  for (const Store& store : stores) roots.push_back(store.value);
  return roots;
}

void Stage::rewrite(Rewriter& rewriter) {
  for (Reduction& reduction : reductions) {
    for (ExprRef* expr : {&reduction.value, &reduction.position, &reduction.factor}) {
      *expr = rewriter(*expr);
    }
  }
  for (Factor& factor : factors) factor.value = rewriter(factor.value);
  for (Lookup& lookup : lookups) lookup.index = rewriter(lookup.index);
  for (Store& store : stores) store.value = rewriter(store.value);
}

void Stage::substitute(const Substitution& substitution) {
  Rewriter rewriter(substitution);
  rewrite(rewriter);
  for (Factor& factor : factors) {
    for (Factor::Dim& dim : factor.dims) dim.coordinate = dim.coordinate.substituted(substitution);
  }
  for (Store& store : stores) {
    for (Index& coordinate : store.coordinates) coordinate = coordinate.substituted(substitution);
  }
}

std::vector<Access> accesses(const Stage& stage) {
  std::vector<Access> found;
  const auto add_loads = [&](const std::vector<ExprRef>& roots, bool in_body) {
    for (const ExprRef& part : parts(roots)) {
      if (part->kind != Expr::Kind::Load) continue;
      found.push_back({part->id, part->dtype, part->indices, false, in_body});
    }
  };
  for (const Factor& factor : stage.factors) {
    const Substitution coordinates = factor.coordinates();
    add_loads({Rewriter(coordinates)(factor.value)}, true);
  }
  if (!stage.is_contraction()) add_loads(stage.body(), true);
  add_loads(stage.epilogue(), false);
  for (const Store& store : stage.stores) {
    found.push_back({store.array, store.value->dtype, store.coordinates, true, false});
  }
  return found;
}

std::vector<int> arrays_read(const Stage& stage) {
  std::vector<int> arrays;
  for (const auto& roots : {stage.body(), stage.epilogue()}) {
    for (const ExprRef& part : parts(roots)) {
      if (part->kind == Expr::Kind::Load) arrays.push_back(part->id);
    }
  }
  std::ranges::sort(arrays);
  arrays.erase(std::unique(arrays.begin(), arrays.end()), arrays.end());
  return arrays;
}

std::int64_t cost(const std::vector<ExprRef>& roots) {
  std::int64_t total = 0;
  for (const ExprRef& part : parts(roots)) {
    if (part->kind == Expr::Kind::Apply) total += opcode_cost(part->id);
    if (!part->indices.empty()) ++total;
  }
  return total;
}

std::int64_t Array::bytes() const {
  std::int64_t last = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 0) return 0;
    last += (shape[dim] - 1) * strides[dim];
  }
  return (last + 1) * element_size(dtype);
}

Index Array::address(const std::vector<Index>& coordinates) const {
  Index sum = origin;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) sum = sum + coordinates[dim] * strides[dim];
  return sum.recombined();
}

void Array::lay_out(std::span<const int> order) {
  strides.resize(shape.size());
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
}

}  // namespace tg::schedule

#include "graph/rewrite.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "graph/strided.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::graph {
namespace {

using Rewritten = std::optional<FlatNode>;

FlatNode replaced(const FlatNode& node, Op op, std::vector<int> sources) {
  return {.op = std::move(op),
          .dtype = node.dtype,
          .shape = node.shape,
          .sources = std::move(sources),
          .root = node.root,
          .held = node.held};
}

FlatNode same_as(const FlatNode& node, int source) { return replaced(node, op::Copy{}, {source}); }

/// The map of a View that neither pads nor shifts.
const AffineMap* plain_map(const FlatNode& node) {
  const auto* view = node.as<op::View>();
  return view != nullptr && !view->padded && node.parameters.empty() ? &view->map : nullptr;
}

bool is_one(const FlatNode& node) {
  const auto* constant = node.as<op::Const>();
  if (constant == nullptr) return false;
  if (!is_floating_point(node.dtype)) return constant->bits == 1;
  return sdk::float_from_bits(static_cast<int>(node.dtype), constant->bits) == 1;
}

Rewritten drop_identity_view(const FlatGraph& graph, const FlatNode& node) {
  const AffineMap* map = plain_map(node);
  if (!node.is<op::Reshape>() && (map == nullptr || *map != identity_map(node.shape.size()))) {
    return {};
  }
  if (graph[node.sources[0]].shape != node.shape) return {};
  return same_as(node, node.sources[0]);
}

Rewritten view_constant(const FlatGraph& graph, const FlatNode& node) {
  const auto* view = node.as<op::View>();
  if (view != nullptr ? view->padded : !node.is<op::Reshape>()) return {};
  const FlatNode& source = graph[node.sources[0]];
  if (!source.is<op::Const, op::Scalar>()) return {};
  FlatNode constant = replaced(node, source.op, {});
  constant.parameters = source.parameters;
  return constant;
}

Rewritten join_reshapes(const FlatGraph& graph, const FlatNode& node) {
  if (!node.is<op::Reshape>() || !graph[node.sources[0]].is<op::Reshape>()) return {};
  return replaced(node, op::Reshape{}, graph[node.sources[0]].sources);
}

Rewritten join_views(const FlatGraph& graph, const FlatNode& node) {
  const AffineMap* outer = plain_map(node);
  const AffineMap* inner = outer != nullptr ? plain_map(graph[node.sources[0]]) : nullptr;
  if (inner == nullptr) return {};
  AffineMap map;
  for (const AffineRow& row : *inner) {
    AffineRow joined{std::vector<std::int64_t>(node.shape.size()), row.offset};
    for (std::size_t middle = 0; middle < outer->size(); ++middle) {
      joined.offset += row.steps[middle] * (*outer)[middle].offset;
      for (std::size_t dim = 0; dim < node.shape.size(); ++dim) {
        joined.steps[dim] += row.steps[middle] * (*outer)[middle].steps[dim];
      }
    }
    map.push_back(std::move(joined));
  }
  return replaced(node, op::View{std::move(map)}, graph[node.sources[0]].sources);
}

Rewritten drop_factor_one(const FlatGraph& graph, const FlatNode& node) {
  const bool product = node.applies(Alu::Mul);
  if (!product && !node.applies(Alu::Div)) return {};
  if (is_one(graph[node.sources[1]])) return same_as(node, node.sources[0]);
  if (product && is_one(graph[node.sources[0]])) return same_as(node, node.sources[1]);
  return {};
}

/// y * (1 / sqrt x). Where the second factor is broadcast, a product is cheaper than a quotient.
Rewritten divide_by_root(const FlatGraph& graph, const FlatNode& node) {
  for (int side = 0; node.applies(Alu::Mul) && side < 2; ++side) {
    const FlatNode& factor = graph[node.sources[side]];
    if (factor.applies(Alu::Div) && is_one(graph[factor.sources[0]]) &&
        graph[factor.sources[1]].applies(Alu::Sqrt))
      return replaced(node, factor.op, {node.sources[1 - side], factor.sources[1]});
  }
  return {};
}

Rewritten drop_identity_cast(const FlatGraph& graph, const FlatNode& node) {
  if (!node.applies(Alu::Cast) && !node.applies(Alu::Bitcast)) return {};
  if (graph[node.sources[0]].dtype != node.dtype) return {};
  return same_as(node, node.sources[0]);
}

Rewritten cancel_negations(const FlatGraph& graph, const FlatNode& node) {
  if (!node.applies(Alu::Neg) && !node.applies(Alu::Not)) return {};
  const FlatNode& source = graph[node.sources[0]];
  if (source.op != node.op) return {};
  return same_as(node, source.sources[0]);
}

Rewritten settle_select(const FlatGraph& graph, const FlatNode& node) {
  if (!node.applies(Alu::Select)) return {};
  const auto* condition = graph[node.sources[0]].as<op::Const>();
  if (condition == nullptr) return {};
  return same_as(node, node.sources[condition->bits != 0 ? 1 : 2]);
}

/// Sum(broadcast * broadcast). A half product is rounded, which a contraction would not do.
Rewritten find_contraction(const FlatGraph& graph, const FlatNode& node) {
  const auto* reduce = node.as<op::Reduce>();
  if (reduce == nullptr || reduce->fold != Fold::Sum) return {};
  const FlatNode& product = graph[node.sources[0]];
  if (!product.applies(Alu::Mul) || sdk::is_half(static_cast<int>(node.dtype))) return {};

  std::vector<int> order;
  for (int dim = 0; dim < std::ssize(product.shape); ++dim) {
    if (!std::ranges::binary_search(reduce->dims, dim)) order.push_back(dim);
  }
  const std::vector<int> kept = order;
  order.insert(order.end(), reduce->dims.begin(), reduce->dims.end());

  op::Contract contract{.accumulator = node.dtype};
  std::vector<int> sources;
  for (const int factor : product.sources) {
    const AffineMap* map = plain_map(graph[factor]);
    const auto is_broadcast = [&](int dim) {
      return product.shape[dim].max > 1 &&
             std::ranges::all_of(*map, [&](const AffineRow& row) { return row.steps[dim] == 0; });
    };
    if (map == nullptr || std::ranges::none_of(kept, is_broadcast)) return {};
    AffineMap& permuted = contract.maps.emplace_back();
    for (const AffineRow& row : *map) {
      permuted.push_back({.offset = row.offset});
      for (const int dim : order) permuted.back().steps.push_back(row.steps[dim]);
    }
    sources.push_back(graph[factor].sources[0]);
  }
  FlatNode contraction = replaced(node, std::move(contract), std::move(sources));
  for (const int dim : reduce->dims) contraction.reduced.push_back(product.shape[dim]);
  return contraction;
}

constexpr std::array rule_table{
    Rule{"drop_identity_view", drop_identity_view}, Rule{"view_constant", view_constant},
    Rule{"join_reshapes", join_reshapes},           Rule{"join_views", join_views},
    Rule{"drop_factor_one", drop_factor_one},       Rule{"drop_identity_cast", drop_identity_cast},
    Rule{"cancel_negations", cancel_negations},     Rule{"settle_select", settle_select},
    Rule{"find_contraction", find_contraction},     Rule{"divide_by_root", divide_by_root},
};

bool apply_first(std::span<const Rule> rules, const FlatGraph& graph, FlatNode& node) {
  for (const Rule& rule : rules) {
    if (Rewritten result = rule.apply(graph, node)) {
      node = std::move(*result);
      return true;
    }
  }
  return false;
}

std::uint64_t hash(const FlatNode& node) {
  std::uint64_t state = node.op.index();
  const auto mix = [&](std::uint64_t word) {
    state = (state ^ state >> 29) * 0x9E3779B97F4A7C15 + word;
  };
  for (const int source : node.sources) mix(source);
  for (const int parameter : node.parameters) mix(parameter);
  for (const Extent& extent : node.shape) mix(extent.max);
  if (const auto* constant = node.as<op::Const>()) mix(constant->bits);
  if (const auto* view = node.as<op::View>()) {
    for (const AffineRow& row : view->map) mix(row.offset);
  }
  return state;
}

bool are_equal(const FlatNode& a, const FlatNode& b) {
  return a.op == b.op && a.dtype == b.dtype && a.shape == b.shape && a.reduced == b.reduced &&
         a.sources == b.sources && a.parameters == b.parameters;
}

}  // namespace

std::span<const Rule> rewrite_rules() { return rule_table; }

FlatGraph rewrite(FlatGraph graph, std::span<const Rule> rules) {
  std::unordered_multimap<std::uint64_t, int> seen;
  for (int position = 0; position < std::ssize(graph); ++position) {
    FlatNode& node = graph[position];
    for (int& source : node.sources) {
      if (graph[source].is<op::Copy>()) source = graph[source].sources[0];
    }
    while (apply_first(rules, graph, node)) {
    }
    if (node.is<op::Input, op::Copy>()) continue;
    const std::uint64_t key = hash(node);
    const auto [first, last] = seen.equal_range(key);
    const auto twin = std::find_if(
        first, last, [&](const auto& entry) { return are_equal(graph[entry.second], node); });
    if (twin == last) {
      seen.emplace(key, position);
    } else {
      node = same_as(node, twin->second);
    }
  }
  return graph;
}

}  // namespace tg::graph

// Which nodes are worth their memory traffic, and which are cheaper to compute again.
#include <algorithm>
#include <utility>

#include "schedule/opcodes.hpp"
#include "schedule/schedule.hpp"

namespace tg::schedule {
namespace {

using graph::FlatGraph;
using graph::FlatNode;
using graph::numel;
namespace op = graph::op;

// Instructions for each element that may be repeated: for each of several users, for each element
// of a broadcast, and each time that a contraction stages its operand.
constexpr int cheap_to_share = 10;
constexpr int cheap_to_broadcast = 7;
constexpr int cheap_to_stage = 3;
constexpr int many_rows = 64;
/// Nested divisions grow an index exponentially.
constexpr int most_reshapes = 3;
constexpr int most_contexts = 6;

bool is_view(const FlatNode& node) { return node.is<op::View, op::Reshape>(); }
bool is_pointwise(const FlatNode& node) { return node.is<op::Elementwise, op::Copy>(); }
bool takes_epilogue(const FlatNode& node) {
  return node.is<op::Reduce, op::Contract, op::Gather>();
}

double bytes_of(const FlatNode& node) {
  return static_cast<double>(numel(node.shape)) * static_cast<double>(element_size(node.dtype));
}

/// What it takes to compute a node from stored ones.
struct Region {
  int nodes = 0;
  int cost = 0;
  int arrays = 0;
  int parameters = 0;
  int reshapes = 0;
  double bytes = 0;

  void operator+=(const Region& other) {
    nodes += other.nodes;
    cost += other.cost;
    arrays += other.arrays;
    parameters += other.parameters;
    reshapes = std::max(reshapes, other.reshapes);
    bytes += other.bytes;
  }
};

class Chooser {
 public:
  Chooser(const FlatGraph& graph, const Limits& limits)
      : graph_(graph),
        limits_(limits),
        stored_(graph.size()),
        uses_(graph.size()),
        sole_user_(graph.size(), unused),
        contexts_(graph.size()),
        regions_(graph.size()),
        visited_(graph.size()) {}

  Storage choose(bool fuse) {
    count_uses();
    for (int node = 0; node < std::ssize(graph_); ++node) {
      const FlatNode& flat = graph_[node];
      if (!is_live(node)) continue;
      if (flat.root || takes_epilogue(flat) || flat.is<op::Input, op::Update, op::Scatter>() ||
          (!fuse && is_pointwise(flat))) {
        stored_[node] = true;
      }
      if (takes_epilogue(flat)) store_epilogue(node);
    }
    find_contexts();
    for (int node = 0; node < std::ssize(graph_); ++node) {
      if (is_live(node)) visit(node);
    }
    return {std::move(stored_), std::move(uses_)};
  }

 private:
  static constexpr int unused = -1;
  static constexpr int several = -2;

  bool is_live(int node) const { return graph_[node].root || uses_[node] > 0; }

  void count_uses() {
    for (int node = static_cast<int>(graph_.size()); node-- > 0;) {
      if (!is_live(node)) continue;
      for (const int source : graph_[node].sources) {
        ++uses_[source];
        int& user = sole_user_[source];
        user = user == unused || user == node ? node : several;
      }
    }
  }

  /// Stores the end of the pointwise chain that follows a node, so that it becomes its epilogue.
  void store_epilogue(int start) {
    int end = start;
    int node = start;
    for (int steps = 0; steps < limits_.nodes / 4 && !graph_[node].root; ++steps) {
      node = sole_user_[node];
      if (node < 0) break;
      const FlatNode& flat = graph_[node];
      const auto* view = flat.as<op::View>();
      if (is_pointwise(flat)) {
        end = node;
      } else if (!is_view(flat) || (view != nullptr && view->padded) ||
                 numel(flat.shape) != numel(graph_[start].shape)) {
        break;
      }
    }
    stored_[end] = true;
  }

  /// A context is a place where a node is evaluated: a stage, or a path through a view into one.
  void find_contexts() {
    for (int node = static_cast<int>(graph_.size()); node-- > 0;) {
      if (!is_live(node)) continue;
      const std::int64_t own = std::int64_t{node} * most_contexts;
      std::vector<std::int64_t> passed{own};
      if (!stored_[node] && is_view(graph_[node])) {
        for (int i = 1; i < std::ssize(contexts_[node]); ++i) passed.push_back(own + i);
      } else if (!stored_[node] && contexts_[node].size() == 1) {
        passed = contexts_[node];
      }
      for (const int source : graph_[node].sources) {
        std::vector<std::int64_t>& contexts = contexts_[source];
        for (const std::int64_t context : passed) {
          if (contexts.size() < most_contexts && std::ranges::count(contexts, context) == 0) {
            contexts.push_back(context);
          }
        }
      }
    }
  }

  /// The node that a chain of views shows.
  int base_of(int node) const {
    while (!stored_[node] && is_view(graph_[node])) node = graph_[node].sources[0];
    return node;
  }

  Region own_region(int node) const {
    const FlatNode& flat = graph_[node];
    const auto* pointwise = flat.as<op::Elementwise>();
    return {.nodes = 1,
            .cost = pointwise != nullptr ? opcode_cost(opcode_of(pointwise->alu)) : 0,
            .parameters = static_cast<int>(flat.parameters.size())};
  }

  Region region_of(int node) const {
    if (stored_[node]) return {.nodes = 1, .arrays = 1, .bytes = bytes_of(graph_[node])};
    if (!is_view(graph_[node])) return regions_[node];
    const FlatNode& source = graph_[graph_[node].sources[0]];
    Region region = region_of(graph_[node].sources[0]);
    region += own_region(node);
    region.reshapes += graph_[node].is<op::Reshape>() && moves_elements(node) ? 1 : 0;
    region.bytes *= std::min(1.0, bytes_of(graph_[node]) / std::max(1.0, bytes_of(source)));
    return region;
  }

  /// Whether a Reshape does more than add and drop dimensions of size 1.
  bool moves_elements(int node) const {
    const auto squeezed = [&](int position) {
      std::vector<graph::Extent> shape = graph_[position].shape;
      std::erase(shape, graph::Extent{});
      return shape;
    };
    return squeezed(node) != squeezed(graph_[node].sources[0]);
  }

  /// Pointwise nodes that are reached twice count once, since they have the same coordinates.
  Region measure(int start) {
    ++walk_;
    Region region = own_region(start);
    pending_ = graph_[start].sources;
    while (!pending_.empty()) {
      const int node = pending_.back();
      pending_.pop_back();
      if (std::exchange(visited_[node], walk_) == walk_) continue;
      if (stored_[node] || !is_pointwise(graph_[node])) {
        region += region_of(node);
        continue;
      }
      region += own_region(node);
      pending_.insert(pending_.end(), graph_[node].sources.begin(), graph_[node].sources.end());
    }
    return region;
  }

  bool fits(const Region& region) const {
    // Two bindings are left for the result and the status word.
    return region.nodes <= limits_.nodes && region.arrays + 2 <= limits_.bindings &&
           region.parameters <= limits_.parameters && region.reshapes <= most_reshapes;
  }

  /// Stores the node's largest source that is not stored yet.
  bool cut_below(int node) {
    int largest = -1;
    for (const int source : graph_[node].sources) {
      if (stored_[source]) continue;
      if (largest < 0 || region_of(source).nodes > region_of(largest).nodes) largest = source;
    }
    if (largest < 0) return false;
    const int base = base_of(largest);
    stored_[!stored_[base] && is_pointwise(graph_[base]) ? base : largest] = true;
    return true;
  }

  void store_if_costlier(int node, int cheap) {
    const int base = base_of(node);
    // A single element is computed outside the loops.
    if (regions_[base].cost > cheap && numel(graph_[base].shape) > 1) stored_[base] = true;
  }

  bool is_worth_sharing(int node) const {
    const Region& region = regions_[node];
    if (numel(graph_[node].shape) == 1) return region.nodes > limits_.nodes / 8;
    const auto users = static_cast<double>(contexts_[node].size());
    return region.cost > cheap_to_share || region.nodes > limits_.nodes / 8 ||
           users * region.bytes > region.bytes + (users + 1) * bytes_of(graph_[node]);
  }

  void visit(int node) {
    const FlatNode& flat = graph_[node];
    if (flat.is<op::View>() && numel(flat.shape) / 2 >= numel(graph_[flat.sources[0]].shape)) {
      store_if_costlier(flat.sources[0], cheap_to_broadcast);
    }
    if (flat.is<op::Contract>()) {
      const double terms =
          static_cast<double>(numel(flat.shape)) * static_cast<double>(numel(flat.reduced));
      const auto reuse = [&](int side) {
        return terms / static_cast<double>(numel(graph_[flat.sources[side]].shape));
      };
      for (int side = 0; side < 2; ++side) {
        // A matrix-vector product stages nothing, and would compute its vector again for each row.
        const bool is_vector = reuse(side) >= many_rows && reuse(1 - side) <= 1;
        if (reuse(side) > 1) store_if_costlier(flat.sources[side], is_vector ? 0 : cheap_to_stage);
      }
    }
    // What is written may read the old array, which can be reused only once it has been read.
    if (flat.is<op::Update, op::Scatter>() && uses_[flat.sources[0]] > 1 &&
        region_of(flat.sources.back()).arrays > 0) {
      const int base = base_of(flat.sources.back());
      if (base != flat.sources[0]) stored_[base] = true;
    }
    do {
      regions_[node] = is_view(flat) && !stored_[node] ? region_of(node) : measure(node);
    } while (!fits(regions_[node]) && cut_below(node));
    if (is_pointwise(flat) && contexts_[node].size() > 1 && is_worth_sharing(node)) {
      stored_[node] = true;
    }
  }

  const FlatGraph& graph_;
  const Limits& limits_;
  std::vector<bool> stored_;
  std::vector<int> uses_;
  std::vector<int> sole_user_;
  std::vector<std::vector<std::int64_t>> contexts_;
  std::vector<Region> regions_;
  std::vector<int> visited_;
  std::vector<int> pending_;
  int walk_ = 0;
};

}  // namespace

Storage choose_storage(const FlatGraph& graph, const Limits& limits, bool fuse) {
  return Chooser(graph, limits).choose(fuse);
}

}  // namespace tg::schedule

#include "schedule/memory.hpp"

#include <map>

namespace tg::schedule {
namespace {

using graph::op::Input;

class Planner {
 public:
  Planner(const graph::FlatGraph& graph, const std::vector<Array>& arrays,
          const std::vector<Usage>& dispatches)
      : graph_(graph),
        arrays_(arrays),
        dispatches_(dispatches),
        first_use_(arrays.size(), -1),
        last_use_(arrays.size(), -1),
        outlives_(arrays.size()) {
    plan_.buffer_of.assign(arrays.size(), -1);
    for (int step = 0; step < std::ssize(dispatches); ++step) {
      for (const int array : dispatches[step].arrays) {
        if (first_use_[array] < 0) first_use_[array] = step;
        last_use_[array] = step;
      }
    }
  }

  MemoryPlan plan() {
    find_kept();
    // A chain of copies may hand one buffer on to an array that is kept.
    is_handed_out_ = outlives_;
    for (std::size_t step = dispatches_.size(); step-- > 0;) {
      const Usage& usage = dispatches_[step];
      if (can_skip(static_cast<int>(step)) && is_handed_out_[usage.copied_to])
        is_handed_out_[usage.copied_from] = true;
    }
    for (int step = 0; step < std::ssize(dispatches_); ++step) run(step);
    for (const int node : plan_.kept) {
      if (plan_.buffer_of[node] < 0) plan_.buffer_of[node] = add({});
    }
    return std::move(plan_);
  }

 private:
  bool is_input(int array) const { return array < std::ssize(graph_) && graph_[array].is<Input>(); }

  /// A held node that is not stored may be computed later, from the nearest nodes that are.
  void find_kept() {
    std::vector<bool> needed(graph_.size());
    for (int node = static_cast<int>(graph_.size()); node-- > 0;) {
      const graph::FlatNode& flat = graph_[node];
      if (!needed[node] && !flat.held && !flat.root) continue;
      outlives_[node] = flat.root || is_input(node) || last_use_[node] >= 0;
      if (!outlives_[node]) {
        for (const int source : flat.sources) needed[source] = true;
      } else if (!is_input(node)) {
        plan_.kept.push_back(node);
      }
    }
  }

  bool can_skip(int step) const {
    const int source = dispatches_[step].copied_from;
    // An array has one buffer throughout, so an earlier write to the copy would hit the source.
    return source >= 0 && last_use_[source] == step && !outlives_[source] &&
           first_use_[dispatches_[step].copied_to] == step;
  }

  int add(const MemoryPlan::Buffer& buffer) {
    plan_.buffers.push_back(buffer);
    return static_cast<int>(plan_.buffers.size()) - 1;
  }

  /// The closest fit among the free buffers. One that outlives the plan must waste little.
  int acquire(int array) {
    if (is_input(array)) return add({.input = array});
    const std::int64_t bytes = arrays_[array].bytes();
    const std::int64_t largest = is_handed_out_[array] ? bytes + bytes / 8 : bytes * 4;
    auto fit = free_.lower_bound(bytes);
    if (fit == free_.end() || fit->first > largest) {
      if (fit == free_.begin() || std::prev(fit)->first < bytes / 2) return add({.bytes = bytes});
      --fit;
      plan_.buffers[fit->second].bytes = bytes;
    }
    return free_.extract(fit).mapped();
  }

  void run(int step) {
    const Usage& usage = dispatches_[step];
    std::vector<int>& buffer_of = plan_.buffer_of;
    plan_.skipped.push_back(can_skip(step));
    if (plan_.skipped.back()) {
      const int source = usage.copied_from;
      const int buffer = buffer_of[source] >= 0 ? buffer_of[source] : acquire(source);
      buffer_of[source] = buffer_of[usage.copied_to] = buffer;
      plan_.buffers[buffer].overwritten = plan_.buffers[buffer].input >= 0;
      return;
    }
    for (const int array : usage.arrays) {
      if (buffer_of[array] < 0) buffer_of[array] = acquire(array);
    }
    for (const int array : usage.arrays) {
      const MemoryPlan::Buffer& buffer = plan_.buffers[buffer_of[array]];
      if (last_use_[array] != step || outlives_[array] || buffer.input >= 0) continue;
      // Before its equals, since the latest to be freed is the likeliest to be in cache.
      free_.emplace_hint(free_.lower_bound(buffer.bytes), buffer.bytes, buffer_of[array]);
    }
  }

  const graph::FlatGraph& graph_;
  const std::vector<Array>& arrays_;
  const std::vector<Usage>& dispatches_;
  std::vector<int> first_use_;
  std::vector<int> last_use_;
  std::vector<bool> outlives_;
  std::vector<bool> is_handed_out_;
  std::multimap<std::int64_t, int> free_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const graph::FlatGraph& graph, const std::vector<Array>& arrays,
                       const std::vector<Usage>& dispatches) {
  return Planner(graph, arrays, dispatches).plan();
}

}  // namespace tg::schedule

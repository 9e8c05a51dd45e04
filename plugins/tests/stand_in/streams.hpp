// What the stand-ins for CUDA and HIP have in common: a thread's current device, events and graphs.
#pragma once

#include <array>
#include <chrono>
#include <optional>

#include "ledger.hpp"

namespace stand_in {

struct Device {
  int fault = 0;
  Memory memory;
  Memory pinned{true};
  Objects objects;

  void* pin(std::size_t bytes, unsigned flags) {
    require(flags == 0, "pinned memory has no flags");
    return pinned.bytes_at(pinned.allocate(bytes), 1);
  }

  bool is_empty() const { return memory.empty() && pinned.empty() && objects.empty(); }
};

/// Each stand-in defines it. Throws if there is none, or if it is lost.
Device& current();

template <typename Kind>
Kind& add(Kind** handle) {
  return current().objects.add(handle);
}

template <typename Kind>
std::shared_ptr<Kind> find(Kind* handle) {
  return current().objects.find(handle);
}

struct Event : Counted, std::enable_shared_from_this<Event> {
  using Clock = std::chrono::steady_clock;

  void record(const std::shared_ptr<Queue>& stream) {
    require(queue.expired(), "recording an event again is implemented");
    queue = stream;
    stream->work.emplace_back([held = shared_from_this()] { held->time = Clock::now(); });
  }

  /// Each query that fails lets one piece of work run.
  void query() const {
    if (time) return;
    step();
    throw Status{vendor.not_ready};
  }

  void synchronize() const {
    while (!time) step();
  }

  float milliseconds_to(const Event& end) const {
    require(is_timed && end.is_timed, "the events are timed");
    if (!time || !end.time) throw Status{vendor.not_ready};
    return std::chrono::duration<float, std::milli>(*end.time - *time).count();
  }

  void step() const {
    require(!queue.expired(), "an event that is waited for is on a live stream");
    queue.lock()->step();
  }

  bool is_timed = false;
  std::weak_ptr<Queue> queue;
  std::optional<Clock::time_point> time;
};

struct Node {
  /// Null for a copy.
  const void* function = nullptr;
  Work work;
};

/// Only a chain is implemented.
template <typename VendorNode>
struct Graph : Counted {
  VendorNode* append(std::span<VendorNode* const> before, Node node) {
    require(nodes.empty() ? before.empty() : before.size() == 1 && before[0] == &nodes.back(),
            "each node depends on the one before");
    return &nodes.emplace_back(VendorNode{std::move(node)});
  }

  std::deque<VendorNode> nodes;
};

template <typename VendorGraph>
struct Executable : Counted {
  void instantiate(VendorGraph* source) {
    graph = source;
    for (const Node& node : find(graph)->nodes) work[&node] = node.work;
    ++controls().graphs;
  }

  void update(const Node* node, Node fresh) {
    find(graph);
    require(work.contains(node) && node->function == fresh.function,
            "an update keeps a node of the graph what it is");
    if (controls().graph_updates_fail) throw Status{vendor.misuse};
    work[node] = std::move(fresh.work);
  }

  void launch(Queue& stream) {
    for (const Node& node : find(graph)->nodes) stream.work.push_back(work.at(&node));
    ++controls().graph_launches;
  }

  VendorGraph* graph = nullptr;
  std::map<const Node*, Work> work;
};

}  // namespace stand_in

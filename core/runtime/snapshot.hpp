#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/flat_graph.hpp"
#include "graph/node.hpp"

namespace tg::runtime {

/// Equal for two graphs exactly when their FlatGraphs are.
using Key = std::vector<std::uint64_t>;

/// A lazy Copy between two devices.
struct Transfer {
  graph::NodeRef copy;
  graph::NodeRef source;
};

/// The lazy graph below some roots, on one device. Each device reuses one, so that a warm realize
/// allocates nothing for it. It needs the device's lock, and means nothing once that is let go.
class Snapshot {
 public:
  /// Walks from those of the roots that are lazy and on the device. If it meets lazy Copies from
  /// other devices, it adds them to `transfers` and returns false.
  bool take(std::span<const graph::NodeRef> roots, Device device, std::vector<Transfer>& transfers);
  /// Leaves out of the key what may differ when the graph runs on other inputs: their strides,
  /// whether they keep packed copies, and what is held.
  void generalize();

  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  /// Sources come before their users.
  const graph::NodeRef& node(int position) const { return *entries_[position].ref; }
  const Key& key() const { return key_; }
  std::span<const std::uint64_t> parameters() const { return parameters_; }
  /// The expressions that `parameters` are the present values of.
  std::vector<SymInt> parameter_expressions() const;
  graph::FlatGraph flatten() const;

 private:
  struct Entry {
    /// One of the references that keep it alive; a copy would disturb their count.
    const graph::NodeRef* ref;
    /// References from inside the graph.
    int uses = 0;
    int first_parameter = 0;
    bool root = false;
    bool held = false;
  };
  struct Frame {
    const graph::NodeRef* ref;
    std::size_t next_source = 0;
  };

  void walk_from(const graph::NodeRef& root, std::vector<Transfer>& transfers);
  void encode_all(bool general);
  void encode(Entry& entry, bool general);
  void encode(const graph::Shape& shape);
  std::vector<graph::Extent> extents(const graph::Shape& shape) const;

  std::uint64_t walk_ = 0;
  std::vector<Frame> stack_;
  std::vector<Entry> entries_;
  Key key_;
  std::vector<std::uint64_t> parameters_;
  /// The parameter of each symbolic size.
  std::unordered_map<const graph::Symbol*, int> symbols_;
};

}  // namespace tg::runtime

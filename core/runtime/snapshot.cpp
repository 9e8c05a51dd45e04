#include "runtime/snapshot.hpp"

#include <algorithm>
#include <type_traits>

#include "graph/check.hpp"
#include "runtime/stored.hpp"

namespace tg::runtime {
namespace {

using graph::Node;
using graph::NodeRef;
namespace op = graph::op;

/// Appends an op's fields to a key. Each list follows its length, so no two ops read alike.
struct OpEncoder {
  Key& key;

  template <typename... Fields>
  void add(const Fields&... fields) const {
    ((*this)(fields), ...);
  }

  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void operator()(T value) const {
    key.push_back(static_cast<std::uint64_t>(value));
  }

  template <typename T>
  void operator()(const std::vector<T>& list) const {
    key.push_back(list.size());
    for (const T& item : list) (*this)(item);
  }

  template <typename T>
    requires std::is_empty_v<T>
  void operator()(const T&) const {}

  // Each names all the fields, so that it stops compiling when one is added.
  // clang-format off
  void operator()(const graph::AffineRow& row) const { const auto& [a, b, c] = row; add(a, b, c); }
  void operator()(const op::Const& op) const { const auto& [a] = op; add(a); }
  void operator()(const op::Elementwise& op) const { const auto& [a] = op; add(a); }
  void operator()(const op::View& op) const { const auto& [a, b, c] = op; add(a, b, c); }
  void operator()(const op::Update& op) const { const auto& [a] = op; add(a); }
  void operator()(const op::Reduce& op) const { const auto& [a, b] = op; add(a, b); }
  void operator()(const op::Contract& op) const { const auto& [a, b] = op; add(a, b); }
  void operator()(const op::Gather& op) const { const auto& [a] = op; add(a); }
  void operator()(const op::Scatter& op) const { const auto& [a, b] = op; add(a, b); }
  // clang-format on
};

bool is_transfer(const Node& node) {
  return std::holds_alternative<op::Copy>(node.op) && !node.stored &&
         node.sources.front()->device != node.device;
}

bool is_held(const NodeRef& node, int uses) {
  if (node->stored) return !may_overwrite(node, uses);
  // A constant can be made again from nothing, so who holds it need not change the key.
  return !node->sources.empty() && node.use_count() > uses;
}

}  // namespace

bool Snapshot::take(std::span<const NodeRef> roots, Device device,
                    std::vector<Transfer>& transfers) {
  ++walk_;
  stack_.clear();
  entries_.clear();
  const std::size_t earlier = transfers.size();
  for (const NodeRef& root : roots) {
    if (root->device != device || root->stored) continue;
    if (root->walk != walk_) walk_from(root, transfers);
    entries_[root->position].root = true;
  }
  if (transfers.size() > earlier) return false;
  encode_all(false);
  return true;
}

void Snapshot::generalize() { encode_all(true); }

void Snapshot::encode_all(bool general) {
  key_.clear();
  parameters_.clear();
  if (!symbols_.empty()) symbols_.clear();
  for (Entry& entry : entries_) encode(entry, general);
}

void Snapshot::walk_from(const NodeRef& root, std::vector<Transfer>& transfers) {
  stack_.push_back({&root});
  while (!stack_.empty()) {
    Frame& frame = stack_.back();
    const Node& node = **frame.ref;
    if (is_transfer(node)) {
      transfers.push_back({*frame.ref, node.sources.front()});
    } else if (frame.next_source < node.sources.size()) {
      const NodeRef& source = node.sources[frame.next_source];
      if (source->device != node.device) ensure(false, "only a Copy reads another device");
      if (source->walk == walk_) {
        ++entries_[source->position].uses;
        ++frame.next_source;
      } else {
        stack_.push_back({&source});
      }
      continue;
    }
    node.walk = walk_;
    node.position = static_cast<int>(entries_.size());
    entries_.push_back({frame.ref});
    stack_.pop_back();
  }
}

void Snapshot::encode(Entry& entry, bool general) {
  const Node& node = **entry.ref;
  entry.held = entry.root || (!general && is_held(*entry.ref, entry.uses));
  const std::uint64_t kind = node.stored ? graph::Op(op::Input{}).index() : node.op.index();
  key_.push_back(kind | static_cast<std::uint64_t>(node.dtype) << 8 |
                 std::uint64_t{entry.root} << 16 | std::uint64_t{entry.held} << 17 |
                 std::uint64_t{node.sources.size()} << 32);
  encode(node.shape);
  if (node.stored) {
    if (general) return;
    key_.push_back(std::uint64_t{node.stored->keeps_packed});
    for (const std::int64_t stride : node.stored->strides) key_.push_back(stride);
    return;
  }
  for (const NodeRef& source : node.sources) key_.push_back(source->position);
  std::visit(OpEncoder{key_}, node.op);
  encode(node.reduced);
  entry.first_parameter = static_cast<int>(parameters_.size());
  for (const SymInt& parameter : node.parameters) parameters_.push_back(parameter.hint());
}

void Snapshot::encode(const graph::Shape& shape) {
  key_.push_back(shape.size());
  for (const SymInt& size : shape) {
    if (size.is_symbolic()) {
      const auto [symbol, is_new] =
          symbols_.try_emplace(size.symbol(), static_cast<int>(parameters_.size()));
      if (is_new) parameters_.push_back(size.hint());
      key_.push_back(-1 - symbol->second);  // No size is negative.
    }
    key_.push_back(size.max());
  }
}

std::vector<graph::Extent> Snapshot::extents(const graph::Shape& shape) const {
  std::vector<graph::Extent> result;
  for (const SymInt& size : shape) {
    result.push_back({size.max(), size.is_symbolic() ? symbols_.at(size.symbol()) : -1});
  }
  return result;
}

std::vector<SymInt> Snapshot::parameter_expressions() const {
  std::vector<SymInt> expressions(parameters_.size());
  const auto add_sizes = [&](const graph::Shape& shape) {
    for (const SymInt& size : shape) {
      if (size.is_symbolic()) expressions[symbols_.at(size.symbol())] = size;
    }
  };
  for (const Entry& entry : entries_) {
    const Node& node = **entry.ref;
    add_sizes(node.shape);
    if (node.stored) continue;
    add_sizes(node.reduced);
    std::ranges::copy(node.parameters, expressions.begin() + entry.first_parameter);
  }
  return expressions;
}

graph::FlatGraph Snapshot::flatten() const {
  graph::FlatGraph graph;
  graph.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    const Node& node = **entry.ref;
    graph::FlatNode& flat = graph.emplace_back();
    flat.dtype = node.dtype;
    flat.shape = extents(node.shape);
    flat.root = entry.root;
    flat.held = entry.held;
    if (node.stored) {
      flat.op = op::Input{};
      flat.strides = node.stored->strides;
      flat.keeps_packed = node.stored->keeps_packed;
      continue;
    }
    flat.op = node.op;
    flat.reduced = extents(node.reduced);
    for (const NodeRef& source : node.sources) flat.sources.push_back(source->position);
    for (int i = 0; i < std::ssize(node.parameters); ++i) {
      flat.parameters.push_back(entry.first_parameter + i);
    }
  }
  return graph;
}

}  // namespace tg::runtime

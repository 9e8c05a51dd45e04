#include "jit/recording.hpp"

#include <algorithm>

#include "graph/symbol.hpp"
#include "runtime/open_device.hpp"
#include "runtime/settings.hpp"

namespace tg::replay {
namespace {

using graph::NodeRef;
using runtime::Stored;

/// A recording's key in the plan cache begins with a word that no snapshot's key begins with, and
/// then its digest.
constexpr std::uint64_t key_tag = ~std::uint64_t{0};
constexpr std::size_t key_head = 3;

/// Puts outputs in their cells before they have values, so that no other thread can get hold of an
/// input that is about to be overwritten. One that loads such an output waits for the device's
/// lock.
class EarlyStores {
 public:
  EarlyStores(std::span<const Recording::Handover> handovers, std::span<const NodeRef> inputs,
              std::span<const NodeRef> outputs)
      : handovers_(handovers), inputs_(inputs), outputs_(outputs) {
    for (const auto& [cell, input, output] : handovers_) cell->store(outputs_[output]);
  }
  EarlyStores(const EarlyStores&) = delete;
  EarlyStores& operator=(const EarlyStores&) = delete;
  /// Takes back those that got no value.
  ~EarlyStores() {
    for (const auto& [cell, input, output] : handovers_) {
      if (outputs_[output]->stored) continue;
      runtime::publish(*outputs_[output], inputs_[input]->stored);
      cell->store(inputs_[input]);
    }
  }

 private:
  std::span<const Recording::Handover> handovers_;
  std::span<const NodeRef> inputs_;
  std::span<const NodeRef> outputs_;
};

}  // namespace

std::optional<Recording> Recording::take(std::span<const NodeRef> roots,
                                         std::vector<NodeRef>& inputs) {
  Recording recording(roots.front()->device);
  runtime::OpenDevice& device = recording.device_.impl();
  const auto lock = device.lock();
  const auto fits = [&](const NodeRef& root) {
    return root->device == recording.device_ && !root->stored;
  };
  std::vector<runtime::Transfer> transfers;
  runtime::Snapshot& snapshot = device.snapshot;
  if (!std::ranges::all_of(roots, fits) || !snapshot.take(roots, recording.device_, transfers)) {
    return std::nullopt;
  }
  snapshot.generalize();
  recording.graph_ = snapshot.flatten();
  recording.structure_ =
      runtime::digest(runtime::bytes_of(snapshot.key().data(), snapshot.key().size()));
  recording.parameters_ = snapshot.parameter_expressions();
  recording.places_.resize(snapshot.size());
  for (int position = 0; position < std::ssize(recording.graph_); ++position) {
    if (!snapshot.node(position)->stored) continue;
    recording.places_[position] = static_cast<int>(recording.inputs_.size());
    recording.inputs_.push_back(position);
    inputs.push_back(snapshot.node(position));
  }
  for (const NodeRef& root : roots) {
    recording.places_[root->position] = static_cast<int>(recording.outputs_.size());
    recording.outputs_.push_back(root->position);
    recording.output_shapes_.push_back(root->shape);
  }
  return recording;
}

std::vector<NodeRef> Recording::run(std::span<const NodeRef> inputs,
                                    std::span<const Handover> handovers,
                                    const Substitution& variable) const {
  const std::vector<std::uint64_t> values = parameters(variable);
  const bool fuse = runtime::settings::fusion();
  runtime::OpenDevice& device = device_.impl();
  auto lock = device.lock();
  for (bool planned = false;; planned = true) {
    runtime::Key key;
    {
      std::vector<NodeRef> outputs = blank_outputs(variable);
      const EarlyStores stores(handovers, inputs, outputs);
      key = key_for(inputs);
      if (runtime::Executable* executable = device.plans.find(key, fuse)) {
        executable->run(
            values, [&](int node) -> const Stored& { return *inputs[places_[node]]->stored; },
            [&](int node, std::shared_ptr<Stored> stored) {
              if (graph_[node].root) runtime::publish(*outputs[places_[node]], std::move(stored));
            });
        if (!planned) ++device.counts.plan_cache_hits;
        return outputs;
      }
    }
    auto executable =
        std::make_unique<runtime::Executable>(device, graph_for(key), values, fuse, lock);
    device.plans.insert(std::move(key), fuse, std::move(executable));
  }
}

std::vector<std::uint64_t> Recording::parameters(const Substitution& variable) const {
  std::vector<std::uint64_t> values;
  values.reserve(parameters_.size());
  for (const SymInt& parameter : parameters_) {
    values.push_back(parameter.is_symbolic() ? graph::substitute(parameter, variable).hint()
                                             : parameter.hint());
  }
  return values;
}

std::vector<NodeRef> Recording::blank_outputs(const Substitution& variable) const {
  std::vector<NodeRef> outputs;
  outputs.reserve(outputs_.size());
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    outputs.push_back(std::make_shared<const graph::Node>(
        graph::op::Input{}, graph_[outputs_[i]].dtype, substitute(output_shapes_[i], variable),
        device_, std::vector<NodeRef>()));
  }
  return outputs;
}

runtime::Key Recording::key_for(std::span<const NodeRef> inputs) const {
  runtime::Key key;
  key.reserve(key_head + 6 * inputs.size());
  key.insert(key.end(), {key_tag, structure_.high, structure_.low});
  for (const NodeRef& input : inputs) {
    key.push_back(std::uint64_t{runtime::may_overwrite(input, 1)});
    key.push_back(std::uint64_t{input->stored->keeps_packed});
    key.insert(key.end(), input->stored->strides.begin(), input->stored->strides.end());
  }
  return key;
}

graph::FlatGraph Recording::graph_for(const runtime::Key& key) const {
  graph::FlatGraph graph = graph_;
  auto word = key.begin() + key_head;
  for (const int position : inputs_) {
    graph[position].held = *word++ == 0;
    graph[position].keeps_packed = *word++ != 0;
    for (std::int64_t& stride : graph[position].strides)
      stride = static_cast<std::int64_t>(*word++);
  }
  return graph;
}

}  // namespace tg::replay

#include "machine.hpp"

#include <algorithm>

#include "errors.hpp"
#include "ops/operator.hpp"
#include "tg/runtime.hpp"

namespace tg::onnx {
namespace {

/// Loading computes tensors of this size, or of that of all the model's own together.
constexpr std::int64_t least_folded_elements = 1 << 16;
/// What one more tensor costs the host, in elements.
constexpr double elements_per_tensor = 256;

struct TooLargeToFold : std::exception {};

/// Even an empty tensor has positions along its other axes.
double extent_of(const Value& value) {
  double extent = 1;
  if (value.sequence) {
    for (const Value& item : *value.sequence) extent += elements_per_tensor + extent_of(item);
  } else if (value.is_tensor()) {
    for (const SymInt& size : value.shape())
      extent *= std::max(static_cast<double>(size.max()), 1.0);
  }
  return extent;
}

/// Whether an input sets how the operator works, so that training must leave it alone.
bool is_setting(const Node& node, std::size_t input) {
  static const auto& first_setting =
      *new std::map<std::string, std::size_t>{{"BatchNormalization", 3},
                                              {"Clip", 1},
                                              {"DequantizeLinear", 1},
                                              {"Dropout", 1},
                                              {"NegativeLogLikelihoodLoss", 1},
                                              {"NonMaxSuppression", 2},
                                              {"OneHot", 0},
                                              {"Pad", 1},
                                              {"Pow", 1},
                                              {"QLinearConv", 0},
                                              {"QLinearMatMul", 0},
                                              {"QuantizeLinear", 1},
                                              {"Range", 0},
                                              {"Resize", 1},
                                              {"RotaryEmbedding", 1},
                                              {"SoftmaxCrossEntropyLoss", 1},
                                              {"Upsample", 1}};
  const auto found = first_setting.find(node.type);
  return found != first_setting.end() && input >= found->second;
}

struct Uses {
  explicit Uses(const Definition& definition)
      : as_data(definition.constants.size()), as_setting(definition.constants.size()) {
    add(definition.graph);
  }

  void add(const Graph& graph) {
    for (const int slot : graph.outputs) {
      if (slot != no_slot) as_data[slot] = true;
    }
    for (const Node& node : graph.nodes) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] == no_slot) continue;
        (is_setting(node, i) ? as_setting : as_data)[node.inputs[i]] = true;
      }
      for_each_subgraph(node, [&](const Graph& inner) { add(inner); });
    }
  }

  std::vector<bool> as_data, as_setting;
};

bool is_foldable(const Node& node, const Machine& machine) {
  const auto is_constant = [&](int slot) {
    return slot == no_slot || machine.slots[slot].defined();
  };
  return node.op != nullptr && node.op->is_foldable &&
         std::ranges::all_of(node.inputs, is_constant);
}

/// Whether the node now has its values.
bool fold_node(const Node& node, Machine& machine, bool always_runs) {
  try {
    for (const int slot : node.inputs) machine.expect_work(extent_of(machine.at(slot)));
    machine.run(node);
    for (const int slot : node.outputs) machine.expect_work(extent_of(machine.at(slot)));
    return true;
  } catch (const TooLargeToFold&) {  // NOLINT(bugprone-empty-catch)
  } catch (const Error&) {
    // A branch that is never taken may hold nonsense.
    if (always_runs) throw;
  }
  for (const int slot : node.outputs) {
    if (slot != no_slot) machine.slots[slot] = {};
  }
  return false;
}

void fold_graph(Graph& graph, Machine& machine, bool always_runs) {
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    if (!is_foldable(node, machine) || !fold_node(node, machine, always_runs)) {
      for_each_subgraph(node, [&](Graph& inner) { fold_graph(inner, machine, false); });
      kept.push_back(std::move(node));
      continue;
    }
    for (const int slot : node.outputs) {
      if (slot == no_slot) continue;
      Value& value = machine.slots[slot];
      if (!value.known && value.is_tensor() && fits_host(value.dtype(), value.shape())) {
        value.known = Value(read_known(value.stored)).known;
      }
    }
  }
  graph.nodes = std::move(kept);
}

}  // namespace

void Machine::expect_work(double elements) const {
  if (elements > most_elements) throw TooLargeToFold();
}

void Machine::expect_tensors(double count) const { expect_work(count * elements_per_tensor); }

void Machine::run(const Node& node) {
  const auto context = [&] { return fmt::format("the {} node '{}'", node.type, node.label); };
  in_context(context, [&] {
    const Outputs outputs = evaluate(Call(node, *this));
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == no_slot) continue;
      if (i >= outputs.size()) refuse("it names {} outputs, but has {}", i + 1, outputs.size());
      slots[node.outputs[i]] = outputs[i];
    }
  });
}

std::vector<Value> Machine::run(const Graph& graph, const std::vector<Value>& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    refuse("its graph takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) slots[graph.inputs[i]] = inputs[i];
  for (const Node& node : graph.nodes) run(node);
  std::vector<Value> outputs;
  for (const int slot : graph.outputs) outputs.push_back(at(slot));
  return outputs;
}

nn::NamedTensors fold_constants(Definition& definition, Device device, bool trainable) {
  const Uses before(definition);
  Machine machine(std::move(definition.constants), device, 0);
  machine.most_elements =
      static_cast<double>(std::max(least_folded_elements, definition.stored_elements));
  nn::NamedTensors parameters;
  std::vector<int> parameter_slots;
  for (const auto& [name, slot] : definition.weights) {
    const Tensor weight = machine.slots[slot].stored;
    if (trainable && weight.is_floating_point() && weight.dim() > 0 && before.as_data[slot] &&
        !before.as_setting[slot]) {
      parameters.emplace_back(name, weight.requires_grad_());
      parameter_slots.push_back(slot);
      machine.slots[slot] = {};
    }
  }
  fold_graph(definition.graph, machine, true);
  definition.constants = std::move(machine.slots);

  const Uses after(definition);
  std::vector<Tensor> needed;
  for (std::size_t slot = 0; slot < definition.constants.size(); ++slot) {
    Value& value = definition.constants[slot];
    if (!after.as_data[slot] && !after.as_setting[slot]) value = {};
    if (value.known && value.known->numbers.size() == 1) {
      value.stored = Tensor();
    } else if (value.is_tensor()) {
      value.stored = value.tensor(device);
      needed.push_back(value.stored);
    }
  }
  realize(needed);
  for (const Tensor& constant : needed) keep_packed(constant);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    definition.constants[parameter_slots[i]] = parameters[i].second;
  }
  return parameters;
}

}  // namespace tg::onnx

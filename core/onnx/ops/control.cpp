// Branches and loops, and the sequences and optionals that they pass around.

#include <algorithm>

#include "ops/operator.hpp"
#include "tg/tracing.hpp"

namespace tg::onnx {
namespace {

/// A longer loop is better run a round at a time than compiled as one graph.
constexpr std::int64_t most_unrolled = 64;
constexpr std::int64_t most_split_parts = 1 << 20;

bool is_true(const Value& condition, Device device) {
  if (condition.known && condition.known->numbers.size() == 1) {
    return condition.known->numbers[0].to<bool>();
  }
  return condition.tensor(device).item<bool>();
}

Outputs values_of(const Call& c, std::size_t first, std::size_t last) {
  Outputs values;
  for (std::size_t i = first; i < last; ++i) values.push_back(c.machine.at(c.node.inputs[i]));
  return values;
}

/// Runs a body again and again. Its first results are the state, and the others are collected.
class Rounds {
 public:
  Rounds(const Call& c, Outputs initial)
      : state(std::move(initial)), c_(c), body_(c.graph("body")) {
    if (body_.outputs.size() < state.size()) refuse("its body has too few outputs");
    collected.resize(body_.outputs.size() - state.size());
  }

  void run(const Outputs& inputs) {
    Machine& machine = c_.machine;
    if (++count > machine.max_loop_iterations) {
      refuse("it goes on past max_loop_iterations, which is {}", machine.max_loop_iterations);
    }
    if (machine.trace_is_optional && count > most_unrolled) refuse("it is too long to trace");
    const Outputs results = machine.run(body_, inputs);
    std::vector<Tensor> computed;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].stored.defined()) computed.push_back(results[i].stored);
      if (i < state.size()) {
        state[i] = results[i];
      } else {
        collected[i - state.size()].push_back(results[i].tensor(machine.device));
      }
    }
    // Each round then has the same graph, and replays the kernels of the one before.
    if (!tracing::is_tracing()) realize(computed);
  }

  Tensor stacked(std::size_t output, std::int64_t axis) const {
    if (count > 0) return stack(collected[output], axis);
    const ValueInfo& declared = body_.declared_outputs[state.size() + output];
    Ints shape;
    for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(dimension.size.value_or(0));
    }
    shape.insert(shape.begin() + wrap_axis(axis, std::ssize(shape) + 1), 0);
    return zeros(shape, c_.options(declared.dtype.value_or(kFloat32)));
  }

  Outputs state;
  std::vector<std::vector<Tensor>> collected;
  std::int64_t count = 0;

 private:
  const Call& c_;
  const Graph& body_;
};

Outputs if_rule(const Call& c) {
  const bool is_taken = is_true(c.value(0), c.machine.device);
  return c.machine.run(c.graph(is_taken ? "then_branch" : "else_branch"), {});
}

Outputs loop_rule(const Call& c) {
  const std::int64_t trips = c.has(0) ? c.whole_number(0) : INT64_MAX;
  Outputs initial = values_of(c, 2, c.size());
  initial.insert(initial.begin(), c.has(1) ? c.value(1) : Known{kBool, {}, {true}});
  Rounds rounds(c, std::move(initial));
  // With a count and no condition, the body's own condition is ignored.
  const bool only_counts = c.has(0) && !c.has(1);
  while (rounds.count < trips && (only_counts || is_true(rounds.state[0], c.machine.device))) {
    Outputs inputs = rounds.state;
    inputs.insert(inputs.begin(), Known{kInt64, {}, {rounds.count}});
    rounds.run(inputs);
  }
  Outputs outputs(rounds.state.begin() + 1, rounds.state.end());
  for (std::size_t i = 0; i < rounds.collected.size(); ++i)
    outputs.emplace_back(rounds.stacked(i, 0));
  return outputs;
}

/// Of opset 9 and later, on the given inputs.
Outputs scan_over(const Call& c, const Outputs& inputs) {
  const std::int64_t scanned = c.positive("num_scan_inputs"), kept = std::ssize(inputs) - scanned;
  if (kept < 0) refuse("it has fewer than {} inputs", scanned);
  const auto setting = [&](const char* name, std::size_t i) {
    const Ints list = c.integers(name, Ints());
    return i < list.size() ? list[i] : 0;
  };
  std::vector<Tensor> sequences;
  for (std::int64_t i = 0; i < scanned; ++i) {
    const Tensor x =
        inputs[kept + i].tensor(c.machine.device).movedim(setting("scan_input_axes", i), 0);
    const bool is_backward = setting("scan_input_directions", i) + setting("directions", i) != 0;
    sequences.push_back(is_backward ? x.flip(0) : x);
    if (x.size(0) != sequences[0].size(0)) refuse("its inputs differ in length");
  }
  Rounds rounds(c, {inputs.begin(), inputs.begin() + kept});
  while (rounds.count < sequences[0].size(0)) {
    Outputs step = rounds.state;
    for (const Tensor& sequence : sequences) step.emplace_back(sequence[rounds.count]);
    rounds.run(step);
  }
  Outputs outputs = rounds.state;
  for (std::size_t i = 0; i < rounds.collected.size(); ++i) {
    if (setting("scan_output_directions", i) != 0) std::ranges::reverse(rounds.collected[i]);
    outputs.emplace_back(rounds.stacked(i, setting("scan_output_axes", i)));
  }
  return outputs;
}

Outputs scan_rule(const Call& c) {
  if (c.node.opset > 8) return scan_over(c, values_of(c, 0, c.size()));
  // In opset 8, everything has a batch axis first.
  std::vector<std::vector<Tensor>> batches(c.node.outputs.size());
  for (std::int64_t sample = 0; sample < c[1].size(0); ++sample) {
    Outputs inputs;
    for (std::size_t i = 1; i < c.size(); ++i) inputs.emplace_back(c[i][sample]);
    const Outputs results = scan_over(c, inputs);
    for (std::size_t i = 0; i < std::min(results.size(), batches.size()); ++i) {
      batches[i].push_back(results[i].tensor(c.machine.device));
    }
  }
  Outputs outputs;
  for (const std::vector<Tensor>& batch : batches) outputs.emplace_back(stack(batch));
  return outputs;
}

Value sequence_of(Outputs items) {
  if (!std::ranges::all_of(items, &Value::is_tensor)) refuse("a sequence holds only tensors");
  return Value(std::move(items));
}

const Outputs& items_of(const Call& c) {
  if (!c.value(0).sequence) refuse("its first input must be a sequence");
  return *c.value(0).sequence;
}

/// The position that an input names in the sequence, or else `fallback`.
std::int64_t position_in(const Call& c, std::size_t input, std::int64_t fallback,
                         std::int64_t last) {
  const std::int64_t size = std::ssize(items_of(c));
  const std::int64_t given = c.has(input) ? c.whole_number(input) : fallback;
  if (given < -size || given > last) refuse("a sequence of {} has no position {}", size, given);
  return given < 0 ? given + size : given;
}

Outputs sequence_at(const Call& c) {
  return {items_of(c)[position_in(c, 1, -1, std::ssize(items_of(c)) - 1)]};
}

Outputs sequence_insert(const Call& c) {
  Outputs items = items_of(c);
  items.insert(items.begin() + position_in(c, 2, std::ssize(items), std::ssize(items)), c.value(1));
  return {sequence_of(std::move(items))};
}

Outputs sequence_erase(const Call& c) {
  Outputs items = items_of(c);
  items.erase(items.begin() + position_in(c, 1, -1, std::ssize(items) - 1));
  return {Value(std::move(items))};
}

Outputs split_to_sequence(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t axis = c.axis(0, x.dim());
  const Ints lengths = c.has(1) ? c.ints(1) : Ints{1};
  const bool is_even = !c.has(1) || c[1].dim() == 0;
  const std::int64_t count =
      is_even ? x.size(axis) / std::max<std::int64_t>(lengths[0], 1) : std::ssize(lengths);
  c.machine.expect_tensors(static_cast<double>(count));
  if (count > most_split_parts) refuse("it makes more than {} parts", most_split_parts);
  std::vector<Tensor> parts;
  if (!c.has(1) && !c.flag("keepdims", true)) {
    parts = x.unbind(axis);
  } else {
    parts = is_even ? x.split(lengths[0], axis) : x.split(lengths, axis);
  }
  return {Value(Outputs(parts.begin(), parts.end()))};
}

Tensor concat_from_sequence(const Call& c) {
  std::vector<Tensor> parts;
  for (const Value& item : items_of(c)) parts.push_back(item.tensor(c.machine.device));
  return c.flag("new_axis") ? stack(parts, c.integer("axis")) : cat(parts, c.integer("axis"));
}

Outputs sequence_map(const Call& c) {
  const Graph& body = c.graph("body");
  std::vector<Outputs> mapped(body.outputs.size());
  const std::size_t count = items_of(c).size();
  for (std::size_t i = 0; i < count; ++i) {
    Outputs inputs = values_of(c, 0, c.size());
    for (Value& input : inputs) {
      if (input.sequence && input.sequence->size() != count) refuse("its inputs differ in length");
      if (input.sequence) input = Value((*input.sequence)[i]);
    }
    const Outputs results = c.machine.run(body, inputs);
    for (std::size_t j = 0; j < results.size(); ++j) mapped[j].push_back(results[j]);
  }
  Outputs outputs;
  for (Outputs& items : mapped) outputs.push_back(sequence_of(std::move(items)));
  return outputs;
}

}  // namespace

Operators control_operators() {
  return {
      {"If", if_rule, never_folded},
      {"Loop", loop_rule, never_folded},
      {"Scan", scan_rule, never_folded},
      {"SequenceMap", sequence_map, never_folded},
      {"ConcatFromSequence", concat_from_sequence},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct",
       [](const Call& c) { return Outputs{sequence_of(values_of(c, 0, c.size()))}; }},
      {"SequenceEmpty", [](const Call& /*c*/) { return Outputs{Value(Outputs())}; }},
      {"SequenceErase", sequence_erase},
      {"SequenceInsert", sequence_insert},
      {"SequenceLength",
       [](const Call& c) { return Outputs{Known{kInt64, {}, {std::ssize(items_of(c))}}}; }},
      {"SplitToSequence", split_to_sequence},
      {"Optional", [](const Call& c) { return Outputs{c.has(0) ? c.value(0) : Value()}; }},
      {"OptionalGetElement", [](const Call& c) { return Outputs{c.value(0)}; }},
      {"OptionalHasElement", [](const Call& c) { return Outputs{Known{kBool, {}, {c.has(0)}}}; }},
  };
}

}  // namespace tg::onnx

#include "jit/capture.hpp"

#include <algorithm>

#include "graph/check.hpp"
#include "runtime/realize.hpp"
#include "runtime/stored.hpp"
#include "tensor/pending.hpp"
#include "tensor/pin.hpp"

namespace tg::replay {
namespace {

using graph::NodeRef;

/// The function ran on stand-ins for what it was given, so it has never seen the two as one.
void refuse_double_access(const Capture& capture, const Binding& binding) {
  for (const Slot& slot : capture.slots) {
    if (slot.kind != Slot::Kind::Given) continue;
    const auto twin = capture.captured_slots.find(binding.inputs.cells[slot.given].get());
    if (twin == capture.captured_slots.end()) continue;
    if (slot.exclusive || capture.slots[twin->second].exclusive) {
      fail(
          "jit: an argument or gradient shares its storage with a tensor that the function "
          "captures, and the function changes one of them; pass a clone()");
    }
  }
}

/// The recording's inputs, stored.
std::vector<NodeRef> load_inputs(const Capture& capture, const Binding& binding) {
  std::vector<NodeRef> inputs;
  inputs.reserve(capture.recording_inputs.size());
  for (const auto [kind, index] : capture.recording_inputs) {
    inputs.push_back(kind == Value::Kind::Slot ? binding.cells[index]->load()
                                               : capture.constants[index]);
  }
  const auto is_lazy = [](const NodeRef& node) { return !runtime::is_stored(*node); };
  if (std::ranges::any_of(inputs, is_lazy)) store_all(inputs);
  return inputs;
}

std::vector<Recording::Handover> find_handovers(const Capture& capture, const Binding& binding) {
  std::vector<Recording::Handover> handovers;
  std::vector<bool> taken;
  for (int input = 0; input < std::ssize(capture.recording_inputs); ++input) {
    const auto [kind, slot] = capture.recording_inputs[input];
    if (kind != Value::Kind::Slot) continue;
    const std::optional<Value>& result = capture.slots[slot].result;
    if (!result || result->kind != Value::Kind::Output) continue;
    taken.resize(std::max<std::size_t>(taken.size(), result->index + 1));
    if (taken[result->index]) continue;
    taken[result->index] = true;
    handovers.push_back({binding.cells[slot].get(), input, result->index});
  }
  return handovers;
}

/// Runs the recording, and gives each slot its result.
void update_slots(const Capture& capture, Binding& binding, const Substitution& variable) {
  // Cells may trade their nodes, so those are loaded before any changes.
  std::vector<NodeRef> results(capture.slots.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!capture.slots[i].result) continue;
    const auto [kind, index] = *capture.slots[i].result;
    if (kind == Value::Kind::Slot) results[i] = binding.cells[index]->load();
    if (kind == Value::Kind::Constant) {
      const graph::Node& constant = *capture.constants[index];
      results[i] = runtime::share_buffer(constant, substitute(constant.shape, variable));
    }
  }
  std::vector<NodeRef> outputs;
  if (capture.recording) {
    outputs = capture.recording->run(load_inputs(capture, binding),
                                     find_handovers(capture, binding), variable);
    pending::note_device(capture.recording->device());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!capture.slots[i].result) continue;
    NodeRef node = results[i] ? std::move(results[i]) : outputs[capture.slots[i].result->index];
    if (binding.cells[i] == nullptr) {
      binding.cells[i] = std::make_shared<Cell>(std::move(node));
    } else {
      binding.cells[i]->store(std::move(node));
    }
  }
}

/// A replay works on copies of pinned cells, and then writes back those that it changed.
void load_pinned(const Binding& binding) {
  for (const CellRef& cell : binding.cells) {
    if (cell == nullptr || cell->pin() == nullptr) continue;
    const NodeRef copy = cell->pin()->read();
    settle(copy);
    cell->store(copy);
  }
}

void store_pinned(const Capture& capture, const Binding& binding) {
  for (std::size_t i = 0; i < capture.slots.size(); ++i) {
    const CellRef& cell = binding.cells[i];
    if (capture.slots[i].result && cell->pin() != nullptr) cell->pin()->write(cell->load());
  }
}

Tensor hand_out(const Outcome& outcome, const Binding& binding, const Substitution& variable) {
  if (outcome.given >= 0) return binding.inputs.tensors[outcome.given].tensor;
  if (outcome.slot < 0) return {};
  return alias(binding.cells[outcome.slot], substitute(outcome.layout, variable));
}

void append(runtime::Key& words, const std::optional<Outcome>& outcome,
            const Substitution& variable) {
  words.push_back(std::uint64_t{outcome.has_value()});
  if (!outcome) return;
  words.push_back(outcome->given);
  words.push_back(outcome->slot);
  if (outcome->layout == nullptr) return;
  const LayoutRef layout = substitute(outcome->layout, variable);
  words.push_back(layout->offset.hint());
  words.push_back(layout->sizes.size());
  for (const SymInt& size : layout->sizes) words.push_back(size.hint());
  words.insert(words.end(), layout->strides.begin(), layout->strides.end());
}

/// All that a call hands out, in a form that can be compared.
runtime::Key describe_results(const Capture& capture, const Substitution& variable) {
  runtime::Key words;
  for (const Outcome& outcome : capture.tensors) append(words, outcome, variable);
  for (const Gradient& gradient : capture.gradients) append(words, gradient.result, variable);
  for (const SymInt& integer : substitute(capture.plain_results.integers, variable)) {
    words.push_back(integer.hint());
  }
  return words;
}

bool have_equal_data(const NodeRef& a, const NodeRef& b) {
  const auto data = [](const NodeRef& node) {
    std::int64_t size = element_size(node->dtype);
    for (const SymInt& extent : node->shape) size *= extent.hint();
    std::vector<std::byte> bytes(size);
    runtime::download(node, bytes);
    return bytes;
  };
  return a->dtype == b->dtype && data(a) == data(b);
}

}  // namespace

const char* Capture::bind(Binding& binding) const {
  for (const auto& [flag, value] : flags) {
    if (*flag != value) return "a module's training mode differs";
  }
  Inputs& inputs = binding.inputs;
  for (const Gradient& gradient : gradients) {
    const auto& owner = binding.owners.emplace_back(
        gradient.given >= 0 ? inputs.tensors[gradient.given].tensor.impl() : gradient.owner.lock());
    if (owner == nullptr) return "a captured tensor is gone";
    if (!gradient.found) continue;
    const std::scoped_lock lock(owner->mutex);
    if (owner->grad.defined() != *gradient.found) return "other tensors have gradients";
    if (*gradient.found) inputs.add(owner->grad);
  }
  if (!std::ranges::equal(std::span(inputs.key).subspan(argument_key.size()), gradient_key)) {
    return "a gradient has another layout";
  }
  binding.cells.reserve(slots.size());
  for (const Slot& slot : slots) {
    const CellRef& cell = binding.cells.emplace_back(
        slot.kind == Slot::Kind::Given ? inputs.cells[slot.given] : slot.cell.lock());
    if (slot.kind == Slot::Kind::Captured && (cell == nullptr || cell->epoch != slot.epoch)) {
      return "a captured tensor is gone or has changed";
    }
  }
  const Substitution variable = substitution(binding);
  for (const graph::Guard& guard : guards) {
    if (!guard.holds(variable)) return "a decision on a symbolic size differs";
  }
  return nullptr;
}

bool Capture::is_obsolete() const {
  return std::ranges::any_of(slots, [](const Slot& slot) {
    if (slot.kind != Slot::Kind::Captured) return false;
    const CellRef cell = slot.cell.lock();
    return cell == nullptr || cell->epoch != slot.epoch;
  });
}

void Capture::draw(Binding& binding) const {
  for (const Generator& generator : draws) {
    binding.keys.push_back(static_cast<std::int64_t>(generator.next_key()));
  }
}

detail::Packed Capture::run(Binding& binding) const {
  refuse_double_access(*this, binding);
  const Substitution variable = substitution(binding);
  load_pinned(binding);
  update_slots(*this, binding, variable);
  store_pinned(*this, binding);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].result) continue;
    const std::scoped_lock lock(binding.owners[i]->mutex);
    binding.owners[i]->grad = hand_out(*gradients[i].result, binding, variable);
  }
  detail::Packed results{{}, substitute(plain_results.integers, variable), plain_results.bytes};
  for (const Outcome& outcome : tensors) {
    results.tensors.push_back(hand_out(outcome, binding, variable));
  }
  return results;
}

const char* Capture::difference(const Capture& other, const Binding& binding) const {
  if (other.obstacle != nullptr) return other.obstacle;
  if (draws != other.draws) return "it draws other random numbers";
  const auto same_slot = [](const Slot& a, const Slot& b) {
    return a.kind == b.kind && a.given == b.given && a.cell.lock() == b.cell.lock();
  };
  const auto same_owner = [](const Gradient& a, const Gradient& b) {
    return a.given == b.given && a.owner.lock() == b.owner.lock();
  };
  if (gradient_key != other.gradient_key || !std::ranges::equal(slots, other.slots, same_slot) ||
      !std::ranges::equal(gradients, other.gradients, same_owner)) {
    return "it uses other tensors";
  }
  if (recording.has_value() != other.recording.has_value() ||
      (recording && recording->structure() != other.recording->structure()) ||
      recording_inputs != other.recording_inputs ||
      !std::ranges::equal(slots, other.slots, {}, &Slot::result, &Slot::result)) {
    return "it does other operations";
  }
  const Substitution ours = substitution(binding);
  const Substitution theirs = other.substitution(binding);
  if (recording && recording->parameters(ours) != other.recording->parameters(theirs)) {
    return "it uses another number or offset";
  }
  if (!std::ranges::equal(constants, other.constants, have_equal_data)) {
    return "it makes a tensor from other host data";
  }
  if (plain_results.bytes != other.plain_results.bytes ||
      describe_results(*this, ours) != describe_results(other, theirs)) {
    return "it returns something else";
  }
  return nullptr;
}

Substitution Capture::substitution(const Binding& binding) const {
  return [this, &binding](const SymInt& variable) {
    const auto known = variable_numbers.find(variable.symbol());
    // Any other variable was made by the function or captured, and has one value for ever.
    if (known == variable_numbers.end()) return variable;
    const std::vector<SymInt>& given = binding.inputs.variables;
    const std::size_t number = known->second;
    return number < given.size() ? given[number] : SymInt(binding.keys.at(number - given.size()));
  };
}

}  // namespace tg::replay

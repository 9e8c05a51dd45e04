#include "jit/tracer.hpp"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "autograd/tape.hpp"
#include "graph/check.hpp"
#include "runtime/realize.hpp"
#include "runtime/stored.hpp"
#include "tensor/capture.hpp"

namespace tg::replay {
namespace {

using graph::NodeRef;

bool is_input(const graph::Node& node) { return std::holds_alternative<graph::op::Input>(node.op); }

/// Watches one run of a function.
///
/// The function gets stand-ins for its arguments and for the gradients that it finds, with cells
/// and variables of their own. A tensor that it captures is thus never mistaken for an argument
/// that happens to be the same one. Each cell that it touches begins as a stored Input that is no
/// other cell's, so the graph shows which cell each value came from.
class Tracer final : public CaptureObserver {
 public:
  Tracer(Capture& capture, Binding& binding) : capture_(capture), binding_(binding) {}
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer() override { undo(); }

  detail::Packed stand_ins_for(const detail::Packed& arguments) {
    detail::Packed packed{{}, {}, arguments.bytes};
    // All are known already, so this only looks up their positions.
    Inputs known = binding_.inputs;
    catch_up();
    for (const Tensor& tensor : arguments.tensors) {
      packed.tensors.push_back(tensor.defined() ? stand_ins_[known.add(tensor)] : tensor);
    }
    packed.integers = substitute(arguments.integers, rename_);
    return packed;
  }

  /// Takes the results over, so that it can tell what else outlives the function.
  void finish(detail::Packed results) {
    for (const Tensor& tensor : results.tensors) capture_.tensors.push_back(describe(tensor));
    results.tensors.clear();
    capture_.plain_results = std::move(results);
    describe_gradients();
    std::vector<NodeRef> finals = final_nodes();
    undo();
    stand_ins_.clear();
    look_for_survivors();
    if (capture_.obstacle == nullptr) record(finals);
    if (capture_.obstacle != nullptr) keep_as_constants(finals);

    capture_.gradient_key.assign(binding_.inputs.key.begin() + std::ssize(capture_.argument_key),
                                 binding_.inputs.key.end());
    capture_.variables.insert(capture_.variables.end(), key_variables_.begin(),
                              key_variables_.end());
    for (int i = 0; i < std::ssize(capture_.variables); ++i) {
      capture_.variable_numbers.emplace(capture_.variables[i].symbol(), i);
    }
  }

  void on_create(const CellRef& cell) override { made_[cell.get()] = cell; }
  void on_read(const CellRef& cell) override {
    if (!is_made(cell)) slot_of(cell);
  }
  void on_write(const CellRef& cell) override {
    if (!is_made(cell)) seen_[slot_of(cell)].written = true;
  }
  void on_grad_read(const Tensor& owner) override { touch_gradient(owner, false); }
  void on_grad_write(const Tensor& owner) override { touch_gradient(owner, true); }
  void on_host_read(const char* what) override {
    fail(
        "jit: {} is a host read, which a replay cannot repeat; return the tensor and read it after "
        "the call",
        what);
  }
  void on_unrepeatable(const char* what) override {
    fail("jit: a replay cannot repeat {}; do that outside the function", what);
  }
  void on_realize(std::span<const NodeRef> roots) override {
    realized_.insert(realized_.end(), roots.begin(), roots.end());
  }
  SymInt on_draw(const Generator& generator, std::int64_t key) override {
    using Limits = std::numeric_limits<std::int64_t>;
    capture_.draws.push_back(generator);
    binding_.keys.push_back(key);
    return key_variables_.emplace_back(SymInt::variable("key", key, Limits::min(), Limits::max()));
  }
  void on_flag(const std::shared_ptr<const std::atomic<bool>>& flag) override {
    capture_.flags.emplace_back(flag, flag->load());
  }
  void on_guard(const graph::Guard& guard) override { capture_.guards.push_back(guard); }

 private:
  /// The cell that the function saw for a slot.
  struct Seen {
    CellRef cell;
    NodeRef first;
    bool written = false;
  };
  struct SeenGradient {
    std::weak_ptr<TensorImpl> owner;
    Gradient gradient;
    Tensor first;
    bool written = false;
  };

  bool is_made(const CellRef& cell) const {
    const auto made = made_.find(cell.get());
    return made != made_.end() && !made->second.expired();
  }

  /// Makes stand-ins for what was added to the Inputs.
  void catch_up() {
    const CaptureScope unobserved(nullptr);
    const Inputs& inputs = binding_.inputs;
    std::vector<SymInt>& variables = capture_.variables;
    const std::size_t old_variables = variables.size();
    const std::span new_tensors = std::span(inputs.tensors).subspan(stand_ins_.size());
    variables.resize(inputs.variables.size());
    for (const Inputs::Given& given : new_tensors) {
      if (given.offset < 0) continue;
      variables[given.offset] =
          SymInt::variable("offset", inputs.variables[given.offset].hint(), 0, given.max_offset);
    }
    for (std::size_t i = old_variables; i < variables.size(); ++i) {
      if (variables[i].is_symbolic()) continue;
      const graph::Symbol& theirs = *inputs.variables[i].symbol();
      variables[i] = SymInt::variable(theirs.name, theirs.value, theirs.min, theirs.max);
      renamed_.emplace(&theirs, variables[i]);
    }

    std::vector<NodeRef> nodes;
    for (const CellRef& cell : std::span(inputs.cells).subspan(given_slots_.size())) {
      nodes.push_back(cell->load());
    }
    store_all(nodes);
    for (const NodeRef& node : nodes) {
      const int given = static_cast<int>(given_slots_.size());
      NodeRef first = runtime::share_buffer(*node, substitute(node->shape, rename_));
      given_slots_.push_back(
          add_slot({Slot::Kind::Given, given}, std::make_shared<Cell>(first), first));
    }

    for (const Inputs::Given& given : new_tensors) {
      graph::Layout layout = *given.tensor.impl()->layout;
      layout.sizes = substitute(layout.sizes, rename_);
      layout.offset =
          given.offset >= 0 ? variables[given.offset] : graph::substitute(layout.offset, rename_);
      const Tensor stand_in = alias(seen_[given_slots_[given.cell]].cell,
                                    std::make_shared<const graph::Layout>(std::move(layout)));
      if (given.tensor.requires_grad()) stand_in.requires_grad_();
      stand_in_positions_.emplace(stand_in.impl().get(), static_cast<int>(stand_ins_.size()));
      stand_ins_.push_back(stand_in);
    }
  }

  int add_slot(Slot slot, CellRef cell, NodeRef first) {
    const int index = static_cast<int>(seen_.size());
    slots_.emplace(cell.get(), index);
    if (first != nullptr) values_.emplace(first.get(), Value{Value::Kind::Slot, index});
    binding_.cells.push_back(slot.kind == Slot::Kind::Given ? binding_.inputs.cells[slot.given]
                                                            : cell);
    capture_.slots.push_back(std::move(slot));
    seen_.push_back({std::move(cell), std::move(first)});
    return index;
  }

  int slot_of(const CellRef& cell) {
    if (const auto known = slots_.find(cell.get()); known != slots_.end()) return known->second;
    if (is_made(cell)) return add_slot({Slot::Kind::Made, -1, cell}, cell, nullptr);
    NodeRef first = cell->load();
    runtime::realize({&first, 1});
    if (!is_input(*first) || values_.contains(first.get())) {
      // The value is the same, so other threads may see this, and it need not be undone.
      const NodeRef old = std::exchange(first, runtime::share_buffer(*first, first->shape));
      cell->modify([&](const NodeRef& now) { return now == old ? first : now; });
    }
    const int slot = add_slot({Slot::Kind::Captured, -1, cell, cell->epoch}, cell, first);
    capture_.captured_slots.emplace(cell.get(), slot);
    return slot;
  }

  int position_of(const TensorImpl& stand_in) const {
    const auto found = stand_in_positions_.find(&stand_in);
    return found == stand_in_positions_.end() ? -1 : found->second;
  }

  void touch_gradient(const Tensor& tensor, bool writes) {
    const std::shared_ptr<TensorImpl>& owner = tensor.impl();
    if (is_made(owner->cell)) return;
    const auto [entry, is_new] = gradient_numbers_.try_emplace(owner.get(), gradients_.size());
    if (is_new) {
      const int given = position_of(*owner);
      const auto& real = given < 0 ? owner : binding_.inputs.tensors[given].tensor.impl();
      const std::scoped_lock lock(owner->mutex);
      SeenGradient& seen = gradients_.emplace_back(SeenGradient{owner, {given}, owner->grad});
      if (given < 0) seen.gradient.owner = owner;
      if (!writes) {
        const std::scoped_lock real_lock(real->mutex);
        const Tensor found = real->grad;
        seen.gradient.found = found.defined();
        if (found.defined()) {
          const int position = binding_.inputs.add(found);
          catch_up();
          owner->grad = stand_ins_[position];
        }
      }
    }
    if (writes) gradients_[entry->second].written = true;
  }

  /// Whether a gradient could flow from the tensor to a leaf that the function gave none. Once it
  /// has called `backward()`, nobody misses the history of its loss.
  bool has_live_history(const TensorImpl& tensor) const {
    std::vector<autograd::Entry*> stack{tensor.entry.get()};
    if (tensor.base != nullptr) stack.push_back(tensor.base->entry.get());
    std::unordered_set<const autograd::Entry*> met{nullptr};
    while (!stack.empty()) {
      autograd::Entry* entry = stack.back();
      stack.pop_back();
      if (!met.insert(entry).second) continue;
      const std::scoped_lock lock(entry->mutex);
      if (entry->released) continue;
      if (entry->is_leaf()) {
        const auto known = gradient_numbers_.find(entry->owner.lock().get());
        if (known == gradient_numbers_.end() || !gradients_[known->second].written) return true;
      }
      for (const autograd::EntryRef& input : entry->inputs) stack.push_back(input.get());
    }
    return false;
  }

  Outcome describe(const Tensor& tensor) {
    if (!tensor.defined()) return {};
    const TensorImpl& impl = *tensor.impl();
    if (const int given = position_of(impl); given >= 0) return {given};
    if (has_live_history(impl)) {
      fail(
          "jit: a result requires a gradient, but a replay records no history; call backward() in "
          "the function, detach() the result, or use a NoGradGuard");
    }
    return {-1, slot_of(impl.cell), impl.layout};
  }

  void describe_gradients() {
    for (SeenGradient& seen : gradients_) {
      const std::shared_ptr<TensorImpl> owner = seen.owner.lock();
      if (owner == nullptr) continue;  // It was the function's own.
      const int given = seen.gradient.given;
      if (seen.written) {
        seen.gradient.result = describe(owner->grad);
        if (given >= 0) capture_.slots[slot_of(owner->cell)].exclusive = true;
      }
      capture_.gradients.push_back(seen.gradient);
      binding_.owners.push_back(given < 0 ? owner : binding_.inputs.tensors[given].tensor.impl());
    }
  }

  /// The new node of each slot, or null.
  std::vector<NodeRef> final_nodes() {
    std::vector<NodeRef> finals;
    for (std::size_t i = 0; i < seen_.size(); ++i) {
      const auto& [cell, first, written] = seen_[i];
      NodeRef& node = finals.emplace_back(cell->load());
      if (node != first && first != nullptr && !written) capture_.obstacle = disturbed;
      if (node == first || (first != nullptr && !written)) node = nullptr;
      if (node != nullptr) capture_.slots[i].exclusive = true;
    }
    return finals;
  }

  /// Takes back what the function did to the user's tensors.
  void undo() {
    for (Seen& seen : seen_) {
      if (std::exchange(seen.written, false)) seen.cell->store(seen.first);
    }
    for (SeenGradient& seen : std::exchange(gradients_, {})) {
      if (const std::shared_ptr<TensorImpl> owner = seen.owner.lock()) {
        const std::scoped_lock lock(owner->mutex);
        owner->grad = std::move(seen.first);
      }
    }
  }

  /// A tensor that the function left in a host variable would not be put there by a replay.
  void look_for_survivors() {
    for (std::size_t i = 0; i < seen_.size(); ++i) {
      const Slot::Kind kind = capture_.slots[i].kind;
      if (kind == Slot::Kind::Captured) continue;
      made_[seen_[i].cell.get()] = seen_[i].cell;
      seen_[i].cell = nullptr;
      if (kind == Slot::Kind::Made) {
        binding_.cells[i] = nullptr;
        binding_.cells[i] = capture_.slots[i].cell.lock();
      }
    }
    if (std::ranges::any_of(made_, [](const auto& made) { return !made.second.expired(); })) {
      capture_.obstacle =
          "it leaves a new tensor in a host variable; return that tensor, or copy_ it into one "
          "that exists";
    }
  }

  /// Of a stored node.
  Value value_of(const NodeRef& node) {
    const auto [entry, is_new] = values_.try_emplace(
        node.get(), Value{Value::Kind::Constant, static_cast<int>(capture_.constants.size())});
    if (is_new) {
      if (!is_input(*node)) capture_.obstacle = disturbed;
      capture_.constants.push_back(node);
    }
    return entry->second;
  }

  void record(const std::vector<NodeRef>& finals) {
    std::vector<NodeRef> roots;
    const auto add = [&](const NodeRef& node) {
      if (runtime::is_stored(*node)) return value_of(node);
      const auto [entry, is_new] = values_.try_emplace(
          node.get(), Value{Value::Kind::Output, static_cast<int>(roots.size())});
      if (is_new) roots.push_back(node);
      return entry->second;
    };
    for (std::size_t i = 0; i < finals.size(); ++i) {
      if (finals[i] != nullptr) capture_.slots[i].result = add(finals[i]);
    }
    for (const NodeRef& node : realized_) {
      if (!runtime::is_stored(*node)) add(node);
    }
    if (roots.empty()) return;
    std::vector<NodeRef> inputs;
    capture_.recording = Recording::take(roots, inputs);
    if (!capture_.recording) capture_.obstacle = "its work spans several devices";
    for (const NodeRef& input : inputs) capture_.recording_inputs.push_back(value_of(input));
  }

  /// The traced graph is as good as any for this one call.
  void keep_as_constants(const std::vector<NodeRef>& finals) {
    capture_.recording.reset();
    capture_.constants.clear();
    for (std::size_t i = 0; i < finals.size(); ++i) {
      if (finals[i] == nullptr) continue;
      capture_.slots[i].result =
          Value{Value::Kind::Constant, static_cast<int>(capture_.constants.size())};
      capture_.constants.push_back(finals[i]);
    }
    realized_.insert(realized_.end(), capture_.constants.begin(), capture_.constants.end());
    store_all(realized_);
  }

  static constexpr const char* disturbed =
      "it uses values from an earlier graph, or another thread used its tensors meanwhile";

  Capture& capture_;
  Binding& binding_;

  /// One for each of the Inputs' tensors.
  std::vector<Tensor> stand_ins_;
  std::unordered_map<const TensorImpl*, int> stand_in_positions_;
  /// The slot of each of the Inputs' cells.
  std::vector<int> given_slots_;
  std::unordered_map<const graph::Symbol*, SymInt> renamed_;
  Substitution rename_ = [this](const SymInt& theirs) { return renamed_.at(theirs.symbol()); };
  std::vector<SymInt> key_variables_;

  /// One for each slot.
  std::vector<Seen> seen_;
  std::unordered_map<const Cell*, int> slots_;
  std::unordered_map<const Cell*, std::weak_ptr<Cell>> made_;
  std::unordered_map<const graph::Node*, Value> values_;
  std::vector<NodeRef> realized_;

  std::vector<SeenGradient> gradients_;
  std::unordered_map<const TensorImpl*, std::size_t> gradient_numbers_;
};

}  // namespace

std::shared_ptr<Capture> trace(const detail::Packed& arguments,
                               const detail::Captures::Function& function, Binding& binding) {
  auto capture = std::make_shared<Capture>();
  capture->argument_key = binding.inputs.key;
  capture->argument_bytes = arguments.bytes;
  Tracer tracer(*capture, binding);
  detail::Packed results;
  {
    const detail::Packed stand_ins = tracer.stand_ins_for(arguments);
    const CaptureScope observed(&tracer);
    results = function(stand_ins);
  }
  tracer.finish(std::move(results));
  return capture;
}

}  // namespace tg::replay

// A checkpoint is one step on the tape, which stands for all that its function records. Both passes
// submit their work: in one graph the compiler would see the two runs as one, and keep the first.

#include <memory>
#include <utility>

#include "autograd/tape.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/draws.hpp"
#include "tensor/impl.hpp"
#include "tensor/pairs.hpp"
#include "tensor/pending.hpp"
#include "tg/autograd.hpp"

namespace tg {
namespace {

using autograd::EntryRef;
using Segment = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

void submit_values(const std::vector<Value>& values) {
  if (capture_observer) return;
  std::vector<graph::NodeRef> roots;
  for (const Value& value : values) {
    if (value.defined()) roots.push_back(build::storable(value));
  }
  pending::submit(std::move(roots));
}

struct Checkpoint {
  Segment function;
  std::optional<DType> autocast = autocast_dtype();
  /// The entries from this one on are the function's own.
  std::uint64_t start = autograd::next_sequence();
  std::vector<SymInt> keys;

  std::vector<Value> run(const std::vector<Value>& inputs, std::vector<SymInt>& drawn) const {
    const AutoGradMode recording(true);
    const AutocastGuard guard(autocast.value_or(kBFloat16), autocast.has_value());
    const RepeatedDraws draws(drawn);
    std::vector<Tensor> arguments;
    arguments.reserve(inputs.size());
    for (const Value& input : inputs) arguments.push_back(input.defined() ? wrap(input) : Tensor());
    std::vector<Value> outputs;
    for (const Tensor& output : function(arguments)) outputs.push_back(load(output));
    return outputs;
  }

  void differentiate(autograd::Backward& b) const {
    std::vector<SymInt> drawn = keys;
    std::vector<autograd::Arrival> seeds;
    std::size_t next = 0;
    for (const Value& output : run(b.saved, drawn)) {
      const Value grad = next < b.output_grads.size() ? std::move(b.output_grads[next]) : Value();
      ++next;
      if (!grad.defined() || !output.entry) continue;
      if (grad.shape() != output.shape() || grad.dtype() != output.dtype()) {
        fail("checkpoint: the function returned another shape or dtype when it was called again");
      }
      seeds.push_back({output.entry, grad});
    }
    const auto arrivals = autograd::propagate(std::exchange(seeds, {}), b.output.entry->inputs,
                                              GradMode::is_enabled(), start);
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
      if (b.wants[i]) b.grads[i] = arrivals[i].grad;
    }
  }
};

}  // namespace

std::vector<Tensor> checkpoint(Segment function, const std::vector<Tensor>& inputs) {
  if (!GradMode::is_enabled()) return function(inputs);
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const Tensor& input : inputs) values.push_back(input.defined() ? load(input) : Value());
  auto point = std::make_shared<Checkpoint>(Checkpoint{std::move(function)});
  std::vector<Value> outputs = point->run(values, point->keys);
  std::vector<EntryRef> sources =
      autograd::sources_before(point->start, autograd::entries_of(outputs));
  std::vector<bool> is_recorded;
  for (Value& output : outputs) is_recorded.push_back(std::exchange(output.entry, {}) != nullptr);

  const auto rule = [point](autograd::Backward& b) {
    point->differentiate(b);
    submit_values(b.grads);
  };
  outputs = autograd::record_several(outputs, std::move(sources), {rule, values});
  values.insert(values.end(), outputs.begin(), outputs.end());
  submit_values(values);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    results.push_back(wrap(is_recorded[i] ? outputs[i] : outputs[i].detached()));
  }
  return results;
}

Tensor checkpoint(std::function<Tensor(const Tensor&)> function, const Tensor& input) {
  Segment segment = [one = std::move(function)](const std::vector<Tensor>& x) {
    return std::vector{one(x[0])};
  };
  return checkpoint(std::move(segment), std::vector{input})[0];
}

}  // namespace tg

#include "tg/function.hpp"

#include <algorithm>
#include <memory>

#include "autograd/tape.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/autograd.hpp"

namespace tg::autograd {

using detail::BackwardFunction;

/// The rule of one call of a Function. Its step saves the values of the context's tensors.
class FunctionCall {
 public:
  static variable_list apply(const variable_list& arguments,
                             const std::function<variable_list(AutogradContext*)>& forward,
                             BackwardFunction backward) {
    auto call = std::make_shared<FunctionCall>();
    call->backward_ = std::move(backward);
    std::vector<Value> inputs;
    for (const Tensor& argument : arguments) {
      const Value& input = inputs.emplace_back(argument.defined() ? load(argument) : Value());
      call->inputs_.push_back(input.defined() ? zeros_of(input) : nullptr);
      if (input.defined()) call->context_.needs_.push_back(input.entry != nullptr);
    }
    variable_list results;
    {
      const NoGradGuard no_grad;
      results = forward(&call->context_);
    }
    Step step{[call](Backward& b) { call->run(b); }, call->take_saved(results)};
    std::vector<Value> outputs;
    for (const Tensor& result : results) {
      outputs.push_back(load(result).detached());
      call->outputs_.push_back(zeros_of(outputs.back()));
    }
    outputs = record_several(outputs, entries_of(inputs), std::move(step));
    const variable_list constants = std::exchange(call->context_.constant_outputs_, {});
    for (std::size_t i = 0; i < results.size(); ++i) {
      const bool is_constant = position_in(constants, results[i]) >= 0;
      results[i] = wrap_like(is_constant ? outputs[i].detached() : outputs[i], {&results[i]});
    }
    return results;
  }

 private:
  /// Zeros keep a shape, a dtype and a device, and no memory.
  static graph::NodeRef zeros_of(const Value& like) { return build::constant_like(like, 0).node; }

  static int position_in(const variable_list& list, const Tensor& tensor) {
    const auto found =
        std::ranges::find_if(list, [&](const Tensor& t) { return t.is_same(tensor); });
    return found == list.end() ? -1 : static_cast<int>(found - list.begin());
  }

  std::vector<Value> take_saved(const variable_list& results) {
    std::vector<Value> saved;
    for (const Tensor& tensor : std::exchange(context_.saved_, {})) {
      saved.push_back(tensor.defined() ? load(tensor) : Value());
      saved_outputs_.push_back(saved.back().entry ? -1 : position_in(results, tensor));
    }
    return saved;
  }

  void run(Backward& b) const {
    AutogradContext context = context_;
    for (std::size_t i = 0; i < b.saved.size(); ++i) {
      // An output that held its own entry would keep the step alive for ever.
      const Value value = saved_outputs_[i] < 0
                              ? b.saved[i]
                              : output_of(b.output.entry, saved_outputs_[i], b.saved[i].node);
      const Value shown = GradMode::is_enabled() ? value : value.detached();
      context.saved_.push_back(value.defined() ? wrap(shown) : Tensor());
    }
    variable_list given;
    b.output_grads.resize(outputs_.size());
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      given.push_back(wrap(b.output_grads[i].defined() ? b.output_grads[i] : Value{outputs_[i]}));
    }
    const variable_list grads = backward_(&context, given);
    if (grads.size() != inputs_.size()) {
      fail("backward: a Function of {} arguments returned {} gradients", inputs_.size(),
           grads.size());
    }
    for (std::size_t i = 0; i < grads.size(); ++i) {
      if (b.wants[i] && grads[i].defined()) b.grads[i] = fitted(grads[i], Value{inputs_[i]});
    }
  }

  /// The gradient of an input that was broadcast is summed, as in PyTorch.
  static Value fitted(const Tensor& grad, const Value& input) {
    check_broadcasts_to("backward of a Function", input.shape(), grad.sym_sizes());
    const Value value = build::cast(build::copy_to(load(grad), input.device()), input.dtype());
    build::Dims repeated;
    for (int dim = 0; dim < value.rank(); ++dim) {
      const int own = dim - (value.rank() - input.rank());
      if (own < 0 || input.shape()[own] != value.shape()[dim]) repeated.push_back(dim);
    }
    return build::reshape(build::sum(value, repeated), input.shape());
  }

  AutogradContext context_;
  BackwardFunction backward_;
  std::vector<graph::NodeRef> inputs_, outputs_;
  /// For each saved tensor, which output it is, or -1.
  std::vector<int> saved_outputs_;
};

variable_list detail::apply_function(const variable_list& arguments,
                                     const std::function<variable_list(AutogradContext*)>& forward,
                                     BackwardFunction backward) {
  return FunctionCall::apply(arguments, forward, std::move(backward));
}

}  // namespace tg::autograd

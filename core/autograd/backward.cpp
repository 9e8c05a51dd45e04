// The tape as the user sees it: leaves, gradients and backward passes.

#include <utility>

#include "autograd/tape.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pending.hpp"
#include "tg/autograd.hpp"

namespace tg {
namespace {

using autograd::Arrival;
using autograd::EntryRef;

Arrival seed(const char* op, const Tensor& output, const Tensor& gradient) {
  EntryRef entry = history_of(output);
  if (!entry) fail("{}: the output depends on no tensor that requires a gradient", op);
  if (gradient.defined()) {
    check_same_device(op, output, gradient);
    check_shape(op, "the gradient", gradient, output.sym_sizes());
    return {entry, build::expand(build::cast(load(gradient), output.dtype()), output.sym_sizes())};
  }
  if (output.is_complex()) fail("{}: a complex output needs a gradient to start from", op);
  if (output.sym_numel() != 1) {
    fail("{}: an output of shape {} needs a gradient to start from", op, shape_text(output));
  }
  return {entry, build::constant(1, output.dtype(), output.sym_sizes(), output.device())};
}

void accumulate(const Arrival& arrival) {
  std::shared_ptr<TensorImpl> impl;
  {
    const std::lock_guard lock(arrival.entry->mutex);
    impl = arrival.entry->owner.lock();
  }
  if (!impl || !impl->entry) return;
  const Tensor owner(impl);
  if (arrival.grad.shape() != owner.sym_sizes()) {
    fail("backward: set_data changed the shape of a leaf from {} to {} after it was used",
         graph::to_string(arrival.grad.shape()), shape_text(owner));
  }
  const Tensor added =
      wrap_like(build::cast(build::copy_to(arrival.grad, owner.device()), owner.dtype()), {&owner});
  const std::lock_guard lock(impl->mutex);
  const Tensor present = owner.grad();
  check_shape("backward", "a leaf's grad()", present, owner.sym_sizes());
  if (present.defined() && !GradMode::is_enabled()) {
    present.add_(added);
    return;
  }
  owner.mutable_grad() = present.defined() ? present.add(added) : added;
  pending::note_write(impl->grad.impl()->cell);
}

}  // namespace

bool Tensor::requires_grad() const { return history_of(*this) != nullptr; }

bool Tensor::is_leaf() const {
  const EntryRef entry = history_of(*this);
  return !entry || entry->is_leaf();
}

const Tensor& Tensor::requires_grad_(bool on) const {
  if (on == requires_grad()) return *this;
  if (!is_leaf()) fail("requires_grad_: only a leaf can stop requiring a gradient; use detach()");
  ++impl_->cell->epoch;
  if (!on) {
    impl_->entry = nullptr;
    return *this;
  }
  check_differentiable("requires_grad_", dtype());
  impl_->base = nullptr;
  impl_->entry = std::make_shared<autograd::Entry>();
  impl_->entry->claimed = true;
  impl_->entry->owner = impl_;
  return *this;
}

Tensor Tensor::grad() const {
  if (capture_observer) capture_observer->on_grad_read(*this);
  const std::lock_guard lock(impl()->mutex);
  return impl_->grad;
}

Tensor& Tensor::mutable_grad() const {
  if (capture_observer) {
    capture_observer->on_grad_read(*this);
    capture_observer->on_grad_write(*this);
  }
  return impl()->grad;
}

void clear_grads(const std::vector<Tensor>& tensors, bool set_to_none) {
  const pending::Uncut uncut;
  for (const Tensor& tensor : tensors) {
    const std::lock_guard lock(tensor.impl()->mutex);
    if (set_to_none) {
      if (capture_observer) capture_observer->on_grad_write(tensor);
      tensor.impl()->grad = Tensor();
    } else if (const Tensor grad = tensor.grad(); grad.defined()) {
      if (!grad.is_leaf()) tensor.mutable_grad() = grad.detach();
      grad.detach().zero_();
    }
  }
}

void Tensor::retain_grad() const {
  const EntryRef entry = history_of(*this);
  if (!entry) fail("retain_grad: this tensor does not require a gradient");
  const std::lock_guard lock(entry->mutex);
  entry->owner = impl_;
}

Tensor Tensor::detach() const { return alias(impl()->cell, impl_->layout); }

void Tensor::set_data(const Tensor& data) const {
  if (capture_observer) capture_observer->on_unrepeatable("set_data");
  if (!is_leaf()) fail("set_data: only a leaf can take other data; use copy_() or detach()");
  if (requires_grad()) check_differentiable("set_data", data.dtype());
  const TensorImpl& source = *data.impl();
  ++impl_->cell->epoch;
  impl_->cell = source.cell;
  impl_->layout = source.layout;
  impl_->device = source.device;
  impl_->dtype = source.dtype;
  impl_->whole = source.whole;
  impl_->base = nullptr;
  pending::note_write(impl_->cell);
}

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph,
                      bool create_graph) const {
  {
    const pending::Uncut uncut;
    const AutoGradMode mode(create_graph);
    const auto arrivals = autograd::propagate({seed("backward", *this, gradient)}, {},
                                              retain_graph.value_or(create_graph));
    for (const Arrival& arrival : arrivals) accumulate(arrival);
  }
  // A loss that stayed lazy would keep the forward pass and the old parameters alive.
  if (!gradient.defined() && impl_->whole) pending::note_write(impl_->cell);
  pending::end_backward();
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& grad_outputs, std::optional<bool> retain_graph,
                         bool create_graph, bool allow_unused) {
  if (inputs.empty()) fail("grad: the list of inputs is empty");
  if (!grad_outputs.empty() && grad_outputs.size() != outputs.size()) {
    fail("grad: {} outputs came with {} gradients", outputs.size(), grad_outputs.size());
  }
  const AutoGradMode mode(create_graph);
  std::vector<Arrival> seeds;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    seeds.push_back(seed("grad", outputs[i], grad_outputs.empty() ? Tensor() : grad_outputs[i]));
  }
  std::vector<EntryRef> targets;
  for (const Tensor& input : inputs) {
    targets.push_back(history_of(input));
    if (!targets.back()) fail("grad: input {} does not require a gradient", targets.size() - 1);
  }
  std::vector<Tensor> grads;
  for (const Arrival& arrival :
       autograd::propagate(seeds, targets, retain_graph.value_or(create_graph))) {
    if (!arrival.grad.defined() && !allow_unused) {
      fail("grad: no output depends on input {}; pass allow_unused = true", grads.size());
    }
    grads.push_back(arrival.grad.defined() ? wrap(arrival.grad) : Tensor());
  }
  return grads;
}

}  // namespace tg

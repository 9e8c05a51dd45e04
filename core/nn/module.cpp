#include "tg/module.hpp"

#include <algorithm>

#include "nn/distinct.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pending.hpp"
#include "tg/autograd.hpp"
#include "tg/nn/state.hpp"

namespace tg::nn {
namespace {

std::vector<Tensor> without_names(const NamedTensors& named) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : named) tensors.push_back(tensor);
  return tensors;
}

void convert_in_place(const Tensor& tensor, const TensorOptions& options) {
  const DType dtype =
      tensor.is_floating_point() ? options.dtype_opt().value_or(tensor.dtype()) : tensor.dtype();
  const Tensor converted = tensor.to(options.dtype(dtype));
  if (!converted.is_same(tensor)) tensor.set_data(converted);
}

}  // namespace

void Module::check_name(const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("register: the name \"{}\" is empty or has a dot in it", name);
  }
  const auto has_it = [&](const auto& items) {
    return std::ranges::any_of(items, [&](const auto& item) { return item.first == name; });
  };
  if (has_it(parameters_) || has_it(buffers_) || has_it(children_)) {
    fail("register: this module already has something named \"{}\"", name);
  }
}

Tensor Module::register_parameter(std::string name, Tensor tensor, bool requires_grad) {
  check_name(name);
  if (!tensor.defined()) return tensor;
  if (!tensor.is_leaf()) fail("register_parameter: \"{}\" is not a leaf; detach() it", name);
  parameters_.emplace_back(std::move(name), tensor.requires_grad_(requires_grad));
  pending::note_write(tensor.impl()->cell);
  return tensor;
}

Tensor Module::register_buffer(std::string name, Tensor tensor) {
  check_name(name);
  if (!tensor.defined()) return tensor;
  buffers_.emplace_back(std::move(name), tensor);
  pending::note_write(tensor.impl()->cell);
  return tensor;
}

bool Module::contains(const Module& module) const {
  return this == &module || std::ranges::any_of(children_, [&](const auto& child) {
           return child.second->contains(module);
         });
}

void Module::add_child(std::string name, std::shared_ptr<Module> child) {
  check_name(name);
  if (!child) fail("register_module: \"{}\" is null", name);
  if (child->contains(*this)) fail("register_module: \"{}\" would contain itself", name);
  children_.emplace_back(std::move(name), std::move(child));
}

NamedTensors Module::collect(NamedTensors Module::* kind, bool recurse) const {
  NamedTensors tensors = this->*kind;
  if (!recurse) return tensors;
  for (const auto& [prefix, child] : children_) {
    for (const auto& [name, tensor] : child->collect(kind, true)) {
      tensors.emplace_back(fmt::format("{}.{}", prefix, name), tensor);
    }
  }
  return tensors;
}

NamedTensors Module::named_parameters(bool recurse) const {
  return without_repeats(collect(&Module::parameters_, recurse));
}

NamedTensors Module::named_buffers(bool recurse) const {
  return without_repeats(collect(&Module::buffers_, recurse));
}

std::vector<Tensor> Module::parameters(bool recurse) const {
  return without_names(named_parameters(recurse));
}

std::vector<Tensor> Module::buffers(bool recurse) const {
  return without_names(named_buffers(recurse));
}

NamedTensors Module::named_tensors() const {
  NamedTensors tensors = collect(&Module::parameters_, true);
  for (auto& buffer : collect(&Module::buffers_, true)) tensors.push_back(std::move(buffer));
  return tensors;
}

StateDict Module::state_dict() const { return get_state_dict(*this); }

void Module::load_state_dict(const StateDict& state, bool strict) {
  nn::load_state_dict(*this, state, strict);
}

void Module::apply(const std::function<void(Module&)>& function) {
  for (const auto& [name, child] : children_) child->apply(function);
  function(*this);
}

void Module::train(bool on) {
  if (capture_observer && *training_ != on) capture_observer->on_unrepeatable("train() or eval()");
  *training_ = on;
  for (const auto& [name, child] : children_) child->train(on);
}

bool Module::is_training() const {
  if (capture_observer) capture_observer->on_flag(training_);
  return *training_;
}

void Module::to(const TensorOptions& options) {
  if (const auto dtype = options.dtype_opt()) check_floating("Module::to", *dtype);
  const NoGradGuard no_grad;
  for (const Tensor& parameter : parameters()) {
    convert_in_place(parameter, options);
    if (const Tensor grad = parameter.grad(); grad.defined()) {
      parameter.mutable_grad() = grad.to(parameter.options());
    }
  }
  for (const Tensor& buffer : buffers()) convert_in_place(buffer, options);
}

void Module::zero_grad(bool set_to_none) { clear_grads(parameters(), set_to_none); }

}  // namespace tg::nn

#include <algorithm>
#include <atomic>

#include "errors.hpp"
#include "machine.hpp"
#include "reader.hpp"
#include "size_classes.hpp"
#include "tg/autograd.hpp"
#include "tg/detail/whole_file.hpp"
#include "tg/jit.hpp"
#include "tg/nn/state.hpp"

namespace tg::onnx {
namespace {

using Tensors = std::vector<Tensor>;

std::string names_of(const std::vector<ValueInfo>& values) {
  return listed(values, [](const ValueInfo& value) { return "'" + value.name + "'"; });
}

void check_input(const ValueInfo& declared, const Tensor& input) {
  if (!input.defined()) refuse("the input '{}' is an undefined tensor", declared.name);
  const auto fits = [](const Dimension& dimension, const SymInt& size) {
    return !dimension.size || size == *dimension.size;
  };
  if (declared.dtype.value_or(input.dtype()) != input.dtype() ||
      (declared.shape && !std::ranges::equal(*declared.shape, input.sym_sizes(), fits))) {
    refuse("the input '{}' must be {}, but is {}{}", declared.name, declared.type_text(),
           to_string(input.dtype()), shape_text(input.sizes()));
  }
}

}  // namespace

class Model::State {
 public:
  State(std::span<const std::byte> bytes, const std::string& path, const ModelOptions& options)
      : device(options.device ? *options.device : default_device()), options(options) {
    const AutocastGuard exact(kBFloat16, false);
    const auto context = [&] {
      return fmt::format("cannot read {} as an ONNX model",
                         path.empty() ? "these bytes" : "'" + path + "'");
    };
    in_context(context, [&] {
      definition = read_definition(bytes, path, options.data_folder, device);
      parameters = fold_constants(definition, device, options.trainable);
    });
  }

  Tensors run(Tensors inputs) {
    const bool has_gradients =
        GradMode::is_enabled() &&
        (!parameters.empty() || std::ranges::any_of(inputs, &Tensor::requires_grad));
    if (has_gradients || tracing::is_tracing()) return interpret(inputs, false);
    const NoGradGuard no_grad;
    const bool is_generalized = size_classes_.generalize(definition.inputs, inputs);
    Tensors outputs = replay_or_interpret(inputs);
    if (is_generalized) std::ranges::transform(outputs, outputs.begin(), with_fixed_sizes);
    return outputs;
  }

  const Device device;
  const ModelOptions options;
  Definition definition;
  nn::NamedTensors parameters;

 private:
  Tensors interpret(const Tensors& inputs, bool trace_is_optional) const {
    Machine machine(definition.constants, device, options.max_loop_iterations);
    machine.trace_is_optional = trace_is_optional;
    Tensors outputs;
    for (const Value& value : machine.run(definition.graph, {inputs.begin(), inputs.end()})) {
      // The caller may write to an output, which must then change no weight, input or other output.
      outputs.push_back(value.tensor(device).clone());
    }
    return outputs;
  }

  Tensors replay_or_interpret(const Tensors& inputs) {
    if (is_replayable_) {
      try {
        return replay_(inputs);
      } catch (const OutOfMemory&) {
        throw;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // Either the model has to read its data on the host, or the error is about to recur.
      }
    }
    Tensors outputs = interpret(inputs, false);
    realize(outputs);
    is_replayable_ = false;
    return outputs;
  }

  SizeClasses size_classes_;
  std::atomic<bool> is_replayable_ = true;
  Jit<tracing::Function> replay_{[this](const Tensors& inputs) { return interpret(inputs, true); }};
};

Model::Model(const std::string& path, const ModelOptions& options)
    : state_(std::make_shared<State>(detail::read_whole_file(path).bytes, path, options)) {}

Model Model::from_bytes(std::span<const std::byte> bytes, const ModelOptions& options) {
  return Model(std::make_shared<State>(bytes, "", options));
}

const std::vector<ValueInfo>& Model::inputs() const { return state_->definition.inputs; }
const std::vector<ValueInfo>& Model::outputs() const {
  return state_->definition.graph.declared_outputs;
}
Device Model::device() const { return state_->device; }

const std::map<std::string, std::int64_t>& Model::opsets() const {
  return state_->definition.opsets;
}

const std::map<std::string, std::string>& Model::metadata() const {
  return state_->definition.metadata;
}

const std::map<std::string, std::int64_t>& Model::operator_counts() const {
  return state_->definition.operator_counts;
}

Tensors Model::operator()(const Tensors& inputs) const {
  const std::vector<ValueInfo>& declared = this->inputs();
  if (inputs.size() != declared.size()) {
    refuse("the model takes {} inputs ({}), but is given {}", declared.size(), names_of(declared),
           inputs.size());
  }
  Tensors moved;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_input(declared[i], inputs[i]);
    moved.push_back(inputs[i].to(device()));
  }
  return state_->run(std::move(moved));
}

std::map<std::string, Tensor> Model::run(const std::map<std::string, Tensor>& inputs) const {
  const std::vector<ValueInfo>& declared = this->inputs();
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(declared, name, &ValueInfo::name) == 0) {
      refuse("the model has no input '{}'; it takes {}", name,
             declared.empty() ? "none" : names_of(declared));
    }
  }
  Tensors ordered;
  for (const ValueInfo& input : declared) {
    const auto given = inputs.find(input.name);
    if (given == inputs.end())
      refuse("the input '{}', {}, is missing", input.name, input.type_text());
    ordered.push_back(given->second);
  }
  const Tensors results = (*this)(ordered);
  std::map<std::string, Tensor> named;
  for (std::size_t i = 0; i < results.size(); ++i) named[outputs()[i].name] = results[i];
  return named;
}

const nn::NamedTensors& Model::named_parameters() const {
  if (!state_->options.trainable) refuse("the model has no parameters: load it as `trainable`");
  return state_->parameters;
}

Tensors Model::parameters() const { return detail::trainable(named_parameters()); }

nn::StateDict Model::state_dict() const { return detail::detached(named_parameters()); }

void Model::load_state_dict(const nn::StateDict& state, bool strict) const {
  detail::copy_state(state_dict(), state, strict);
}

}  // namespace tg::onnx

#include "tg/operators.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "dsl/native.hpp"
#include "graph/check.hpp"
#include "lower/ir/ir.hpp"
#include "runtime/fork.hpp"
#include "tensor/capture.hpp"
#include "tensor/impl.hpp"
#include "tg/function.hpp"

namespace tg {
namespace {

using OperatorRef = std::shared_ptr<const Operator>;

struct Registry {
  runtime::ForkAwareMutex mutex;
  std::map<std::string, OperatorRef, std::less<>> operators;
};

/// Never destroyed, so that globals may call operators.
Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

OperatorRef find_operator(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().operators.find(name);
  return found == registry().operators.end() ? nullptr : found->second;
}

thread_local int portable_scopes = 0;

/// The definition is lazy, so where a kernel replaces its values, only its history is left.
std::vector<Tensor> forward(const Operator& op, OperatorCall call) {
  call.outputs = op.definition(call);
  if (call.outputs.empty() || !std::ranges::all_of(call.outputs, &Tensor::defined))
    fail("the definition of the operator '{}' returned no tensor, or an undefined one", op.name);
  if (portable_scopes > 0 || capture_observer != nullptr) return call.outputs;
  const std::vector<graph::NodeRef> values = dsl::run_native(op, call);
  for (std::size_t i = 0; i < values.size(); ++i)
    call.outputs[i] = wrap(Value{values[i], load(call.outputs[i]).entry});
  return call.outputs;
}

std::vector<Tensor> forward_with_gradient(const OperatorRef& op, const OperatorCall& call) {
  return autograd::detail::apply_function(
      call.inputs,
      [&](autograd::AutogradContext* context) {
        std::vector<Tensor> outputs = forward(*op, call);
        std::vector<Tensor> saved = call.inputs;
        saved.insert(saved.end(), outputs.begin(), outputs.end());
        context->save_for_backward(std::move(saved));
        return outputs;
      },
      [op, attributes = call.attributes, count = std::ssize(call.inputs)](
          autograd::AutogradContext* context, const std::vector<Tensor>& grads) {
        const std::vector<Tensor>& saved = context->get_saved_variables();
        return op->gradient({{saved.begin(), saved.begin() + count},
                             attributes,
                             {saved.begin() + count, saved.end()}},
                            grads);
      });
}

}  // namespace

void register_operator(Operator op) {
  if (op.name.empty() || !op.definition)
    fail("register_operator: the operator '{}' needs a name and a definition", op.name);
  for (const NativeKernel& kernel : op.kernels) {
    if (kernel.language.empty() || !ir::is_kernel_name(kernel.entry) || !kernel.launch) {
      fail(
          "register_operator: each kernel of '{}' needs a language, a launch, and an entry that is "
          "a C identifier of at most 63 characters",
          op.name);
    }
  }
  const std::string name = op.name;
  const std::scoped_lock lock(registry().mutex);
  if (!registry().operators.emplace(name, std::make_shared<const Operator>(std::move(op))).second)
    fail("register_operator: there is an operator named '{}' already", name);
}

void unregister_operator(std::string_view name) {
  // What its functions hold is freed after the lock is let go.
  const OperatorRef last = find_operator(name);
  const std::scoped_lock lock(registry().mutex);
  registry().operators.erase(std::string(name));
}

bool has_operator(std::string_view name) { return find_operator(name) != nullptr; }

std::vector<std::string> operator_names() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<std::string> names;
  for (const auto& [name, op] : registry().operators) names.push_back(name);
  return names;
}

std::vector<Tensor> call_operator(std::string_view name, std::vector<Tensor> inputs,
                                  Attributes attributes) {
  const OperatorRef op = find_operator(name);
  if (op == nullptr) fail("call_operator: no operator is named '{:.80}'", name);
  const OperatorCall call{std::move(inputs), std::move(attributes)};
  return op->gradient ? forward_with_gradient(op, call) : forward(*op, call);
}

PortableOperators::PortableOperators() { ++portable_scopes; }
PortableOperators::~PortableOperators() { --portable_scopes; }

}  // namespace tg

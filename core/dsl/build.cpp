// From expressions to operators, schedules and code.
#include <algorithm>
#include <unordered_set>

#include "dsl/term.hpp"
#include "graph/symbol.hpp"
#include "jit/pure_call.hpp"
#include "runtime/ahead.hpp"
#include "runtime/open_device.hpp"
#include "tensor/checks.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::dsl {
namespace {

std::vector<Expr> placeholders_of(const std::vector<Expr>& outputs) {
  std::vector<Expr> found;
  std::unordered_set<const Term*> met;
  for (std::vector<Expr> stack = outputs; !stack.empty();) {
    const Expr expr = stack.back();
    stack.pop_back();
    if (!met.insert(expr.term().get()).second) continue;
    if (!expr.term()->recipe) found.push_back(expr);
    stack.insert(stack.end(), expr.term()->sources.begin(), expr.term()->sources.end());
  }
  return found;
}

/// Gives each size that is a variable its value, and checks all that a placeholder declares.
Setting setting_for(const std::vector<Expr>& placeholders, const Tensors& inputs) {
  if (inputs.size() != placeholders.size())
    fail("the operator takes {} inputs, but got {}", placeholders.size(), inputs.size());
  Setting setting{inputs.empty() ? default_device() : inputs.front().device()};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const graph::Shape& declared = placeholders[i].shape();
    for (int dim = 0; dim < std::min<std::int64_t>(std::ssize(declared), inputs[i].dim()); ++dim) {
      const graph::Symbol* symbol = declared[dim].symbol();
      const SymInt size = inputs[i].sym_size(dim);
      if (symbol == nullptr || symbol->kind != graph::Symbol::Kind::Variable) continue;
      if (size < symbol->min || size > symbol->max) {
        fail("the operator's size {} may be {} to {}, but is {}", symbol->name, symbol->min,
             symbol->max, size.hint());
      }
      setting.sizes.emplace(symbol, size);
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const graph::Shape wanted = setting.bound(placeholders[i].shape());
    check_same_device("the operator", inputs.front(), inputs[i]);
    if (inputs[i].dtype() == placeholders[i].dtype() && inputs[i].sym_sizes() == wanted) continue;
    fail("the operator's input {} ('{}') must be {} of {}, but is {} of {}", i,
         placeholders[i].term()->name, to_string(placeholders[i].dtype()), graph::to_string(wanted),
         to_string(inputs[i].dtype()), shape_text(inputs[i]));
  }
  return setting;
}

Tensors evaluate(const std::vector<Expr>& outputs, const std::vector<Expr>& placeholders,
                 const Tensors& inputs) {
  const Setting setting = setting_for(placeholders, inputs);
  std::unordered_map<const Term*, Tensor> known;
  for (std::size_t i = 0; i < inputs.size(); ++i) known[placeholders[i].term().get()] = inputs[i];
  const std::function<Tensors(const std::vector<Expr>&)> values = [&](const auto& exprs) {
    Tensors tensors;
    for (const Expr& expr : exprs) {
      const Term& term = *expr.term();
      if (!known.contains(&term)) known.emplace(&term, term.recipe(values(term.sources), setting));
      tensors.push_back(known.at(&term));
    }
    return tensors;
  };
  Tensors results = values(outputs);
  // No result is a view of an input, or of another.
  for (Tensor& result : results) result = result.clone();
  return results;
}

lower::Plan plan_alone(const std::vector<Expr>& outputs, const std::vector<Expr>& placeholders,
                       const runtime::Compiler& compiler) {
  Tensors models;
  for (const Expr& input : placeholders) models.push_back(input.term()->model.to(default_device()));
  const replay::PureCall call = replay::call_purely(
      [&](const Tensors& inputs) { return evaluate(outputs, placeholders, inputs); }, models);
  return runtime::plan_for(runtime::detach(call.arguments, call.results).graph, compiler);
}

}  // namespace

SocSpec get_soc_spec(const std::string& dev) {
  const tg_target target = runtime::compiler_for(dev).target;
  SocSpec spec{target.renderer,
               target.arch,
               target.cores,
               target.vector_bytes,
               target.subgroup_size,
               static_cast<std::int64_t>(target.shared_bytes),
               {std::begin(target.cache_bytes), std::end(target.cache_bytes)}};
  for (int dtype = 0; dtype < sdk::dtype_count; ++dtype) {
    if (sdk::has_dtype(target, dtype)) spec.dtypes.push_back(static_cast<DType>(dtype));
  }
  return spec;
}

std::string_view to_string(Pattern pattern) {
  if (pattern == Pattern::Elementwise) return "elementwise";
  return pattern == Pattern::Reduction ? "reduction" : "contraction";
}

Schedule auto_schedule(const std::vector<Expr>& outputs, const std::string& dev) {
  for (const Expr& output : outputs) require_whole("auto_schedule", {output});
  Schedule schedule{outputs};
  const runtime::Compiler compiler = runtime::compiler_for(dev);
  for (const lower::Step& step : plan_alone(outputs, placeholders_of(outputs), compiler).steps) {
    schedule.pattern = std::max(schedule.pattern, step.contracts ? Pattern::Contraction
                                                  : step.reduces ? Pattern::Reduction
                                                                 : Pattern::Elementwise);
    schedule.tiles += fmt::format(
        "{}: {}\n", step.kernel.name,
        step.kernel.form == TG_KERNEL_SCHEDULED
            ? step.schedule
            : fmt::format("{} blocks, which the plugin tiles: see its source", step.grid[0]));
  }
  return schedule;
}

BuiltOperator build(const Schedule& schedule, const std::vector<Expr>& inputs) {
  std::unordered_set<const Term*> listed;
  for (const Expr& input : inputs) {
    if (input.term()->recipe || !listed.insert(input.term().get()).second)
      fail("build: each input must be a placeholder, and be listed once");
  }
  for (const Expr& output : schedule.outputs) require_whole("build", {output});
  for (const Expr& needed : placeholders_of(schedule.outputs)) {
    if (!listed.contains(needed.term().get()))
      fail("build: the placeholder '{}' is not among the inputs", needed.term()->name);
  }
  return {inputs, schedule.outputs};
}

std::vector<Tensor> BuiltOperator::call(const std::vector<Tensor>& inputs) const {
  return evaluate(outputs_, inputs_, inputs);
}

Tensor BuiltOperator::only(const std::vector<Tensor>& outputs) {
  if (outputs.size() != 1) fail("the operator has {} outputs; use call()", outputs.size());
  return outputs.front();
}

std::vector<KernelCode> BuiltOperator::code(const std::string& dev) const {
  const runtime::Compiler compiler = runtime::compiler_for(dev);
  const lower::Plan plan = plan_alone(outputs_, inputs_, compiler);
  std::vector<KernelCode> code;
  for (runtime::Compiled& kernel : runtime::compile_all(plan.steps, compiler, true)) {
    code.push_back({plan.steps[code.size()].kernel.name, std::move(kernel.source),
                    std::move(kernel.assembly), std::move(kernel.blob)});
  }
  return code;
}

}  // namespace tg::dsl

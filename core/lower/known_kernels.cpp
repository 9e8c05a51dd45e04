#include "lower/known_kernels.hpp"

#include <algorithm>

#include "lower/emitter.hpp"

namespace tg::lower {
namespace {

/// All that lowering reads of a kernel, with its names numbered in the order that they appear.
class Fingerprint {
 public:
  Fingerprint(const schedule::Kernel& kernel, const Program& program) {
    add_list(kernel.stages);
    for (const std::vector<int>& rows : kernel.rows) {
      add(rows.size());
      for (const int variable : rows) add_variable(variable);
    }
    add(kernel.least_rows);
    for (const int id : arrays) {
      const schedule::Array& array = program.arrays[id];
      add_all(array.dtype, array.root, array.keeps_packed, std::ranges::count(kernel.internal, id));
      add_list(array.shape);
      add_list(array.strides);
    }
  }

  std::vector<std::int64_t> words;
  std::vector<int> arrays;
  std::vector<int> parameters;

 private:
  template <typename Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void add(Number number) {
    words.push_back(static_cast<std::int64_t>(number));
  }
  void add_all(const auto&... fields) { (add(fields), ...); }
  void add_list(const auto& items) {
    add(items.size());
    for (const auto& item : items) add(item);
  }
  void add_variable(int id) {
    add(id < 0 ? -1 - number_in(parameters, -1 - id) : number_in(variables_, id));
  }

  // Each names all the fields, so that it stops compiling when one is added.
  void add(const Index& index) {
    add_all(index.constant(), index.terms().size());
    for (const Index::Term& term : index.terms()) {
      const auto& [kind, variable, operand, divisor, min, max] = *term.atom;
      add_all(term.factor, kind, divisor, min, max);
      term.atom->is_variable() ? add_variable(variable) : add(operand);
    }
  }
  void add(const ExprRef& expr) {
    const auto known = std::ranges::find(exprs_, expr.get());
    add(known - exprs_.begin());
    if (known != exprs_.end()) return;
    exprs_.push_back(expr.get());
    const auto& [kind, dtype, id, bits, indices, args] = *expr;
    add_all(kind, dtype, bits,
            kind == Expr::Kind::Load        ? number_in(arrays, id)
            : kind == Expr::Kind::Parameter ? number_in(parameters, id)
                                            : id);
    add_list(indices);
    add_list(args);
  }
  void add(const Axis& axis) {
    const auto& [variable, extent, limits, ordered] = axis;
    add_variable(variable);
    add_all(extent, ordered);
    add_list(limits);
  }
  void add(const schedule::Reduction& reduction) {
    const auto& [fold, value, position, factor] = reduction;
    add_all(fold, value, position, factor);
  }
  void add(const Factor::Dim& dim) {
    const auto& [variable, size, coordinate, bound] = dim;
    add_variable(variable);
    add_all(size, coordinate, bound.value_or(-1));
  }
  void add(const Factor& factor) {
    const auto& [dims, value] = factor;
    add_list(dims);
    add(value);
  }
  void add(const schedule::Lookup& lookup) {
    const auto& [variable, index, bound] = lookup;
    add_variable(variable);
    add_all(index, bound);
  }
  void add(const schedule::Store& store) {
    const auto& [array, coordinates, value] = store;
    add_all(number_in(arrays, array), value);
    add_list(coordinates);
  }
  void add(const Stage& stage) {
    const auto& [axes, reduce_axes, reductions, factors, lookups, stores, sealed] = stage;
    add_list(axes);
    add_list(reduce_axes);
    add_list(reductions);
    add_list(factors);
    add_list(lookups);
    add_list(stores);
    add(sealed);
  }

  std::vector<int> variables_;
  std::vector<const Expr*> exprs_{nullptr};
};

std::vector<Step> renamed(std::vector<Step> steps, const auto& array, const auto& parameter) {
  for (Step& step : steps) {
    for (int& slot : step.slots) slot = slot == Emitter::status_array ? slot : array(slot);
    for (int& position : step.parameters) position = parameter(position);
  }
  return steps;
}

}  // namespace

std::vector<Step> KnownKernels::steps_of(const schedule::Kernel& kernel,
                                         const std::function<std::vector<Step>()>& lower) {
  Fingerprint print(kernel, program_);
  const auto [entry, is_new] = known_.try_emplace(std::move(print.words));
  Known& known = entry->second;
  if (is_new) {
    std::vector<Step> steps = lower();
    known.steps = renamed(
        steps, [&](int id) { return number_in(print.arrays, id); },
        [&](int id) { return number_in(print.parameters, id); });
    for (const int id : print.arrays) known.arrays.push_back(program_.arrays[id]);
    return steps;
  }
  for (std::size_t i = 0; i < known.arrays.size(); ++i) {
    if (i == print.arrays.size()) print.arrays.push_back(program_.new_array({}, 0));
    program_.arrays[print.arrays[i]] = known.arrays[i];
  }
  return renamed(
      known.steps, [&](int i) { return print.arrays[i]; },
      [&](int i) { return print.parameters[i]; });
}

}  // namespace tg::lower

// Einstein summation, as one contraction for each operand after the first.

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "tensor/autocast.hpp"
#include "tensor/checks.hpp"
#include "tensor/operands.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using graph::Shape;

/// A letter, or for the dimensions under an ellipsis -1, -2, ... from the last one back.
using Label = int;
using Labels = std::vector<Label>;

bool has_label(const Labels& labels, Label label) { return std::ranges::count(labels, label) > 0; }

class Equation {
 public:
  Equation(std::string_view text, const std::vector<Tensor>& operands) : text_(text) {
    std::string compact(text);
    std::erase(compact, ' ');
    const std::size_t arrow = compact.find("->");
    std::string_view rest = std::string_view(compact).substr(0, arrow);
    if (std::ranges::count(rest, ',') + 1 != std::ssize(operands)) {
      refuse(fmt::format("it does not name {} operands", operands.size()));
    }
    for (const Tensor& operand : operands) {
      const std::string_view term = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(term.size() + 1, rest.size()));
      add_input(term, operand);
    }
    if (arrow == std::string::npos) {
      infer_output();
    } else {
      read_output(std::string_view(compact).substr(arrow + 2));
    }
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const Label label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  /// Whether the output, or an input from `first` on, has the label.
  bool is_needed(Label label, std::size_t first) const {
    return has_label(output, label) ||
           std::any_of(inputs.begin() + static_cast<std::ptrdiff_t>(first), inputs.end(),
                       [&](const Labels& input) { return has_label(input, label); });
  }

  std::vector<Labels> inputs;
  Labels output;

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    fail(R"(einsum: the equation "{}" is wrong: {})", text_, why);
  }

  Labels read_term(std::string_view term, std::int64_t hidden) const {
    Labels labels;
    const std::size_t dots = term.find("...");
    for (std::size_t at = 0; at < term.size(); ++at) {
      const char c = term[at];
      if (at == dots) {
        for (std::int64_t back = hidden; back > 0; --back)
          labels.push_back(static_cast<Label>(-back));
        at += 2;
      } else if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
        labels.push_back(c);
      } else {
        refuse("a term holds letters and at most one ellipsis");
      }
    }
    return labels;
  }

  void add_input(std::string_view term, const Tensor& operand) {
    const Labels labels = read_term(term, operand.dim() - (std::ssize(term) - 3));
    if (std::ssize(labels) != operand.dim()) {
      refuse(fmt::format(R"("{}" does not fit the shape {})", term, shape_text(operand)));
    }
    for (std::size_t dim = 0; dim < labels.size(); ++dim) {
      const SymInt& size = operand.sym_sizes()[dim];
      const auto first = std::ranges::find(labels, labels[dim]) - labels.begin();
      SymInt& known = sizes_.try_emplace(labels[dim], size).first->second;
      if (size != operand.sym_size(first) || (size != known && size != 1 && known != 1)) {
        refuse(fmt::format("dimension {} of {} does not match another", dim, shape_text(operand)));
      }
      if (known == 1) known = size;
    }
    inputs.push_back(labels);
  }

  void infer_output() {
    for (const auto& [label, size] : sizes_) {
      std::ptrdiff_t uses = 0;
      for (const Labels& input : inputs) uses += std::ranges::count(input, label);
      if (label < 0 || uses == 1) output.push_back(label);
    }
  }

  void read_output(std::string_view term) {
    output = read_term(term, sizes_.empty() ? 0 : -sizes_.begin()->first);
    for (const Label label : output) {
      if (!sizes_.contains(label) || std::ranges::count(output, label) > 1) {
        refuse(fmt::format("the output's {:c} comes twice, or in no input", label));
      }
    }
  }

  std::string_view text_;
  std::map<Label, SymInt> sizes_;
};

/// A value with one dimension, of the full size, for each of its labels.
struct Labelled {
  Value value;
  Labels labels;

  graph::AffineMap map_from(const Labels& axes) const {
    graph::AffineMap map;
    for (const Label label : labels) {
      const auto axis = std::ranges::find(axes, label);
      map.push_back(axis == axes.end() ? graph::AffineRow{graph::Strides(axes.size())}
                                       : graph::axis_row(axes.size(), axis - axes.begin()));
    }
    return map;
  }

  Labelled arranged(const Equation& equation, const Labels& axes) const {
    return {build::view(value, equation.shape_of(axes), map_from(axes)), axes};
  }

  template <typename Predicate>
  Labelled summed_unless(const Predicate& is_kept) const {
    build::Dims dims;
    Labels kept;
    for (int dim = 0; dim < value.rank(); ++dim) {
      is_kept(labels[dim]) ? kept.push_back(labels[dim]) : dims.push_back(dim);
    }
    if (dims.empty()) return *this;
    return {build::sum(build::cast(value, summed_dtype(value.dtype())), dims), kept};
  }
};

/// Takes the diagonal of a repeated label, and drops the dimensions that broadcast.
Labelled einsum_operand(const Equation& equation, const Value& value, const Labels& labels) {
  const Shape full = equation.shape_of(labels);
  Labels axes;
  for (std::size_t dim = 0; dim < labels.size(); ++dim) {
    if (value.shape()[dim] == full[dim] && !has_label(axes, labels[dim]))
      axes.push_back(labels[dim]);
  }
  return Labelled{value, labels}.arranged(equation, axes);
}

/// The product, summed over the labels that neither the output nor an input from `next` on has.
Labelled einsum_product(const Equation& equation, Labelled a, Labelled b, std::size_t next) {
  const auto is_needed = [&](Label label) { return equation.is_needed(label, next); };
  a = a.summed_unless([&](Label label) { return is_needed(label) || has_label(b.labels, label); });
  b = b.summed_unless([&](Label label) { return is_needed(label) || has_label(a.labels, label); });
  const DType dtype = promote_types(a.value.dtype(), b.value.dtype());
  a.value = build::cast(a.value, dtype);
  b.value = build::cast(b.value, dtype);
  Labels kept, summed;
  for (const Labels* labels : {&a.labels, &b.labels}) {
    for (const Label label : *labels) {
      Labels& list = is_needed(label) ? kept : summed;
      if (!has_label(list, label)) list.push_back(label);
    }
  }
  if (summed.empty())
    return {a.arranged(equation, kept).value * b.arranged(equation, kept).value, kept};
  Labels axes = kept;
  axes.insert(axes.end(), summed.begin(), summed.end());
  const Value product = build::contract(a.value, a.map_from(axes), b.value, b.map_from(axes),
                                        equation.shape_of(kept), equation.shape_of(summed));
  return {build::cast(product, dtype), kept};
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  const Equation parsed(equation, operands);
  std::vector<Tensor> factors;
  for (const Tensor& operand : operands) {
    factors.push_back(operands.size() > 1 ? autocast::lowered(operand) : operand);
    check_alike("einsum", factors[0], {factors.back()});
  }
  refuse_bool("einsum", factors[0].dtype());
  Labelled result = einsum_operand(parsed, load(factors[0]), parsed.inputs[0]);
  for (std::size_t i = 1; i < factors.size(); ++i) {
    result = einsum_product(parsed, result,
                            einsum_operand(parsed, load(factors[i]), parsed.inputs[i]), i + 1);
  }
  result = result.summed_unless([&](Label label) { return has_label(parsed.output, label); });
  checked_shape("einsum", parsed.shape_of(parsed.output));
  return wrap(result.arranged(parsed, parsed.output).value);
}

}  // namespace tg

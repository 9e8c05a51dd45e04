#include "dsl/term.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/check.hpp"
#include "graph/symbol.hpp"
#include "tensor/bits.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"

namespace tg::dsl {
namespace {

/// Passes over an expression recurse.
constexpr int deepest_expression = 1000;

}  // namespace

graph::Shape Setting::bound(const graph::Shape& shape) const {
  graph::Shape result;
  for (const SymInt& size : shape) {
    result.push_back(graph::substitute(size, [&](const SymInt& variable) {
      const auto found = sizes.find(variable.symbol());
      return found == sizes.end() ? variable : found->second;
    }));
  }
  return result;
}

graph::Shape Setting::extents(const Axes& axes) const {
  graph::Shape shape;
  for (const Axis& axis : axes) shape.push_back(axis.extent);
  return bound(shape);
}

Expr finish(Term term) {
  Tensors models;
  for (const Expr& source : term.sources) {
    models.push_back(source.term()->model);
    term.depth = std::max(term.depth, source.term()->depth + 1);
  }
  if (term.depth > deepest_expression)
    fail("an expression of tg::dsl is more than {} operations deep", deepest_expression);
  const CaptureScope unobserved(nullptr);
  const Device device = models.empty() ? default_device() : models.front().device();
  for (Tensor& model : models) model = model.to(device);
  if (term.recipe) term.model = term.recipe(models, {device});
  if (term.axes.empty()) term.shape = term.model.sym_sizes();
  return Expr(std::make_shared<const Term>(std::move(term)));
}

void require_whole(const char* op, std::initializer_list<Expr> operands) {
  for (const Expr& operand : operands) {
    if (operand.term()->axes.empty()) continue;
    fail("{}: expected a whole tensor, but it still depends on the index or reduce axis '{}'", op,
         operand.term()->axes.front().name);
  }
}

Axes all_axes(std::span<const Expr> exprs) {
  std::set<Axis> all;
  for (const Expr& expr : exprs) all.insert(expr.term()->axes.begin(), expr.term()->axes.end());
  return {all.begin(), all.end()};
}

Tensor over_axes(const Tensor& tensor, const Axes& own, const Axes& wanted,
                 const Setting& setting) {
  graph::AffineMap map;
  for (const Axis& axis : own)
    map.push_back(graph::axis_row(wanted.size(), std::ranges::find(wanted, axis) - wanted.begin()));
  return wrap(build::view(load(tensor), setting.extents(wanted), map));
}

const std::vector<SymInt>& Expr::shape() const { return term_->shape; }
DType Expr::dtype() const { return term_->model.dtype(); }
Format Expr::format() const { return term_->format; }

Expr placeholder(const SymIntArrayRef& shape, DType dtype, std::string name, Format format) {
  refuse_complex("placeholder", dtype);
  const std::size_t rank = shape.size();
  if ((format == Format::NC1HWC0 && rank != 5) || (format == Format::FRACTAL_Z && rank != 4) ||
      (format == Format::FRACTAL_NZ && rank < 4)) {
    fail("placeholder: {} is no shape in the format {}; see tg::format_sizes",
         graph::to_string(shape), to_string(format));
  }
  const Value zeros =
      build::constant(0, dtype, checked_shape("placeholder", shape), default_device());
  return finish({.format = format, .name = std::move(name), .model = wrap(zeros)});
}

Expr constant(const Scalar& value, DType dtype) {
  refuse_complex("constant", dtype);
  if (!is_floating_point(dtype)) {
    check_fits("constant", value, dtype);
    if (value.type() == kFloat64 && value.to<double>() != std::trunc(value.to<double>()))
      fail("constant: {} is no {}", value.to<double>(), to_string(dtype));
  }
  Term term{.recipe = [=](const Tensors& /*sources*/, const Setting& setting) {
    if (!value.integer().is_symbolic())
      return wrap(build::constant_bits(to_bits(value, dtype), dtype, {}, setting.device));
    return wrap(build::parameter(setting.bound({value.integer()})[0], dtype, {}, setting.device));
  }};
  if (dtype == kInt64 && !value.integer().is_symbolic())
    term.affine = Affine{.offset = value.to<std::int64_t>()};
  return finish(std::move(term));
}

}  // namespace tg::dsl

// Indices, and the reductions over them or over dimensions.
#include <algorithm>
#include <atomic>

#include "dsl/term.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/indexing.hpp"

namespace tg::dsl {
namespace {

using Fold = Tensor (*)(const Tensor& x, const IntArrayRef& dims, bool keep);

Tensor fold_sum(const Tensor& x, const IntArrayRef& dims, bool keep) {
  return x.sum(dims, keep, x.dtype());
}
Tensor fold_max(const Tensor& x, const IntArrayRef& dims, bool keep) { return x.amax(dims, keep); }
Tensor fold_min(const Tensor& x, const IntArrayRef& dims, bool keep) { return x.amin(dims, keep); }

Expr over_dimensions(const char* op, Fold fold, const Expr& x, const IntArrayRef& dims, bool keep) {
  require_whole(op, {x});
  const auto recipe = [=](const Tensors& all, const Setting& /*setting*/) {
    return fold(all[0], dims, keep);
  };
  return finish({{x}, recipe, keep ? x.format() : Format::ND});
}

void require_element(const char* op, const Expr& element) {
  if (element.shape().empty()) return;
  fail("{}: expected one element, but got a tensor of {}; index it", op,
       graph::to_string(element.shape()));
}

Expr over_reduce_axes(const char* op, Fold fold, const Expr& element, std::vector<Expr> axes) {
  require_element(op, element);
  if (!std::ranges::all_of(axes, [](const Expr& axis) {
        return axis.term()->sources.empty() && axis.term()->axes.size() == 1;
      }))
    fail("{}: an axis to reduce over must come straight from reduce_axis", op);
  const Axes folded = all_axes(axes);
  if (folded.empty()) return element;
  axes.push_back(element);
  const Axes all = all_axes(axes);
  Axes kept;
  IntArrayRef dims;
  for (std::int64_t dim = 0; dim < std::ssize(all); ++dim) {
    std::ranges::count(folded, all[dim]) > 0 ? dims.push_back(dim) : kept.push_back(all[dim]);
  }
  const auto recipe = [=, own = element.term()->axes](const Tensors& x, const Setting& setting) {
    return fold(over_axes(x[0], own, all, setting), dims, false);
  };
  return finish({{element}, recipe, Format::ND, kept});
}

Expr read_affinely(const Expr& x, const std::vector<Expr>& indices) {
  const Axes axes = all_axes(indices);
  graph::AffineMap map;
  for (const Expr& index : indices) {
    Affine affine = index.term()->affine.value_or(Affine{});
    map.push_back({.offset = affine.offset});
    for (const Axis& axis : axes) map.back().steps.push_back(affine.steps[axis.id]);
  }
  const auto recipe = [axes, map](const Tensors& all, const Setting& setting) {
    return wrap(build::padded_view(load(all[0]), setting.extents(axes), map));
  };
  return finish({{x}, recipe, Format::ND, axes});
}

Expr read_anywhere(const Expr& x, std::vector<Expr> indices) {
  const Axes axes = all_axes(indices);
  std::vector<Axes> own;
  for (const Expr& index : indices) own.push_back(index.term()->axes);
  const auto recipe = [axes, own](const Tensors& all, const Setting& setting) {
    std::vector<indexing::TensorIndex> subscripts;
    for (std::size_t i = 0; i < own.size(); ++i)
      subscripts.emplace_back(over_axes(all[i], own[i], axes, setting).to(kInt64));
    return all.back().index(subscripts);
  };
  indices.push_back(x);
  return finish({std::move(indices), recipe, Format::ND, axes});
}

}  // namespace

Expr Expr::as_index(std::int64_t index) { return constant(index, kInt64); }

Expr Expr::at(const std::vector<Expr>& indices) const {
  require_whole("indexing", {*this});
  if (indices.size() != shape().size())
    fail("indexing: a tensor of {} has {} indices", graph::to_string(shape()), indices.size());
  for (const Expr& index : indices) {
    require_element("indexing", index);
    refuse_floating("indexing", index.dtype());
    refuse_bool("indexing", index.dtype());
  }
  const auto is_affine = [](const Expr& index) { return index.term()->affine.has_value(); };
  return std::ranges::all_of(indices, is_affine) ? read_affinely(*this, indices)
                                                 : read_anywhere(*this, indices);
}

Expr reduce_axis(const SymInt& extent, std::string name) {
  static std::atomic<std::uint64_t> count = 0;
  const Axis axis{++count, checked_shape("reduce_axis", {extent})[0], std::move(name)};
  const auto recipe = [axis](const Tensors& /*sources*/, const Setting& setting) {
    return wrap(build::iota(setting.extents({axis})[0], kInt64, setting.device));
  };
  return finish({{}, recipe, Format::ND, {axis}, Affine{{{axis.id, 1}}}});
}

Expr compute(const SymIntArrayRef& shape,
             const std::function<Expr(const std::vector<Expr>&)>& element) {
  std::vector<Expr> indices;
  for (const SymInt& size : checked_shape("compute", shape))
    indices.push_back(reduce_axis(size, fmt::format("i{}", indices.size())));
  const Axes axes = all_axes(indices);
  const Expr each = element(indices);
  require_element("compute", each);
  for (const Axis& axis : each.term()->axes) {
    if (std::ranges::count(axes, axis) == 0)
      fail("compute: nothing reduces over the axis '{}', of {}", axis.name, axis.extent.str());
  }
  const auto recipe = [axes, own = each.term()->axes](const Tensors& all, const Setting& setting) {
    return over_axes(all[0], own, axes, setting);
  };
  return finish({{each}, recipe});
}

Expr sum(const Expr& x, const IntArrayRef& axis, bool keepdims) {
  return over_dimensions("sum", fold_sum, x, axis, keepdims);
}
Expr reduce_max(const Expr& x, const IntArrayRef& axis, bool keepdims) {
  return over_dimensions("reduce_max", fold_max, x, axis, keepdims);
}
Expr reduce_min(const Expr& x, const IntArrayRef& axis, bool keepdims) {
  return over_dimensions("reduce_min", fold_min, x, axis, keepdims);
}
Expr sum(const Expr& element, const std::vector<Expr>& axes) {
  return over_reduce_axes("sum", fold_sum, element, axes);
}
Expr reduce_max(const Expr& element, const std::vector<Expr>& axes) {
  return over_reduce_axes("reduce_max", fold_max, element, axes);
}
Expr reduce_min(const Expr& element, const std::vector<Expr>& axes) {
  return over_reduce_axes("reduce_min", fold_min, element, axes);
}

}  // namespace tg::dsl

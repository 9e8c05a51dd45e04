// Reductions, scans and sorts.

#include "ops/operator.hpp"

namespace tg::onnx {
namespace {

using Fold = Tensor (*)(const Tensor& x, const Ints& axes, bool keep);

Tensor reduced(const Call& c, Fold fold) {
  const Tensor x = c[0];
  const Ints axes = c.axes(1, x.dim()).value_or(Ints());
  // Even with no axes to fold, ReduceSumSquare squares.
  if (axes.empty() && c.flag("noop_with_empty_axes")) {
    return fold(x.unsqueeze(0), {0}, false).to(x.dtype());
  }
  return fold(x, axes, c.flag("keepdims", true)).to(x.dtype());
}

template <Fold Function>
Tensor reduce_rule(const Call& c) {
  return reduced(c, Function);
}

Tensor sum_of(const Tensor& x, const Ints& axes, bool keep) { return x.sum(axes, keep); }
Tensor product_of(const Tensor& x, const Ints& axes, bool keep) { return x.prod(axes, keep); }
Tensor l1_of(const Tensor& x, const Ints& axes, bool keep) { return x.abs().sum(axes, keep); }

Tensor l2_of(const Tensor& x, const Ints& axes, bool keep) {
  return widened(x).norm(2, axes, keep);
}

Tensor squares_of(const Tensor& x, const Ints& axes, bool keep) {
  return (x.is_floating_point() ? widened(x) : x).square().sum(axes, keep);
}

Tensor log_sum_of(const Tensor& x, const Ints& axes, bool keep) {
  return widened(x).sum(axes, keep).log();
}

Tensor log_sum_exp_of(const Tensor& x, const Ints& axes, bool keep) {
  return x.logsumexp(axes, keep);
}

Tensor mean_of(const Tensor& x, const Ints& axes, bool keep) {
  if (x.is_floating_point()) return x.mean(axes, keep);
  return x.sum(axes, keep).div(ones_like(x).sum(axes, keep), "trunc");
}

template <bool IsMax>
Tensor extreme_of(const Tensor& x, const Ints& axes, bool keep) {
  if (x.sym_numel() != 0) return IsMax ? x.amax(axes, keep) : x.amin(axes, keep);
  return full_like(x.sum(axes, keep), IsMax ? lowest_of(x.dtype()) : highest_of(x.dtype()),
                   x.dtype());
}

Tensor position_of_extreme(const Call& c) {
  const std::int64_t axis = c.axis(0, c[0].dim());
  const bool takes_last = c.flag("select_last_index"), keep = c.flag("keepdims", true);
  const Tensor x = takes_last ? c[0].flip(axis) : c[0];
  const Tensor position = c.node.type == "ArgMax" ? x.argmax(axis, keep) : x.argmin(axis, keep);
  return takes_last ? (x.sym_size(axis) - 1) - position : position;
}

Tensor cumulative(const Call& c) {
  const std::int64_t axis = wrap_axis(c.whole_number(1), c[0].dim());
  const bool adds = c.node.type == "CumSum";
  Tensor x = c.flag("reverse") ? c[0].flip(axis) : c[0];
  if (c.flag("exclusive")) x = pad_from(x, axis, {1}, {-1}, adds ? 0 : 1);
  x = adds ? x.cumsum(axis, x.dtype()) : x.cumprod(axis, x.dtype());
  return c.flag("reverse") ? x.flip(axis) : x;
}

Outputs top_k(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t k = c.has("k") ? c.integer("k") : c.whole_number(1);
  const auto [values, indices] = x.topk(k, c.axis(-1, x.dim()), c.flag("largest", true));
  return {values, indices};
}

Tensor along_rows(const Call& c) {
  const Tensor x = c[0];
  // Before opset 13, all the axes from `axis` on make up a row.
  const bool joins = c.node.opset < 13;
  const std::int64_t axis = c.axis(joins ? 1 : -1, x.dim());
  const Tensor rows = joins ? x.flatten(axis) : x;
  if (c.node.type == "Softmax") return rows.softmax(axis).reshape_as(x);
  if (c.node.type == "LogSoftmax") return rows.log_softmax(axis).reshape_as(x);
  const Tensor positions = along(arange(rows.sym_size(axis), c.options(kInt64)), axis, rows.dim());
  return (positions == rows.argmax(axis, true)).to(x.dtype()).reshape_as(x);
}

Tensor global_pool(const Call& c) {
  const Tensor x = c.with_rank(0, 3);
  const Ints axes = axes_from(2, x.dim());
  if (c.node.type == "GlobalAveragePool") return x.mean(axes, true);
  if (c.node.type == "GlobalMaxPool") return x.amax(axes, true);
  return x.norm(static_cast<double>(c.positive("p", 2)), axes, true);
}

/// By elimination with partial pivoting, which takes off a row and a column in each step.
Tensor determinant(const Call& c) {
  Tensor rest = widened(c.with_rank(0, 2));
  if (rest.sym_size(-1) != rest.sym_size(-2)) refuse("{} is not square", shape_text(rest.sizes()));
  constexpr double tensors_per_step = 16;
  c.machine.expect_tensors(tensors_per_step * static_cast<double>(rest.size(-1)));
  Tensor total = ones_like(rest.sum({-2, -1}));
  while (rest.size(-1) > 0) {
    const Tensor best = rest.narrow(-1, 0, 1).abs().argmax(-2, true);
    const Tensor top = rest.narrow(-2, 0, 1), chosen = rest.gather(-2, best.expand_as(top));
    const Tensor rows = arange(rest.size(-1), best.options()).unsqueeze(1);
    const Tensor others = where(rows == best, top, rest).slice(-2, 1);
    const Tensor pivot = chosen.narrow(-1, 0, 1);
    total = total * where(best == 0, pivot, -pivot).squeeze({-2, -1});
    rest = (others - others.narrow(-1, 0, 1) / where(pivot == 0, 1, pivot) * chosen).slice(-1, 1);
  }
  return total.to(c[0].dtype());
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", position_of_extreme},
      {"ArgMin", position_of_extreme},
      {"CumProd", cumulative},
      {"CumSum", cumulative},
      {"Det", determinant},
      {"GlobalAveragePool", global_pool},
      {"GlobalLpPool", global_pool},
      {"GlobalMaxPool", global_pool},
      {"Hardmax", along_rows},
      {"LogSoftmax", along_rows},
      {"ReduceL1", reduce_rule<l1_of>},
      {"ReduceL2", reduce_rule<l2_of>},
      {"ReduceLogSum", reduce_rule<log_sum_of>},
      {"ReduceLogSumExp", reduce_rule<log_sum_exp_of>},
      {"ReduceMax", reduce_rule<extreme_of<true>>},
      {"ReduceMean", reduce_rule<mean_of>},
      {"ReduceMin", reduce_rule<extreme_of<false>>},
      {"ReduceProd", reduce_rule<product_of>},
      {"ReduceSum", reduce_rule<sum_of>},
      {"ReduceSumSquare", reduce_rule<squares_of>},
      {"Softmax", along_rows},
      {"TopK", top_k},
  };
}

}  // namespace tg::onnx

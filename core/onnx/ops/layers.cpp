// Products, normalisations and losses.

#include <algorithm>

#include "ops/operator.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

Tensor gemm(const Call& c) {
  const Tensor a = c[0], b = c.with_rank(1, 2, 2);
  Tensor y = (c.flag("transA") && a.dim() > 1 ? a.mT() : a).matmul(c.flag("transB") ? b.t() : b);
  const double alpha = c.real("alpha", 1), beta = c.real("beta", 1);
  if (alpha != 1) y = y * alpha;
  if (c.has(2) && beta != 0) y = y + (beta == 1 ? c[2] : c[2] * beta);
  return y.to(a.dtype());
}

Tensor einsum_rule(const Call& c) {
  auto equation = c.get<std::string>("equation");
  std::erase(equation, ' ');
  return einsum(equation, c.all());
}

Outputs batch_normalization(const Call& c) {
  const Tensor x = c[0], wide = x.dim() == 1 ? widened(x).unsqueeze(1) : widened(x);
  const double epsilon = c.real("epsilon", 1e-5), momentum = c.real("momentum", 0.9);
  const auto given = [&](std::size_t input) { return c[input].to(wide.dtype()).flatten(); };
  if (!c.flag("training_mode", c.wants(1))) {
    // Before opset 9, each position may have statistics of its own.
    const Tensor rows = c.flag("spatial", true) ? wide : wide.flatten(1);
    const Tensor y = batch_norm(rows, given(1), given(2), given(3), given(4), false, 0, epsilon);
    return {y.reshape_as(x).to(x.dtype())};
  }
  const Tensor y = batch_norm(wide, given(1), given(2), {}, {}, true, 0, epsilon);
  Ints axes = axes_from(1, wide.dim());
  axes[0] = 0;
  const Tensor mean = wide.mean(axes), variance = wide.var(axes, false);
  return {y.reshape_as(x).to(x.dtype()), mean.lerp(given(3), momentum).to(c[3].dtype()),
          variance.lerp(given(4), momentum).to(c[4].dtype()), mean, variance};
}

Tensor group_normalization(const Call& c) {
  const Tensor x = c.with_rank(0, 2);
  const std::int64_t groups = c.positive("num_groups", x.size(1));
  // In opset 18, the scale and the bias have an element for each group.
  const auto per_channel = [&](const Tensor& given) {
    return given.sym_numel() == x.size(1) ? given : given.repeat_interleave(x.size(1) / groups);
  };
  return group_norm(x, groups, per_channel(c[1]), per_channel(c[2]), c.real("epsilon", 1e-5));
}

Outputs layer_normalization(const Call& c) {
  const Tensor x = c[0];
  const Ints axes = axes_from(c.axis(-1, x.dim()), x.dim());
  Ints row;
  for (const std::int64_t axis : axes) row.push_back(x.size(axis));
  const double epsilon = c.real("epsilon", 1e-5);
  if (c.node.type == "RMSNormalization") {
    return {rms_norm(x, row, {}, epsilon).to(c[1].dtype()) * c[1]};
  }
  const Tensor scaled = layer_norm(x, row, {}, {}, epsilon) * c[1];
  const Tensor y = c.has(2) ? scaled + c[2] : scaled;
  if (!c.wants(1) && !c.wants(2)) return {y};
  const DType stash = dtype_numbered(c.integer("stash_type", 1));
  return {y, widened(x).mean(axes, true).to(stash),
          (widened(x).var(axes, false, true) + epsilon).rsqrt().to(stash)};
}

Tensor lp_normalization(const Call& c) {
  const Tensor x = c[0];
  const Tensor norm = x.norm(static_cast<double>(c.positive("p", 2)), c.axis(-1, x.dim()), true);
  return x / where(norm == 0, 1, norm);
}

Tensor mean_variance_normalization(const Call& c) {
  const Tensor x = widened(c[0]);
  const Ints axes = c.integers("axes", Ints{0, 2, 3});
  const Tensor deviation = x.std(axes, false, true) + c.real("epsilon", 1e-9);
  return ((x - x.mean(axes, true)) / deviation).to(c[0].dtype());
}

Tensor local_response_normalization(const Call& c) {
  const Tensor x = c.with_rank(0, 2);
  const std::int64_t size = c.positive("size");
  const Tensor squares = pad_from(widened(x).square(), 1, {(size - 1) / 2}, {size / 2});
  const Tensor level = squares.unfold(1, size, 1).mean(-1) * c.real("alpha", 1e-4);
  return (x / (level + c.real("bias", 1)).pow(c.real("beta", 0.75))).to(x.dtype());
}

Outputs class_loss(const Call& c) {
  const std::string name = c.choice("reduction", {"mean", "sum", "none"});
  const Reduction reduction = name == "mean" ? kMean : name == "sum" ? kSum : kNone;
  const Tensor log_p = c.node.type == "SoftmaxCrossEntropyLoss" ? c[0].log_softmax(1) : c[0];
  return {nll_loss(log_p, c[1], c.optional(2), reduction, c.integer("ignore_index", INT64_MIN)),
          log_p};
}

}  // namespace

Operators layer_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"Einsum", einsum_rule},
      {"Gemm", gemm},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", group_normalization},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MatMul", [](const Call& c) { return c[0].matmul(c[1]); }},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"NegativeLogLikelihoodLoss", class_loss},
      {"RMSNormalization", layer_normalization},
      {"SoftmaxCrossEntropyLoss", class_loss},
  };
}

}  // namespace tg::onnx

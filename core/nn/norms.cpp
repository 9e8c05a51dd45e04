#include <algorithm>
#include <cfloat>

#include "autograd/tape.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pending.hpp"
#include "tg/autograd.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using namespace build;

/// The statistics of each group of elements that differ only along `dims`.
struct Moments {
  Value mean, variance, inverse_deviation;
};

/// In two passes, since the mean of squares less the square of the mean cancels.
Moments moments_of(const Value& x, const Dims& dims, double eps) {
  const Value centre = build::mean(x, dims);
  const Value centred = x - spread(centre, x.shape(), dims);
  const Value variance = build::mean(centred * centred, dims);
  return {centre, variance, 1 / build::sqrt(variance + eps)};
}

Value times(const Value& x, const Value& optional) { return optional.defined() ? x * optional : x; }

/// `gain` and `shift` are optional, and have one number for each group.
Value standardize(const Value& x, const Dims& dims, const Moments& moments, const Value& gain,
                  const Value& shift) {
  const Value scale = times(moments.inverse_deviation, gain);
  const Value centred = x - spread(moments.mean, x.shape(), dims);
  const Value y = centred * spread(scale, x.shape(), dims);
  return shift.defined() ? y + spread(shift, x.shape(), dims) : y;
}

/// `standardize` by x's own moments. Its gradient is two sums and one elementwise pass.
Value normalize(const Value& x, const Dims& dims, double eps, const Moments& moments,
                const Value& gain = {}, const Value& shift = {}) {
  const auto rule = [dims, eps](autograd::Backward& b) {
    const Value& input = b.saved[0];
    const auto each = [&](const Value& v) { return spread(v, input.shape(), dims); };
    // The saved moments have no history, which a gradient of this gradient would need.
    const Moments m =
        GradMode::is_enabled() ? moments_of(input, dims, eps) : Moments{b.saved[2], {}, b.saved[3]};
    const Value centred = input - each(m.mean);
    b.grads[2] = build::sum(b.grad, dims);
    b.grads[1] = build::sum(b.grad * centred, dims) * m.inverse_deviation;
    const Value count = size_like(m.mean, graph::element_count(sizes_at(input.shape(), dims)));
    const Value level = b.grads[2] / count;
    const Value slope = b.grads[1] * m.inverse_deviation / count;
    const Value residual = b.grad - each(level) - centred * each(slope);
    b.grads[0] = residual * each(times(m.inverse_deviation, b.saved[1]));
  };
  const Value y = standardize(x.detached(), dims, moments, gain.detached(), shift.detached());
  return autograd::record(y.node, {&x, &gain, &shift},
                          {rule, {x, gain, moments.mean, moments.inverse_deviation}});
}

/// An optional weight or statistic, in the dtype that the input is computed in.
Value load_companion(const char* op, const char* name, const Tensor& input, const Tensor& tensor,
                     const Shape& shape) {
  if (!tensor.defined()) return {};
  check_shape(op, name, tensor, shape);
  check_same_device(op, input, tensor);
  if (tensor.dtype() != widened(input.dtype())) check_alike(op, input, {tensor});
  return build::expand(widen(load(tensor)), shape);
}

Dims trailing_dims(const char* op, const Tensor& input, const Shape& row) {
  const std::int64_t first = input.dim() - std::ssize(row);
  if (row.empty() || first < 0 ||
      !std::equal(row.rbegin(), row.rend(), input.sym_sizes().rbegin())) {
    fail("{}: the shape {} does not end with the normalized shape {}", op, shape_text(input),
         graph::to_string(row));
  }
  return other_dims(static_cast<int>(input.dim()), all_dims(static_cast<int>(first)));
}

void blend(const Tensor& running, const Value& old, const Value& observed, double momentum) {
  const NoGradGuard no_grad;
  const Value kept = old * parameter_like(old, 1 - momentum);
  assign("batch_norm", running,
         cast(kept + observed * parameter_like(old, momentum), running.dtype()));
}

}  // namespace

Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Tensor& running_mean, const Tensor& running_var, bool training,
                  double momentum, double eps) {
  if (training) pending::submit_if_over_budget();
  const char* op = "batch_norm";
  check_floating(op, input.dtype());
  if (input.dim() < 2) {
    fail("batch_norm: the input must be [batch, channels, ...], but is {}", shape_text(input));
  }
  if (running_mean.defined() != running_var.defined() || (!training && !running_var.defined())) {
    fail("batch_norm: running_mean and running_var go together, and only training can omit them");
  }
  const Value x = widen(load(input));
  const Shape channels{input.sym_size(1)};
  const Dims dims = other_dims(x.rank(), {1});
  const Value gain = load_companion(op, "the weight", input, weight, channels);
  const Value shift = load_companion(op, "the bias", input, bias, channels);
  const Value old_mean = load_companion(op, "running_mean", input, running_mean, channels);
  const Value old_variance = load_companion(op, "running_var", input, running_var, channels);
  if (!training) {
    const Moments running{old_mean, old_variance, 1 / build::sqrt(old_variance + eps)};
    return wrap_images(cast(standardize(x, dims, running, gain, shift), input.dtype()), input);
  }

  const SymInt count = graph::element_count(sizes_at(x.shape(), dims));
  if (count == 1) {
    fail("batch_norm: training needs more than one value for each channel, but the input is {}",
         shape_text(input));
  }
  if (count == 0) {
    // The moments of nothing are NaN, which must reach neither the statistics nor the gradients.
    const Value one = constant(1, x.dtype(), channels, x.device());
    return wrap(cast(standardize(x, dims, {one, one, one}, gain, shift), input.dtype()));
  }
  const Moments moments = moments_of(x.detached(), dims, eps);
  if (running_mean.defined()) {
    const Value correction = size_like(old_mean, count) / size_like(old_mean, count - 1);
    blend(running_mean, old_mean, moments.mean, momentum);
    blend(running_var, old_variance, moments.variance * correction, momentum);
  }
  return wrap_images(cast(normalize(x, dims, eps, moments, gain, shift), input.dtype()), input);
}

Tensor layer_norm(const Tensor& input, const IntArrayRef& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  const char* op = "layer_norm";
  check_floating(op, input.dtype());
  const Shape row(normalized_shape.begin(), normalized_shape.end());
  const Dims dims = trailing_dims(op, input, row);
  const Value x = widen(load(input));
  const Value gain = load_companion(op, "the weight", input, weight, row);
  const Value shift = load_companion(op, "the bias", input, bias, row);
  Value y = normalize(x, dims, eps, moments_of(x.detached(), dims, eps));
  if (gain.defined()) y = y * build::expand(gain, x.shape());
  if (shift.defined()) y = y + build::expand(shift, x.shape());
  return wrap(cast(y, input.dtype()));
}

Tensor rms_norm(const Tensor& input, const IntArrayRef& normalized_shape, const Tensor& weight,
                std::optional<double> eps) {
  const char* op = "rms_norm";
  check_floating(op, input.dtype());
  const Shape row(normalized_shape.begin(), normalized_shape.end());
  const Dims dims = trailing_dims(op, input, row);
  const Value x = widen(load(input));
  const Value gain = load_companion(op, "the weight", input, weight, row);
  const Value power =
      build::mean(x * x, dims) + eps.value_or(x.dtype() == kFloat64 ? DBL_EPSILON : FLT_EPSILON);
  Value y = x * spread(1 / build::sqrt(power), x.shape(), dims);
  if (gain.defined()) y = y * build::expand(gain, x.shape());
  return wrap(cast(y, input.dtype()));
}

Tensor group_norm(const Tensor& input, std::int64_t num_groups, const Tensor& weight,
                  const Tensor& bias, double eps) {
  const char* op = "group_norm";
  check_floating(op, input.dtype());
  if (input.dim() < 2 || num_groups < 1 || input.size(1) % num_groups != 0) {
    fail("{}: the channels of {} cannot be split into {} groups", op, shape_text(input),
         num_groups);
  }
  const Shape& shape = input.sym_sizes();
  Shape split = shape;
  split[1] = input.size(1) / num_groups;
  split.insert(split.begin() + 1, num_groups);
  const Value x = build::reshape(widen(load(input)), split);
  const Dims dims = other_dims(x.rank(), {0, 1}), around = other_dims(x.rank() - 1, {1});
  const Value gain = load_companion(op, "the weight", input, weight, {shape[1]});
  const Value shift = load_companion(op, "the bias", input, bias, {shape[1]});
  Value y = build::reshape(normalize(x, dims, eps, moments_of(x.detached(), dims, eps)), shape);
  if (gain.defined()) y = y * spread(gain, shape, around);
  if (shift.defined()) y = y + spread(shift, shape, around);
  return wrap_images(cast(y, input.dtype()), input);
}

}  // namespace tg

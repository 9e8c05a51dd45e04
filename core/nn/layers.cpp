#include <cmath>

#include "tensor/checks.hpp"
#include "tg/creation.hpp"
#include "tg/nn.hpp"

namespace tg::nn {
namespace {

/// PyTorch's default for weights and biases: uniform within 1 / sqrt(fan_in) of zero.
Tensor initial(const SymIntArrayRef& size, std::int64_t fan_in) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return empty(size).uniform_(-bound, bound);
}

}  // namespace

Tensor SequentialImpl::forward(Tensor input) {
  for (const Layer& layer : layers_) input = layer.forward(*layer.module, input);
  return input;
}

LinearImpl::LinearImpl(const LinearOptions& options) : options(options) {
  const std::int64_t in = options.in_features();
  const std::int64_t out = options.out_features();
  weight = register_parameter("weight", initial(checked_shape("Linear", {out, in}), in));
  if (options.bias()) bias = register_parameter("bias", initial({out}, in));
}

Tensor LinearImpl::forward(const Tensor& input) const { return linear(input, weight, bias); }

Conv2dImpl::Conv2dImpl(const Conv2dOptions& options) : options(options) {
  const std::int64_t in = options.in_channels();
  const std::int64_t out = options.out_channels();
  const std::int64_t groups = options.groups();
  if (groups < 1 || in % groups != 0 || out % groups != 0) {
    fail("Conv2d: {} input and {} output channels cannot be split into {} groups", in, out, groups);
  }
  const auto kernel = per_dimension("Conv2d", "the kernel's size", options.kernel_size(), 2, 1);
  const graph::Shape shape = checked_shape("Conv2d", {out, in / groups, kernel[0], kernel[1]});
  const std::int64_t fan_in = in / groups * kernel[0] * kernel[1];
  weight = register_parameter("weight", initial(shape, fan_in));
  if (options.bias()) bias = register_parameter("bias", initial({out}, fan_in));
}

Tensor Conv2dImpl::forward(const Tensor& input) const {
  return conv2d(input, weight, bias, options.stride(), options.padding(), options.dilation(),
                options.groups());
}

BatchNormImplBase::BatchNormImplBase(const BatchNormOptions& options, int spatial_dims)
    : options(options), spatial_dims_(spatial_dims) {
  const graph::Shape channels = checked_shape("BatchNorm", options.num_features());
  if (options.affine()) {
    weight = register_parameter("weight", ones(channels));
    bias = register_parameter("bias", zeros(channels));
  }
  if (options.track_running_stats()) {
    running_mean = register_buffer("running_mean", zeros(channels));
    running_var = register_buffer("running_var", ones(channels));
    num_batches_tracked = register_buffer("num_batches_tracked", zeros({}, kInt64));
  }
}

Tensor BatchNormImplBase::forward(const Tensor& input) const {
  const bool is_features = spatial_dims_ == 1 && input.dim() == 2;
  if (input.dim() != spatial_dims_ + 2 && !is_features) {
    fail("BatchNorm{}d: the input must have {} dimensions, but is {}", spatial_dims_,
         spatial_dims_ == 1 ? "2 or 3" : "4", shape_text(input));
  }
  const bool training = is_training() || !options.track_running_stats();
  Tensor output = batch_norm(input, weight, bias, running_mean, running_var, training,
                             options.momentum(), options.eps());
  if (training && num_batches_tracked.defined()) num_batches_tracked.add_(1);
  return output;
}

LayerNormImpl::LayerNormImpl(const LayerNormOptions& options) : options(options) {
  const graph::Shape shape = checked_shape("LayerNorm", options.normalized_shape().vec());
  if (options.elementwise_affine()) {
    weight = register_parameter("weight", ones(shape));
    bias = register_parameter("bias", zeros(shape));
  }
}

Tensor LayerNormImpl::forward(const Tensor& input) const {
  return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
}

Tensor MaxPool2dImpl::forward(const Tensor& input) const {
  return max_pool2d(input, options.kernel_size(), options.stride(), options.padding(),
                    options.dilation(), options.ceil_mode());
}

}  // namespace tg::nn

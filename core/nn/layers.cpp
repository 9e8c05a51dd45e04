#include <algorithm>
#include <array>

#include "nn/initial.hpp"
#include "tensor/checks.hpp"
#include "tg/creation.hpp"
#include "tg/nn.hpp"
#include "tg/random.hpp"

namespace tg::nn {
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

EmbeddingImpl::EmbeddingImpl(const EmbeddingOptions& options) : options(options) {
  const Tensor table =
      randn(checked_shape("Embedding", {options.num_embeddings(), options.embedding_dim()}));
  if (const auto row = options.padding_idx()) table[*row] = 0;
  weight = register_parameter("weight", table);
}

Tensor EmbeddingImpl::forward(const Tensor& indices) const {
  return functional::embedding(
      indices, weight, functional::EmbeddingFuncOptions().padding_idx(options.padding_idx()));
}

PReLUImpl::PReLUImpl(const PReLUOptions& options) : options(options) {
  weight = register_parameter("weight", full(options.num_parameters(), options.init()));
}

ConvBase::ConvBase(const ConvOptions& options, int count, bool is_transposed)
    : options(options), count_(count), is_transposed_(is_transposed) {
  const std::string name = fmt::format("Conv{}{}d", is_transposed ? "Transpose" : "", count);
  const std::int64_t in = options.in_channels(), out = options.out_channels();
  const std::int64_t groups = options.groups();
  if (groups < 1 || in % groups != 0 || out % groups != 0) {
    fail("{}: {} input and {} output channels cannot be split into {} groups", name, in, out,
         groups);
  }
  const std::string& mode = options.padding_mode();
  const bool is_border = mode == "reflect" || mode == "replicate" || mode == "circular";
  if (mode != "zeros" && (is_transposed || !is_border))
    fail(R"({}: there is no padding_mode "{}")", name, mode);
  if (!is_transposed &&
      std::ranges::count(options.output_padding(), 0) != std::ssize(options.output_padding())) {
    fail("{}: only a transposed convolution takes an output_padding", name);
  }
  SymIntArrayRef shape =
      per_dimension(name.c_str(), "the kernel's size", options.kernel_size(), count, 1);
  shape.insert(shape.begin(), {is_transposed ? in : out, (is_transposed ? out : in) / groups});
  checked_shape(name.c_str(), shape);
  const std::int64_t fan_in = graph::element_count({shape.begin() + 1, shape.end()}).value();
  weight = register_parameter("weight", initial(shape, fan_in));
  if (options.bias()) bias = register_parameter("bias", initial({out}, fan_in));
}

Tensor ConvBase::forward(const Tensor& input) const {
  const ConvOptions& o = options;
  if (is_transposed_) {
    const auto convolve =
        std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}.at(count_ - 1);
    return convolve(input, weight, bias, o.stride(), o.padding(), o.output_padding(), o.groups(),
                    o.dilation());
  }
  const auto convolve = std::array{conv1d, conv2d, conv3d}.at(count_ - 1);
  if (o.padding_mode() == "zeros")
    return convolve(input, weight, bias, o.stride(), o.padding(), o.dilation(), o.groups());
  IntArrayRef borders;
  for (const std::int64_t amount : per_dimension("conv", "the padding", o.padding(), count_, 0)) {
    borders.insert(borders.begin(), 2, amount);
  }
  return convolve(pad(input, borders, o.padding_mode()), weight, bias, o.stride(), 0, o.dilation(),
                  o.groups());
}

Tensor pool(const Tensor& input, const MaxPoolOptions& o, int count) {
  const auto function = std::array{max_pool1d, max_pool2d, max_pool3d}.at(count - 1);
  return function(input, o.kernel_size(), o.stride(), o.padding(), o.dilation(), o.ceil_mode());
}

Tensor pool(const Tensor& input, const AvgPoolOptions& o, int count) {
  const auto function = std::array{avg_pool1d, avg_pool2d, avg_pool3d}.at(count - 1);
  return function(input, o.kernel_size(), o.stride(), o.padding(), o.ceil_mode(),
                  o.count_include_pad(), o.divisor_override());
}

BatchNormBase::BatchNormBase(const BatchNormOptions& options, int spatial_dims)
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

Tensor BatchNormBase::forward(const Tensor& input) const {
  const bool is_features = spatial_dims_ == 1 && input.dim() == 2;
  if (input.dim() != spatial_dims_ + 2 && !is_features) {
    fail("BatchNorm{}d: the input must have {} dimensions, but is {}", spatial_dims_,
         spatial_dims_ == 1 ? "2 or 3" : std::to_string(spatial_dims_ + 2), shape_text(input));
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
    if (options.bias()) bias = register_parameter("bias", zeros(shape));
  }
}

Tensor LayerNormImpl::forward(const Tensor& input) const {
  return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
}

GroupNormImpl::GroupNormImpl(const GroupNormOptions& options) : options(options) {
  const graph::Shape channels = checked_shape("GroupNorm", options.num_channels());
  if (options.num_groups() < 1 || options.num_channels() % options.num_groups() != 0) {
    fail("GroupNorm: {} channels cannot be split into {} groups", options.num_channels(),
         options.num_groups());
  }
  if (options.affine()) {
    weight = register_parameter("weight", ones(channels));
    bias = register_parameter("bias", zeros(channels));
  }
}

Tensor GroupNormImpl::forward(const Tensor& input) const {
  return group_norm(input, options.num_groups(), weight, bias, options.eps());
}

RMSNormImpl::RMSNormImpl(const RMSNormOptions& options) : options(options) {
  const graph::Shape shape = checked_shape("RMSNorm", options.normalized_shape().vec());
  if (options.elementwise_affine()) weight = register_parameter("weight", ones(shape));
}

Tensor RMSNormImpl::forward(const Tensor& input) const {
  return rms_norm(input, options.normalized_shape(), weight, options.eps());
}

}  // namespace tg::nn

#pragma once

// Layers that only call a function: activations, dropout and changes of shape.

#include <cstdint>
#include <string>
#include <utility>

#include "tg/detail/option.hpp"
#include "tg/module.hpp"
#include "tg/nn_ops.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TG_PLAIN_LAYER(Name, result)                             \
  struct Name##Impl : Module {                                   \
    Tensor forward(const Tensor& input) const { return result; } \
  };                                                             \
  TG_MODULE(Name)
#define TG_LAYER_WITH_OPTIONS(Name, result)                      \
  struct Name##Impl : WithOptions<Name##Options> {               \
    using WithOptions::WithOptions;                              \
    Tensor forward(const Tensor& input) const { return result; } \
  };                                                             \
  TG_MODULE(Name)
// NOLINTEND(bugprone-macro-parentheses)

namespace tg::nn {

TG_PLAIN_LAYER(Identity, input);
TG_PLAIN_LAYER(ReLU, input.relu());
TG_PLAIN_LAYER(ReLU6, relu6(input));
TG_PLAIN_LAYER(Sigmoid, input.sigmoid());
TG_PLAIN_LAYER(Tanh, input.tanh());
TG_PLAIN_LAYER(SiLU, silu(input));
TG_PLAIN_LAYER(SELU, selu(input));
TG_PLAIN_LAYER(Mish, mish(input));
TG_PLAIN_LAYER(Softsign, softsign(input));
TG_PLAIN_LAYER(LogSigmoid, log_sigmoid(input));
TG_PLAIN_LAYER(Hardsigmoid, hardsigmoid(input));
TG_PLAIN_LAYER(Hardswish, hardswish(input));

struct LeakyReLUOptions {
  LeakyReLUOptions(double negative_slope = 0.01) : negative_slope_(negative_slope) {}
  TG_OPTION(double, negative_slope);
};
TG_LAYER_WITH_OPTIONS(LeakyReLU, leaky_relu(input, options.negative_slope()));

struct ELUOptions {
  ELUOptions(double alpha = 1) : alpha_(alpha) {}
  TG_OPTION(double, alpha);
};
TG_LAYER_WITH_OPTIONS(ELU, elu(input, options.alpha()));

struct GELUOptions {
  GELUOptions(std::string approximate = "none") : approximate_(std::move(approximate)) {}
  TG_OPTION(std::string, approximate);
};
TG_LAYER_WITH_OPTIONS(GELU, gelu(input, options.approximate()));

struct SoftplusOptions {
  SoftplusOptions(double beta = 1) : beta_(beta) {}
  TG_OPTION(double, beta);
  TG_OPTION(double, threshold, 20);
};
TG_LAYER_WITH_OPTIONS(Softplus, softplus(input, options.beta(), options.threshold()));

struct HardtanhOptions {
  HardtanhOptions(double min_val = -1) : min_val_(min_val) {}
  TG_OPTION(double, min_val);
  TG_OPTION(double, max_val, 1);
};
TG_LAYER_WITH_OPTIONS(Hardtanh, hardtanh(input, options.min_val(), options.max_val()));

struct GLUOptions {
  GLUOptions(std::int64_t dim = -1) : dim_(dim) {}
  TG_OPTION(std::int64_t, dim);
};
TG_LAYER_WITH_OPTIONS(GLU, glu(input, options.dim()));

struct SoftmaxOptions {
  SoftmaxOptions(std::int64_t dim) : dim_(dim) {}
  TG_OPTION(std::int64_t, dim);
};
TG_LAYER_WITH_OPTIONS(Softmax, input.softmax(options.dim()));

struct LogSoftmaxOptions {
  LogSoftmaxOptions(std::int64_t dim) : dim_(dim) {}
  TG_OPTION(std::int64_t, dim);
};
TG_LAYER_WITH_OPTIONS(LogSoftmax, input.log_softmax(options.dim()));

struct DropoutOptions {
  DropoutOptions(double p = 0.5) : p_(p) {}
  TG_OPTION(double, p);
};
TG_LAYER_WITH_OPTIONS(Dropout, dropout(input, options.p(), is_training()));

struct Dropout2dOptions {
  Dropout2dOptions(double p = 0.5) : p_(p) {}
  TG_OPTION(double, p);
};
TG_LAYER_WITH_OPTIONS(Dropout2d, feature_dropout(input, options.p(), is_training()));

struct FlattenOptions {
  FlattenOptions(std::int64_t start_dim = 1) : start_dim_(start_dim) {}
  TG_OPTION(std::int64_t, start_dim);
  TG_OPTION(std::int64_t, end_dim, -1);
};
TG_LAYER_WITH_OPTIONS(Flatten, input.flatten(options.start_dim(), options.end_dim()));

struct UnflattenOptions {
  UnflattenOptions(std::int64_t dim, IntArrayRef sizes) : dim_(dim), sizes_(std::move(sizes)) {}
  TG_OPTION(std::int64_t, dim);
  TG_OPTION(IntArrayRef, sizes);
};
TG_LAYER_WITH_OPTIONS(Unflatten, input.unflatten(options.dim(), options.sizes()));

struct PReLUOptions {
  PReLUOptions(std::int64_t num_parameters = 1) : num_parameters_(num_parameters) {}
  TG_OPTION(std::int64_t, num_parameters);
  TG_OPTION(double, init, 0.25);
};

struct TG_API PReLUImpl : Module {
  explicit PReLUImpl(const PReLUOptions& options = {});
  Tensor forward(const Tensor& input) const { return prelu(input, weight); }

  PReLUOptions options;
  Tensor weight;
};
TG_MODULE(PReLU);

}  // namespace tg::nn

#undef TG_PLAIN_LAYER
#undef TG_LAYER_WITH_OPTIONS

#pragma once

// Layers, with PyTorch's options, parameter names and initialisation.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tg/module.hpp"
#include "tg/ops.hpp"
#include "tg/option.hpp"

namespace tg::nn {

/// Runs modules that map one tensor to one tensor, in order.
class TG_API SequentialImpl : public Module {
 public:
  SequentialImpl() = default;
  template <typename... Modules>
  explicit SequentialImpl(const Modules&... modules) {
    (push_back(modules), ...);
  }

  template <typename Handle>
  void push_back(const Handle& module) {
    push_back(std::to_string(size()), module);
  }
  template <typename Handle>
  void push_back(std::string name, const Handle& module) {
    auto* layer = register_module(std::move(name), module).get();
    layers_.push_back({layer, [](Module& self, const Tensor& input) -> Tensor {
                         return static_cast<decltype(layer)>(&self)->forward(input);
                       }});
  }
  std::size_t size() const { return layers_.size(); }
  Tensor forward(Tensor input);

 private:
  struct Layer {
    Module* module;
    Tensor (*forward)(Module&, const Tensor&);
  };
  std::vector<Layer> layers_;
};
TG_MODULE(Sequential);

struct LinearOptions {
  LinearOptions(std::int64_t in_features, std::int64_t out_features)
      : in_features_(in_features), out_features_(out_features) {}
  TG_OPTION(std::int64_t, in_features);
  TG_OPTION(std::int64_t, out_features);
  TG_OPTION(bool, bias, true);
};

struct TG_API LinearImpl : Module {
  explicit LinearImpl(const LinearOptions& options);
  LinearImpl(std::int64_t in_features, std::int64_t out_features)
      : LinearImpl(LinearOptions(in_features, out_features)) {}
  Tensor forward(const Tensor& input) const;

  LinearOptions options;
  Tensor weight, bias;
};
TG_MODULE(Linear);

struct Conv2dOptions {
  Conv2dOptions(std::int64_t in_channels, std::int64_t out_channels, IntArrayRef kernel_size)
      : in_channels_(in_channels),
        out_channels_(out_channels),
        kernel_size_(std::move(kernel_size)) {}
  TG_OPTION(std::int64_t, in_channels);
  TG_OPTION(std::int64_t, out_channels);
  TG_OPTION(IntArrayRef, kernel_size);
  TG_OPTION(IntArrayRef, stride, 1);
  TG_OPTION(IntArrayRef, padding, 0);
  TG_OPTION(IntArrayRef, dilation, 1);
  TG_OPTION(std::int64_t, groups, 1);
  TG_OPTION(bool, bias, true);
};

struct TG_API Conv2dImpl : Module {
  explicit Conv2dImpl(const Conv2dOptions& options);
  Conv2dImpl(std::int64_t in_channels, std::int64_t out_channels, IntArrayRef kernel_size)
      : Conv2dImpl(Conv2dOptions(in_channels, out_channels, std::move(kernel_size))) {}
  Tensor forward(const Tensor& input) const;

  Conv2dOptions options;
  Tensor weight, bias;
};
TG_MODULE(Conv2d);

struct BatchNormOptions {
  BatchNormOptions(std::int64_t num_features) : num_features_(num_features) {}
  TG_OPTION(std::int64_t, num_features);
  TG_OPTION(double, eps, 1e-5);
  TG_OPTION(double, momentum, 0.1);
  TG_OPTION(bool, affine, true);
  TG_OPTION(bool, track_running_stats, true);
};
using BatchNorm1dOptions = BatchNormOptions;
using BatchNorm2dOptions = BatchNormOptions;

struct TG_API BatchNormImplBase : Module {
  BatchNormImplBase(const BatchNormOptions& options, int spatial_dims);
  Tensor forward(const Tensor& input) const;

  BatchNormOptions options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 private:
  int spatial_dims_;
};

struct TG_API BatchNorm1dImpl : BatchNormImplBase {
  explicit BatchNorm1dImpl(const BatchNormOptions& options) : BatchNormImplBase(options, 1) {}
};
TG_MODULE(BatchNorm1d);

struct TG_API BatchNorm2dImpl : BatchNormImplBase {
  explicit BatchNorm2dImpl(const BatchNormOptions& options) : BatchNormImplBase(options, 2) {}
};
TG_MODULE(BatchNorm2d);

struct LayerNormOptions {
  explicit LayerNormOptions(IntArrayRef normalized_shape)
      : normalized_shape_(std::move(normalized_shape)) {}
  TG_OPTION(IntArrayRef, normalized_shape);
  TG_OPTION(double, eps, 1e-5);
  TG_OPTION(bool, elementwise_affine, true);
};

struct TG_API LayerNormImpl : Module {
  explicit LayerNormImpl(const LayerNormOptions& options);
  explicit LayerNormImpl(IntArrayRef normalized_shape)
      : LayerNormImpl(LayerNormOptions(std::move(normalized_shape))) {}
  Tensor forward(const Tensor& input) const;

  LayerNormOptions options;
  Tensor weight, bias;
};
TG_MODULE(LayerNorm);

struct TG_API ReLUImpl : Module {
  Tensor forward(const Tensor& input) const { return input.relu(); }
};
TG_MODULE(ReLU);

struct MaxPool2dOptions {
  explicit MaxPool2dOptions(const IntArrayRef& kernel_size)
      : kernel_size_(kernel_size), stride_(kernel_size) {}
  TG_OPTION(IntArrayRef, kernel_size);
  TG_OPTION(IntArrayRef, stride);
  TG_OPTION(IntArrayRef, padding, 0);
  TG_OPTION(IntArrayRef, dilation, 1);
  TG_OPTION(bool, ceil_mode, false);
};

struct TG_API MaxPool2dImpl : Module {
  explicit MaxPool2dImpl(MaxPool2dOptions options) : options(std::move(options)) {}
  explicit MaxPool2dImpl(const IntArrayRef& kernel_size) : options(kernel_size) {}
  Tensor forward(const Tensor& input) const;

  MaxPool2dOptions options;
};
TG_MODULE(MaxPool2d);

struct FlattenOptions {
  TG_OPTION(std::int64_t, start_dim, 1);
  TG_OPTION(std::int64_t, end_dim, -1);
};

struct TG_API FlattenImpl : Module {
  FlattenImpl() = default;
  explicit FlattenImpl(const FlattenOptions& options) : options(options) {}
  Tensor forward(const Tensor& input) const {
    return input.flatten(options.start_dim(), options.end_dim());
  }

  FlattenOptions options;
};
TG_MODULE(Flatten);

namespace functional {

struct CrossEntropyFuncOptions {
  TG_OPTION(Tensor, weight);
  TG_OPTION(std::int64_t, ignore_index, -100);
  TG_OPTION(Reduction, reduction, kMean);
  TG_OPTION(double, label_smoothing, 0);
};

inline Tensor cross_entropy(const Tensor& input, const Tensor& target,
                            const CrossEntropyFuncOptions& options = {}) {
  return cross_entropy_loss(input, target, options.weight(), options.reduction(),
                            options.ignore_index(), options.label_smoothing());
}

}  // namespace functional

}  // namespace tg::nn

#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "tg/nn/windows.hpp"

namespace tg::nn {

struct BatchNormOptions {
  BatchNormOptions(std::int64_t num_features) : num_features_(num_features) {}
  TG_OPTION(std::int64_t, num_features);
  TG_OPTION(double, eps, 1e-5);
  TG_OPTION(double, momentum, 0.1);
  TG_OPTION(bool, affine, true);
  TG_OPTION(bool, track_running_stats, true);
};

struct TG_API BatchNormBase : Module {
  BatchNormBase(const BatchNormOptions& options, int spatial_dims);
  Tensor forward(const Tensor& input) const;

  BatchNormOptions options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 private:
  int spatial_dims_;
};
TG_SPATIAL_MODULES(BatchNorm, BatchNormBase, BatchNormOptions);

struct LayerNormOptions {
  explicit LayerNormOptions(IntArrayRef normalized_shape)
      : normalized_shape_(std::move(normalized_shape)) {}
  TG_FROM_LIST(LayerNormOptions);
  TG_OPTION(IntArrayRef, normalized_shape);
  TG_OPTION(double, eps, 1e-5);
  TG_OPTION(bool, elementwise_affine, true);
  TG_OPTION(bool, bias, true);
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

struct GroupNormOptions {
  GroupNormOptions(std::int64_t num_groups, std::int64_t num_channels)
      : num_groups_(num_groups), num_channels_(num_channels) {}
  TG_OPTION(std::int64_t, num_groups);
  TG_OPTION(std::int64_t, num_channels);
  TG_OPTION(double, eps, 1e-5);
  TG_OPTION(bool, affine, true);
};

struct TG_API GroupNormImpl : Module {
  explicit GroupNormImpl(const GroupNormOptions& options);
  GroupNormImpl(std::int64_t num_groups, std::int64_t num_channels)
      : GroupNormImpl(GroupNormOptions(num_groups, num_channels)) {}
  Tensor forward(const Tensor& input) const;

  GroupNormOptions options;
  Tensor weight, bias;
};
TG_MODULE(GroupNorm);

struct RMSNormOptions {
  explicit RMSNormOptions(IntArrayRef normalized_shape)
      : normalized_shape_(std::move(normalized_shape)) {}
  TG_FROM_LIST(RMSNormOptions);
  TG_OPTION(IntArrayRef, normalized_shape);
  TG_OPTION(std::optional<double>, eps, std::nullopt);
  TG_OPTION(bool, elementwise_affine, true);
};

struct TG_API RMSNormImpl : Module {
  explicit RMSNormImpl(const RMSNormOptions& options);
  explicit RMSNormImpl(IntArrayRef normalized_shape)
      : RMSNormImpl(RMSNormOptions(std::move(normalized_shape))) {}
  Tensor forward(const Tensor& input) const;

  RMSNormOptions options;
  Tensor weight;
};
TG_MODULE(RMSNorm);

}  // namespace tg::nn

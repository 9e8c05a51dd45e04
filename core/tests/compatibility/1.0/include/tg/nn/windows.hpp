#pragma once

// Convolution, pooling and resizing.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tg/detail/option.hpp"
#include "tg/module.hpp"
#include "tg/nn_ops.hpp"

/// Declares Name1d, Name2d and Name3d, with their options, on the class `NameBase`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TG_SPATIAL_MODULE(Name, Base, Options, count)       \
  using Name##count##dOptions = Options;                    \
  using Name##count##dImpl = Spatial<Base, Options, count>; \
  TG_MODULE(Name##count##d)
#define TG_SPATIAL_MODULES(Name, Base, Options) \
  TG_SPATIAL_MODULE(Name, Base, Options, 1);    \
  TG_SPATIAL_MODULE(Name, Base, Options, 2);    \
  TG_SPATIAL_MODULE(Name, Base, Options, 3)
// NOLINTEND(bugprone-macro-parentheses)

namespace tg::nn {

/// A layer for `Count` spatial dimensions, made from its options or from their arguments.
template <typename Base, typename Options, int Count>
struct Spatial : Base {
  template <typename... Args>
  explicit Spatial(const Args&... args)
    requires(sizeof...(Args) > 0)
      : Base(Options(args...), Count) {}
};

struct ConvOptions {
  ConvOptions(std::int64_t in_channels, std::int64_t out_channels, IntArrayRef kernel_size)
      : in_channels_(in_channels),
        out_channels_(out_channels),
        kernel_size_(std::move(kernel_size)) {}
  TG_OPTION(std::int64_t, in_channels);
  TG_OPTION(std::int64_t, out_channels);
  TG_OPTION(IntArrayRef, kernel_size);
  TG_OPTION(IntArrayRef, stride, 1);
  TG_OPTION(IntArrayRef, padding, 0);
  /// Only for a transposed convolution.
  TG_OPTION(IntArrayRef, output_padding, 0);
  TG_OPTION(IntArrayRef, dilation, 1);
  TG_OPTION(std::int64_t, groups, 1);
  TG_OPTION(bool, bias, true);
  /// "zeros", "reflect", "replicate" or "circular". A transposed convolution takes only the first.
  TG_OPTION(std::string, padding_mode, "zeros");
};

struct TG_API ConvBase : Module {
  ConvBase(const ConvOptions& options, int count, bool is_transposed = false);
  Tensor forward(const Tensor& input) const;

  ConvOptions options;
  Tensor weight, bias;

 private:
  int count_;
  bool is_transposed_;
};
TG_SPATIAL_MODULES(Conv, ConvBase, ConvOptions);

struct ConvTransposeBase : ConvBase {
  ConvTransposeBase(const ConvOptions& options, int count) : ConvBase(options, count, true) {}
};
TG_SPATIAL_MODULES(ConvTranspose, ConvTransposeBase, ConvOptions);

struct MaxPoolOptions {
  explicit MaxPoolOptions(const IntArrayRef& kernel_size, const IntArrayRef& stride = {})
      : kernel_size_(kernel_size), stride_(stride.empty() ? kernel_size : stride) {}
  TG_FROM_LIST(MaxPoolOptions);
  TG_OPTION(IntArrayRef, kernel_size);
  TG_OPTION(IntArrayRef, stride);
  TG_OPTION(IntArrayRef, padding, 0);
  TG_OPTION(IntArrayRef, dilation, 1);
  TG_OPTION(bool, ceil_mode, false);
};

struct AvgPoolOptions {
  explicit AvgPoolOptions(const IntArrayRef& kernel_size, const IntArrayRef& stride = {})
      : kernel_size_(kernel_size), stride_(stride.empty() ? kernel_size : stride) {}
  TG_FROM_LIST(AvgPoolOptions);
  TG_OPTION(IntArrayRef, kernel_size);
  TG_OPTION(IntArrayRef, stride);
  TG_OPTION(IntArrayRef, padding, 0);
  TG_OPTION(bool, ceil_mode, false);
  TG_OPTION(bool, count_include_pad, true);
  TG_OPTION(std::optional<std::int64_t>, divisor_override, std::nullopt);
};

struct AdaptiveAvgPoolOptions {
  explicit AdaptiveAvgPoolOptions(IntArrayRef output_size) : output_size_(std::move(output_size)) {}
  TG_FROM_LIST(AdaptiveAvgPoolOptions);
  TG_OPTION(IntArrayRef, output_size);
};

struct AdaptiveMaxPoolOptions {
  explicit AdaptiveMaxPoolOptions(IntArrayRef output_size) : output_size_(std::move(output_size)) {}
  TG_FROM_LIST(AdaptiveMaxPoolOptions);
  TG_OPTION(IntArrayRef, output_size);
};

TG_API Tensor pool(const Tensor& input, const MaxPoolOptions& options, int count);
TG_API Tensor pool(const Tensor& input, const AvgPoolOptions& options, int count);
TG_API Tensor pool(const Tensor& input, const AdaptiveAvgPoolOptions& options, int count);
TG_API Tensor pool(const Tensor& input, const AdaptiveMaxPoolOptions& options, int count);

template <typename Options>
struct PoolBase : Module {
  PoolBase(Options options, int count) : options(std::move(options)), count_(count) {}
  Tensor forward(const Tensor& input) const { return pool(input, options, count_); }

  Options options;

 private:
  int count_;
};
TG_SPATIAL_MODULES(MaxPool, PoolBase<MaxPoolOptions>, MaxPoolOptions);
TG_SPATIAL_MODULES(AvgPool, PoolBase<AvgPoolOptions>, AvgPoolOptions);
TG_SPATIAL_MODULES(AdaptiveAvgPool, PoolBase<AdaptiveAvgPoolOptions>, AdaptiveAvgPoolOptions);
TG_SPATIAL_MODULES(AdaptiveMaxPool, PoolBase<AdaptiveMaxPoolOptions>, AdaptiveMaxPoolOptions);

/// Give either `size` or `scale_factor`: one number for all spatial dimensions, or one for each.
struct UpsampleOptions {
  TG_OPTION(IntArrayRef, size);
  TG_OPTION(std::vector<double>, scale_factor);
  /// "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic" or "area".
  TG_OPTION(std::string, mode, "nearest");
  TG_OPTION(bool, align_corners, false);
  TG_OPTION(bool, antialias, false);
};

namespace functional {
using InterpolateFuncOptions = UpsampleOptions;
TG_API Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options);
}  // namespace functional

struct UpsampleImpl : Module {
  explicit UpsampleImpl(UpsampleOptions options) : options(std::move(options)) {}
  Tensor forward(const Tensor& input) const { return functional::interpolate(input, options); }

  UpsampleOptions options;
};
TG_MODULE(Upsample);

}  // namespace tg::nn

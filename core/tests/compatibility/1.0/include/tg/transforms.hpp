#pragma once

// torchvision's transforms of images that are [..., C, H, W]. They run on the image's device. A
// size is a height and a width, or one number for both unless it is said otherwise.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "tg/detail/option.hpp"
#include "tg/tensor.hpp"

namespace tg::vision {

enum class InterpolationMode { NEAREST, NEAREST_EXACT, BILINEAR, BICUBIC };

/// One number is the shorter side. The longer keeps the proportions, and `max_size` bounds it.
TG_API Tensor resize(const Tensor& image, const IntArrayRef& size,
                     InterpolationMode interpolation = InterpolationMode::BILINEAR,
                     std::optional<std::int64_t> max_size = {}, bool antialias = true);
/// A view, unless it reaches outside the image, where it is zero.
TG_API Tensor crop(const Tensor& image, std::int64_t top, std::int64_t left, std::int64_t height,
                   std::int64_t width);
TG_API Tensor center_crop(const Tensor& image, const IntArrayRef& size);
TG_API Tensor hflip(const Tensor& image);
TG_API Tensor vflip(const Tensor& image);
/// By degrees, anticlockwise about the middle. With `expand` the result holds the whole image.
TG_API Tensor rotate(const Tensor& image, double angle,
                     InterpolationMode interpolation = InterpolationMode::NEAREST,
                     bool expand = false, double fill = 0);
/// Each list has one number, or one for each channel.
TG_API Tensor normalize(const Tensor& image, const std::vector<double>& mean,
                        const std::vector<double>& std);
/// Scales between the whole range of uint8 or uint16, and floats in [0, 1].
TG_API Tensor convert_image_dtype(const Tensor& image, DType dtype = kFloat32);

struct Resize {
  explicit Resize(IntArrayRef size) : size_(std::move(size)) {}
  Tensor operator()(const Tensor& image) const {
    return resize(image, size(), interpolation(), max_size(), antialias());
  }
  TG_OPTION(IntArrayRef, size);
  TG_OPTION(InterpolationMode, interpolation, InterpolationMode::BILINEAR);
  TG_OPTION(std::optional<std::int64_t>, max_size, std::nullopt);
  TG_OPTION(bool, antialias, true);
};

struct CenterCrop {
  explicit CenterCrop(IntArrayRef size) : size_(std::move(size)) {}
  Tensor operator()(const Tensor& image) const { return center_crop(image, size()); }
  TG_OPTION(IntArrayRef, size);
};

class Normalize {
 public:
  Normalize(std::vector<double> mean, std::vector<double> std)
      : mean_(std::move(mean)), std_(std::move(std)) {}
  Tensor operator()(const Tensor& image) const { return normalize(image, mean_, std_); }

 private:
  std::vector<double> mean_, std_;
};

struct ConvertImageDtype {
  explicit ConvertImageDtype(DType dtype = kFloat32) : dtype_(dtype) {}
  Tensor operator()(const Tensor& image) const { return convert_image_dtype(image, dtype()); }
  TG_OPTION(DType, dtype);
};

// These draw from the default generator: once for a call, or with `per_image` for each of a batch.

struct TG_API RandomCrop {
  explicit RandomCrop(IntArrayRef size) : size_(std::move(size)) {}
  Tensor operator()(const Tensor& image) const;
  TG_OPTION(IntArrayRef, size);
  /// Pixels of `fill` that are put on every side first.
  TG_OPTION(std::int64_t, padding, 0);
  TG_OPTION(double, fill, 0);
  TG_OPTION(bool, per_image, false);
};

struct TG_API RandomHorizontalFlip {
  explicit RandomHorizontalFlip(double p = 0.5) : p_(p) {}
  Tensor operator()(const Tensor& image) const;
  TG_OPTION(double, p);
  TG_OPTION(bool, per_image, false);
};

struct TG_API RandomVerticalFlip {
  explicit RandomVerticalFlip(double p = 0.5) : p_(p) {}
  Tensor operator()(const Tensor& image) const;
  TG_OPTION(double, p);
  TG_OPTION(bool, per_image, false);
};

class TG_API RandomRotation {
 public:
  explicit RandomRotation(double degrees) : RandomRotation(-degrees, degrees) {}
  RandomRotation(double least, double most) : least_(least), most_(most) {}
  Tensor operator()(const Tensor& image) const;
  TG_OPTION(InterpolationMode, interpolation, InterpolationMode::NEAREST);
  TG_OPTION(double, fill, 0);
  TG_OPTION(bool, per_image, false);

 private:
  double least_, most_;
};

/// Applies any functions from a tensor to a tensor in turn.
class TG_API Compose {
 public:
  using Transform = std::function<Tensor(const Tensor&)>;
  explicit Compose(std::vector<Transform> transforms) : transforms_(std::move(transforms)) {}
  Compose(std::initializer_list<Transform> transforms) : transforms_(transforms) {}
  Tensor operator()(const Tensor& image) const;

 private:
  std::vector<Transform> transforms_;
};

}  // namespace tg::vision

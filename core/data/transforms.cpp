// Random transforms draw in the graph and not on the host. Every outcome then has the same graph,
// so it is compiled once, and `jit` can replay it.

#include "tg/transforms.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tensor/checks.hpp"
#include "tg/creation.hpp"
#include "tg/nn/windows.hpp"
#include "tg/ops.hpp"
#include "tg/random.hpp"

namespace tg::vision {
namespace {

/// Float32 counts pixels exactly up to here.
constexpr std::int64_t longest_side = std::int64_t{1} << 24;
constexpr double radians_per_degree = std::numbers::pi / 180;

struct Extent {
  std::int64_t height, width;
};

Extent extent_of(const char* op, const Tensor& image) {
  if (image.dim() < 3 || std::min(image.size(-2), image.size(-1)) < 1 ||
      std::max(image.size(-2), image.size(-1)) > longest_side) {
    fail("{}: an image is [..., C, H, W] with sides from 1 to 2^24, but this is {}", op,
         shape_text(image));
  }
  return {image.size(-2), image.size(-1)};
}

/// One number stands for both.
Extent given_extent(const char* op, const IntArrayRef& size) {
  const std::vector<std::int64_t> sides = per_dimension(op, "the size", size, 2, 1);
  if (std::max(sides[0], sides[1]) > longest_side)
    fail("{}: the size {} is past the limit of 2^24", op, list_text(size));
  return {sides[0], sides[1]};
}

/// The value of a fully bright sample.
double white_of(const char* op, DType dtype) {
  if (is_floating_point(dtype)) return 1;
  if (dtype != kUInt8 && dtype != kUInt16)
    fail("{}: expected uint8, uint16 or a floating dtype, but got {}", op, to_string(dtype));
  return dtype == kUInt8 ? 255 : 65535;
}

DType working_dtype(DType dtype) { return dtype == kFloat64 ? kFloat64 : kFloat32; }

/// `blend` of the image as floats, rounded to the image's own dtype.
template <typename Blend>
Tensor blended(const char* op, const Tensor& image, const Blend& blend) {
  const double white = white_of(op, image.dtype());
  const Tensor result = blend(image.to(working_dtype(image.dtype())));
  return (image.is_floating_point() ? result : result.round().clamp(0, white)).to(image.dtype());
}

Extent resized_extent(const Extent& old, const IntArrayRef& size,
                      std::optional<std::int64_t> max_size) {
  const Extent given = given_extent("resize", size);
  if (max_size && (size.size() != 1 || *max_size <= size[0])) {
    fail("resize: max_size is {}, and needs one smaller size, not {}", *max_size, list_text(size));
  }
  if (size.size() == 2) return given;
  std::int64_t shorter = size[0];
  std::int64_t longer = shorter * std::max(old.height, old.width) / std::min(old.height, old.width);
  if (max_size && longer > *max_size) {
    shorter = *max_size * shorter / longer;
    longer = *max_size;
  }
  return old.width <= old.height ? Extent{longer, shorter} : Extent{shorter, longer};
}

const char* name_of(InterpolationMode mode) {
  switch (mode) {
    case InterpolationMode::NEAREST: return "nearest";
    case InterpolationMode::NEAREST_EXACT: return "nearest-exact";
    case InterpolationMode::BILINEAR: return "bilinear";
    default: return "bicubic";
  }
}

/// torchvision rounds half a margin to even, but half an overhang down.
std::int64_t centred_start(std::int64_t side, std::int64_t wanted) {
  const std::int64_t margin = side - wanted;
  return margin / 2 + (margin % 4 == 3 ? 1 : 0);
}

/// The shape of one random number for the whole call, or for each image.
std::vector<SymInt> draw_shape(const Tensor& image, bool per_image) {
  std::vector<SymInt> shape = image.sym_sizes();
  std::fill(per_image ? shape.end() - 3 : shape.begin(), shape.end(), 1);
  return shape;
}

/// The pixels at whole coordinates, which broadcast to [..., 1, H, W]. Outside the image is `fill`.
Tensor pixels_at(const Tensor& image, const Tensor& y, const Tensor& x, double fill) {
  const std::int64_t height = image.size(-2), width = image.size(-1);
  const DType counter = height * width > INT32_MAX ? kInt64 : kInt32;
  const Tensor row = y.clamp(0, height - 1), column = x.clamp(0, width - 1);
  const Tensor places = row.to(counter) * width + column.to(counter);
  std::vector<SymInt> shape = image.sym_sizes();
  shape[shape.size() - 2] = places.size(-2);
  shape.back() = places.size(-1);
  const Tensor picked =
      image.flatten(-2).gather(-1, places.to(kInt64).expand(shape).flatten(-2)).view(shape);
  return where((row == y) & (column == x), picked, full({}, fill, image.options()));
}

/// `cos` and `sin` broadcast to [..., 1, 1, 1].
Tensor turned(const char* op, const Tensor& image, const Tensor& cos, const Tensor& sin,
              const Extent& extent, InterpolationMode interpolation, double fill) {
  const auto middle = [](std::int64_t side) { return static_cast<double>(side - 1) / 2; };
  const Tensor down = (arange(extent.height, cos.options()) - middle(extent.height)).unsqueeze(1);
  const Tensor across = arange(extent.width, cos.options()) - middle(extent.width);
  const Tensor y = across * sin + down * cos + middle(image.size(-2));
  const Tensor x = across * cos - down * sin + middle(image.size(-1));
  check_fits(op, fill, image.dtype());
  if (interpolation == InterpolationMode::NEAREST)
    return pixels_at(image, y.round(), x.round(), fill);
  if (interpolation != InterpolationMode::BILINEAR)
    fail("{}: the interpolation is nearest or bilinear, not {}", op, name_of(interpolation));
  return blended(op, image, [&](const Tensor& source) {
    const Tensor top = y.floor(), left = x.floor();
    const auto along = [&](const Tensor& row) {
      return pixels_at(source, row, left, fill) * (left + 1 - x) +
             pixels_at(source, row, left + 1, fill) * (x - left);
    };
    return along(top) * (top + 1 - y) + along(top + 1) * (y - top);
  });
}

/// The side that holds `span` about the middle of `side`, in whole pixels of the old image.
std::int64_t expanded_side(std::int64_t side, double span) {
  constexpr double slack = 1e-4;
  const double growth = std::ceil((span - static_cast<double>(side)) / 2 - slack);
  return side + 2 * static_cast<std::int64_t>(growth);
}

Tensor flipped_by_chance(const char* op, const Tensor& image, std::int64_t dim, double p,
                         bool per_image) {
  extent_of(op, image);
  if (!(p >= 0 && p <= 1)) fail("{}: the probability {} is not in [0, 1]", op, p);
  return where(rand(draw_shape(image, per_image), image.device()) < p, image.flip(dim), image);
}

}  // namespace

Tensor resize(const Tensor& image, const IntArrayRef& size, InterpolationMode interpolation,
              std::optional<std::int64_t> max_size, bool antialias) {
  const Extent old = extent_of("resize", image);
  const auto [height, width] = resized_extent(old, size, max_size);
  if (height == old.height && width == old.width) return image;
  const bool blends =
      interpolation == InterpolationMode::BILINEAR || interpolation == InterpolationMode::BICUBIC;
  const auto options = nn::UpsampleOptions()
                           .size({height, width})
                           .mode(name_of(interpolation))
                           .antialias(antialias && blends);
  const auto resized = [&](const Tensor& source) {
    if (source.dim() == 3)
      return nn::functional::interpolate(source.unsqueeze(0), options).squeeze(0);
    const std::vector batch(source.sym_sizes().begin(), source.sym_sizes().end() - 3);
    return nn::functional::interpolate(source.flatten(0, -4), options).unflatten(0, batch);
  };
  return blends ? blended("resize", image, resized) : resized(image);
}

Tensor crop(const Tensor& image, std::int64_t top, std::int64_t left, std::int64_t height,
            std::int64_t width) {
  const Extent old = extent_of("crop", image);
  given_extent("crop", {height, width});
  if (top >= 0 && left >= 0 && top <= old.height - height && left <= old.width - width) {
    return image.narrow(-2, top, height).narrow(-1, left, width);
  }
  const auto places = [&](std::int64_t start, std::int64_t count) {
    return arange(count, image.options().dtype(kInt32)) +
           full({}, std::clamp(start, -longest_side, longest_side), image.options().dtype(kInt32));
  };
  return pixels_at(image, places(top, height).unsqueeze(1), places(left, width), 0);
}

Tensor center_crop(const Tensor& image, const IntArrayRef& size) {
  const Extent old = extent_of("center_crop", image);
  const auto [height, width] = given_extent("center_crop", size);
  return crop(image, centred_start(old.height, height), centred_start(old.width, width), height,
              width);
}

Tensor hflip(const Tensor& image) {
  extent_of("hflip", image);
  return image.flip(-1);
}

Tensor vflip(const Tensor& image) {
  extent_of("vflip", image);
  return image.flip(-2);
}

Tensor rotate(const Tensor& image, double angle, InterpolationMode interpolation, bool expand,
              double fill) {
  const Extent old = extent_of("rotate", image);
  if (!std::isfinite(angle)) fail("rotate: the angle is {}", angle);
  const double radians = std::fmod(angle, 360) * radians_per_degree;
  const bool is_square = std::fmod(angle, 90) == 0;
  const double cos = is_square ? std::round(std::cos(radians)) : std::cos(radians);
  const double sin = is_square ? std::round(std::sin(radians)) : std::sin(radians);
  Extent extent = old;
  if (expand && cos == 0) {
    extent = {old.width, old.height};
  } else if (expand) {
    const auto height = static_cast<double>(old.height), width = static_cast<double>(old.width);
    extent = {expanded_side(old.height, std::abs(width * sin) + std::abs(height * cos)),
              expanded_side(old.width, std::abs(width * cos) + std::abs(height * sin))};
  }
  const TensorOptions options = image.options().dtype(working_dtype(image.dtype()));
  return turned("rotate", image, full({}, cos, options), full({}, sin, options), extent,
                interpolation, fill);
}

Tensor normalize(const Tensor& image, const std::vector<double>& mean,
                 const std::vector<double>& std) {
  extent_of("normalize", image);
  if (!image.is_floating_point())
    fail("normalize: the image must be floating, but is {}; use convert_image_dtype",
         to_string(image.dtype()));
  if (std::ranges::count(std, 0) > 0) fail("normalize: a standard deviation is zero");
  const auto per_channel = [&](const std::vector<double>& values) {
    if (values.size() != 1 && std::ssize(values) != image.size(-3)) {
      fail("normalize: there are {} values for the channels of {}", values.size(),
           shape_text(image));
    }
    return tensor(values, image.options()).view({-1, 1, 1});
  };
  return (image - per_channel(mean)) / per_channel(std);
}

Tensor convert_image_dtype(const Tensor& image, DType dtype) {
  const double from = white_of("convert_image_dtype", image.dtype()),
               to = white_of("convert_image_dtype", dtype);
  if (from == to) return image.to(dtype);
  if (is_floating_point(dtype)) return (image.to(working_dtype(dtype)) / from).to(dtype);
  // Each whole number stands for an equal part of the range.
  const double scale = image.is_floating_point() ? to + 1 - 1e-3 : (to + 1) / (from + 1);
  return (image.to(working_dtype(image.dtype())) * scale).nan_to_num().clamp(0, to).to(dtype);
}

Tensor RandomCrop::operator()(const Tensor& image) const {
  const Extent old = extent_of("RandomCrop", image);
  const auto [height, width] = given_extent("RandomCrop", size());
  if (padding() < 0 || padding() > longest_side || height > old.height + 2 * padding() ||
      width > old.width + 2 * padding()) {
    fail("RandomCrop: cannot take {} from {} with a padding of {}", list_text(size()),
         shape_text(image), padding());
  }
  check_fits("RandomCrop", fill(), image.dtype());
  const TensorOptions options = image.options().dtype(kInt32);
  const auto places = [&](std::int64_t side, std::int64_t count) {
    return randint(-padding(), side + padding() - count + 1, draw_shape(image, per_image()),
                   options) +
           arange(count, options);
  };
  const Tensor rows = places(old.height, height).mT();
  return pixels_at(image, rows, places(old.width, width), fill());
}

Tensor RandomHorizontalFlip::operator()(const Tensor& image) const {
  return flipped_by_chance("RandomHorizontalFlip", image, -1, p(), per_image());
}

Tensor RandomVerticalFlip::operator()(const Tensor& image) const {
  return flipped_by_chance("RandomVerticalFlip", image, -2, p(), per_image());
}

Tensor RandomRotation::operator()(const Tensor& image) const {
  const Extent extent = extent_of("RandomRotation", image);
  if (!(least_ <= most_ && most_ - least_ <= 1e6 && std::abs(least_) <= 1e6)) {
    fail("RandomRotation: [{}, {}] is not a range of degrees", least_, most_);
  }
  const Tensor chance =
      rand(draw_shape(image, per_image()), image.device()).to(working_dtype(image.dtype()));
  const Tensor radians = (chance * (most_ - least_) + least_) * radians_per_degree;
  return turned("RandomRotation", image, radians.cos(), radians.sin(), extent, interpolation(),
                fill());
}

Tensor Compose::operator()(const Tensor& image) const {
  Tensor result = image;
  for (const Transform& transform : transforms_) {
    if (!transform) fail("Compose: a transform is empty");
    result = transform(result);
  }
  return result;
}

}  // namespace tg::vision

#include "vision/pixels.hpp"

#include <algorithm>
#include <cmath>

#include "hub/fail.hpp"
#include "tg/creation.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

using vision::InterpolationMode;

constexpr int pillow_bits = 22, opencv_bits = 11;
constexpr std::uint8_t letterbox_grey = 114;

/// The weights of the inputs of one output, from `first` on.
struct Blend {
  std::uint8_t of(const std::uint8_t* line, std::int64_t stride) const {
    std::int64_t sum = 1 << (pillow_bits - 1);
    for (std::int64_t i = 0; i < std::ssize(weights); ++i)
      sum += weights[i] * line[(first + i) * stride];
    return std::clamp<std::int64_t>(sum >> pillow_bits, 0, 255);
  }

  std::int64_t first;
  std::vector<std::int64_t> weights;
};

Blend pillow_blend(std::int64_t inputs, std::int64_t outputs, std::int64_t output,
                   InterpolationMode mode) {
  const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
  const double centre = (static_cast<double>(output) + 0.5) * scale;
  const bool is_cubic = mode == InterpolationMode::BICUBIC;
  if (!is_cubic && mode != InterpolationMode::BILINEAR)
    return {static_cast<std::int64_t>(centre), {1 << pillow_bits}};
  const double stretch = std::max(scale, 1.0), reach = (is_cubic ? 2 : 1) * stretch;
  Blend blend{std::max<std::int64_t>(std::llround(centre - reach), 0)};
  std::vector<double> shares;
  double total = 0;
  for (auto i = blend.first; i < std::min<std::int64_t>(std::llround(centre + reach), inputs);
       ++i) {
    const double d = std::abs(static_cast<double>(i) + 0.5 - centre) / stretch;
    const double cubic = d < 1 ? (1.5 * d - 2.5) * d * d + 1 : -0.5 * (d - 1) * (d - 2) * (d - 2);
    total += shares.emplace_back(is_cubic ? cubic : 1 - d);
  }
  for (const double share : shares)
    blend.weights.push_back(std::llround(std::ldexp(share / total, pillow_bits)));
  return blend;
}

/// The two inputs of one output of OpenCV's linear resizing, with their weights.
struct Neighbours {
  Neighbours(std::int64_t inputs, std::int64_t outputs, std::int64_t output) {
    const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
    const auto place = static_cast<float>((static_cast<double>(output) + 0.5) * scale - 0.5);
    const float below = std::floor(place);
    first = std::clamp<std::int64_t>(std::llround(below), 0, inputs - 1);
    second = std::clamp<std::int64_t>(std::llround(below) + 1, 0, inputs - 1);
    first_weight = std::llrint(std::ldexp(1 - (place - below), opencv_bits));
    second_weight = std::llrint(std::ldexp(place - below, opencv_bits));
  }

  std::int64_t first, second, first_weight, second_weight;
};

}  // namespace

Pixels::Pixels(const Tensor& image) {
  if (image.dim() != 3 || image.size(0) > 4 || image.numel() == 0)
    fail("an image is [C, H, W], with 1 to 4 channels and at least one pixel");
  size = {image.size(1), image.size(2)};
  const Tensor colours = image.is_floating_point()
                             ? (image.to(kFloat32) * 255).round().clamp(0, 255).to(kUInt8)
                             : vision::convert_image_dtype(image, kUInt8);
  bytes = colours.to_vector<std::uint8_t>();
  const std::int64_t plane = size.height * size.width;
  bytes.resize(3 * plane);
  if (image.size(0) >= 3) return;
  for (const int channel : {1, 2}) std::copy_n(row(0, 0), plane, row(channel, 0));
}

Tensor Pixels::to_tensor(Device device) const {
  return from_bytes(std::as_bytes(std::span(bytes)), {3, size.height, size.width},
                    TensorOptions(device).dtype(kUInt8));
}

Pixels resized_part(const Pixels& image, Size resized, InterpolationMode mode, Size before,
                    Size part) {
  std::vector<Blend> across, down;
  for (std::int64_t x = 0; x < part.width; ++x)
    across.push_back(pillow_blend(image.size.width, resized.width, before.width + x, mode));
  for (std::int64_t y = 0; y < part.height; ++y)
    down.push_back(pillow_blend(image.size.height, resized.height, before.height + y, mode));
  const std::int64_t top = down.front().first;
  for (Blend& blend : down) blend.first -= top;
  Pixels narrow({down.back().first + std::ssize(down.back().weights), part.width}, 0);
  Pixels result(part, 0);
  for (int channel = 0; channel < 3; ++channel) {
    for (std::int64_t y = 0; y < narrow.size.height; ++y) {
      for (std::int64_t x = 0; x < part.width; ++x)
        narrow.row(channel, y)[x] = across[x].of(image.row(channel, top + y), 1);
    }
    for (std::int64_t y = 0; y < part.height; ++y) {
      for (std::int64_t x = 0; x < part.width; ++x)
        result.row(channel, y)[x] = down[y].of(narrow.row(channel, 0) + x, part.width);
    }
  }
  return result;
}

Letterbox::Letterbox(const Pixels& image, Size frame)
    : pixels(frame, letterbox_grey),
      gain(std::min(static_cast<double>(frame.height) / static_cast<double>(image.size.height),
                    static_cast<double>(frame.width) / static_cast<double>(image.size.width))) {
  const auto scaled = [&](std::int64_t side) {
    return std::max<std::int64_t>(std::llrint(static_cast<double>(side) * gain), 1);
  };
  const Size inner{scaled(image.size.height), scaled(image.size.width)};
  before = {(frame.height - inner.height) / 2, (frame.width - inner.width) / 2};
  std::vector<Neighbours> columns;
  while (std::ssize(columns) < inner.width)
    columns.emplace_back(image.size.width, inner.width, std::ssize(columns));
  for (int channel = 0; channel < 3; ++channel) {
    for (std::int64_t y = 0; y < inner.height; ++y) {
      const Neighbours rows(image.size.height, inner.height, y);
      std::uint8_t* out = pixels.row(channel, before.height + y) + before.width;
      for (const Neighbours& at : columns) {
        // In quarters of a level, with the low bits dropped where OpenCV drops them.
        const auto share = [&](std::int64_t row, std::int64_t weight) {
          const std::uint8_t* line = image.row(channel, row);
          const auto sum = line[at.first] * at.first_weight + line[at.second] * at.second_weight;
          return (weight * (sum >> 4)) >> 16;
        };
        *out++ =
            (share(rows.first, rows.first_weight) + share(rows.second, rows.second_weight) + 2) / 4;
      }
    }
  }
}

}  // namespace tg::models

// Images on the host. They are resized here in whole numbers, as Pillow and OpenCV do it, since a
// pixel that is off by one already shows in a model's scores. And a new size compiles nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "tg/transforms.hpp"

namespace tg::models {

struct Size {
  std::int64_t height = 0, width = 0;
};

/// The planes of red, green and blue.
struct Pixels {
  Pixels(Size size, std::uint8_t fill) : size(size), bytes(3 * size.height * size.width, fill) {}
  /// Grey becomes RGB, and alpha is dropped.
  explicit Pixels(const Tensor& image);

  /// uint8 [3, height, width].
  Tensor to_tensor(Device device) const;
  std::uint8_t* row(std::int64_t channel, std::int64_t y) {
    return &bytes[(channel * size.height + y) * size.width];
  }
  const std::uint8_t* row(std::int64_t channel, std::int64_t y) const {
    return &bytes[(channel * size.height + y) * size.width];
  }

  Size size;
  std::vector<std::uint8_t> bytes;
};

/// A part of the image as Pillow would resize it: `part` pixels, with `before` above and to the
/// left of them.
Pixels resized_part(const Pixels& image, Size resized, vision::InterpolationMode mode, Size before,
                    Size part);

/// An image that fills as much of a grey frame as its proportions allow, in the middle.
struct Letterbox {
  Letterbox(const Pixels& image, Size frame);

  Pixels pixels;
  /// The frame's pixels for each of the image's.
  double gain;
  Size before;
};

}  // namespace tg::models

#pragma once

// Image files, named as in torchvision.io. An image is [C, H, W] of uint8, or of uint16 for a
// 16-bit PNG. One to four channels are grey, grey and alpha, RGB, and RGB and alpha.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tg/tensor.hpp"

namespace tg::vision {

enum class ImageReadMode {
  /// The channels that the file has, with a palette or CMYK turned into RGB.
  UNCHANGED,
  GRAY,
  GRAY_ALPHA,
  RGB,
  RGB_ALPHA,
  /// The numbers that a palette or grey PNG stores, such as the classes of a mask.
  INDICES,
};

/// A JPEG or PNG, which is told from its contents, on `device` or the default one.
TG_API Tensor read_image(const std::string& path, ImageReadMode mode = ImageReadMode::UNCHANGED,
                         bool apply_exif_orientation = true, std::optional<Device> device = {});
TG_API Tensor decode_image(std::span<const std::byte> bytes,
                           ImageReadMode mode = ImageReadMode::UNCHANGED,
                           bool apply_exif_orientation = true, std::optional<Device> device = {});

/// `compression_level` is from 0 to 9.
TG_API void write_png(const Tensor& image, const std::string& path, int compression_level = 6);
TG_API std::vector<std::byte> encode_png(const Tensor& image, int compression_level = 6);

}  // namespace tg::vision

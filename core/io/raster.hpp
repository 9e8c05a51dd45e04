// Pixels as the codecs hold them, and the codecs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/flaw.hpp"
#include "tg/dtype.hpp"

namespace tg::io {

inline constexpr std::int64_t most_pixels = std::int64_t{1} << 28;
inline constexpr std::string_view exif_signature{"Exif\0\0", 6};

/// Rows of pixels. One to four channels are grey, grey and alpha, RGB, and RGB and alpha.
struct Raster {
  /// The samples are left unset, so a file that only claims to be large costs no memory.
  Raster(std::int64_t height, std::int64_t width, int channels, DType dtype)
      : height(height),
        width(width),
        channels(channels),
        dtype(dtype),
        samples(std::make_unique_for_overwrite<unsigned char[]>(height * row_bytes())) {}

  std::int64_t row_bytes() const { return width * channels * element_size(dtype); }
  unsigned char* row(std::int64_t y) const { return samples.get() + y * row_bytes(); }

  std::int64_t height, width;
  int channels;
  /// UInt8, or UInt16 in the host's byte order.
  DType dtype;
  std::unique_ptr<unsigned char[]> samples;
  /// The file's EXIF block, if it has one, with or without the signature.
  std::string exif;
};

inline void require_few_pixels(std::int64_t height, std::int64_t width) {
  if (height * width > most_pixels) {
    refuse("it is {} by {} pixels, and the limit is {} in all", width, height, most_pixels);
  }
}

/// With `as_indices`, the one channel is each pixel's place in the palette, or its unscaled grey.
Raster decode_png(std::span<const std::byte> bytes, bool as_indices);
Raster decode_jpeg(std::span<const std::byte> bytes);
std::vector<std::byte> encode_png(const Raster& raster, int compression_level);
/// From 1 to 8. As in viewers, a block that cannot be read leaves the image as it is stored.
int exif_orientation(std::string block);

}  // namespace tg::io

// Between files' rasters and tensors. All of it runs on the host, so no size of image needs a
// kernel.

#include "tg/image.hpp"

#include <array>
#include <cstring>
#include <limits>

#include "io/elements.hpp"
#include "io/file.hpp"
#include "io/raster.hpp"
#include "tensor/checks.hpp"
#include "tg/creation.hpp"

namespace tg::vision {
namespace {

constexpr std::uint64_t largest_image_file = std::uint64_t{1} << 32;

enum class ImageFormat { Png, Jpeg };

ImageFormat format_of(std::string_view start) {
  constexpr std::string_view png = "\x89PNG", jpeg = "\xFF\xD8\xFF";
  if (start.starts_with(png)) return ImageFormat::Png;
  if (start.starts_with(jpeg)) return ImageFormat::Jpeg;
  if (png.starts_with(start) || jpeg.starts_with(start))
    io::refuse("it is cut off: it has only {} bytes", start.size());
  io::refuse("it is neither PNG nor JPEG; {}", io::guess_kind(start));
}

/// Pixel (y, x) of the upright image is pixel `first + y * down + x * right` of the raster.
struct Upright {
  Upright(const io::Raster& raster, int orientation)
      : height(raster.height), width(raster.width), down(raster.width) {
    if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) {
      first += width - 1;
      right = -right;
    }
    if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {
      first += (height - 1) * width;
      down = -down;
    }
    if (orientation >= 5) {
      std::swap(height, width);
      std::swap(down, right);
    }
  }

  std::int64_t height, width, first = 0, down, right = 1;
};

int channels_of(ImageReadMode mode, int stored) {
  switch (mode) {
    case ImageReadMode::GRAY: return 1;
    case ImageReadMode::GRAY_ALPHA: return 2;
    case ImageReadMode::RGB: return 3;
    case ImageReadMode::RGB_ALPHA: return 4;
    default: return stored;
  }
}

/// The weights of ITU-R BT.601, in 65536ths.
std::uint32_t luma(std::uint32_t red, std::uint32_t green, std::uint32_t blue) {
  return (red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16;
}

template <typename Sample>
Tensor planes_of(const io::Raster& raster, const Upright& upright, int channels,
                 const TensorOptions& options) {
  const int stored = raster.channels;
  std::vector<Sample> planes(channels * upright.height * upright.width);
  Sample* out = planes.data();
  const auto add_plane = [&](const auto& sample_of) {
    for (std::int64_t y = 0; y < upright.height; ++y) {
      for (std::int64_t x = 0; x < upright.width; ++x) {
        const std::int64_t pixel = upright.first + y * upright.down + x * upright.right;
        *out++ = sample_of(reinterpret_cast<const Sample*>(raster.row(0)) + pixel * stored);
      }
    }
  };
  for (int channel = 0; channel < channels; ++channel) {
    const bool is_alpha = channels % 2 == 0 && channel == channels - 1;
    if (is_alpha && stored % 2 != 0) {
      add_plane([](const Sample*) { return std::numeric_limits<Sample>::max(); });
    } else if (!is_alpha && channels < 3 && stored >= 3) {
      add_plane([](const Sample* pixel) { return luma(pixel[0], pixel[1], pixel[2]); });
    } else {
      const int source = is_alpha ? stored - 1 : stored >= 3 ? channel : 0;
      add_plane([source](const Sample* pixel) { return pixel[source]; });
    }
  }
  return from_bytes(std::as_bytes(std::span(planes)), {channels, upright.height, upright.width},
                    options);
}

Tensor decode(std::span<const std::byte> bytes, ImageReadMode mode, bool apply_exif_orientation,
              const std::optional<Device>& device) {
  const bool is_png =
      format_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}) == ImageFormat::Png;
  const bool as_indices = mode == ImageReadMode::INDICES;
  if (as_indices && !is_png) io::refuse("it has no indices: it is a JPEG");
  const io::Raster raster = is_png ? io::decode_png(bytes, as_indices) : io::decode_jpeg(bytes);
  const Upright upright(raster, apply_exif_orientation ? io::exif_orientation(raster.exif) : 1);
  return (raster.dtype == kUInt8 ? planes_of<std::uint8_t>
                                 : planes_of<std::uint16_t>)(raster, upright,
                                                             channels_of(mode, raster.channels),
                                                             io::options_on(device, raster.dtype));
}

io::Raster raster_of(const char* op, const Tensor& image) {
  if (image.dtype() != kUInt8 && image.dtype() != kUInt16) {
    fail("{}: the image must be uint8 or uint16, but is {}; use convert_image_dtype", op,
         to_string(image.dtype()));
  }
  if (image.dim() != 3 || image.size(0) > 4 || image.numel() == 0 ||
      image.size(1) * image.size(2) > io::most_pixels) {
    fail("{}: the image must be [C, H, W] with 1 to 4 channels and 1 to {} pixels, but is {}", op,
         io::most_pixels, shape_text(image));
  }
  const std::vector<std::byte> planes = image.to_bytes();
  io::Raster raster(image.size(1), image.size(2), static_cast<int>(image.size(0)), image.dtype());
  const std::int64_t pixels = raster.height * raster.width, size = image.element_size();
  unsigned char* out = raster.row(0);
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int channel = 0; channel < raster.channels; ++channel, out += size) {
      std::memcpy(out, &planes[(channel * pixels + pixel) * size], size);
    }
  }
  return raster;
}

std::vector<std::byte> png_of(const char* op, const Tensor& image, int compression_level) {
  if (compression_level < 0 || compression_level > 9)
    fail("{}: the compression level {} is not from 0 to 9", op, compression_level);
  return io::encode_png(raster_of(op, image), compression_level);
}

}  // namespace

Tensor read_image(const std::string& path, ImageReadMode mode, bool apply_exif_orientation,
                  std::optional<Device> device) {
  return io::reading(path, "an image", [&] {
    const io::InputFile file(path);
    format_of(file.start());  // Before a large file of another kind is read.
    if (file.size() > largest_image_file)
      io::refuse("it has {} bytes, and the limit is {}", file.size(), largest_image_file);
    const std::string bytes = file.text(0, file.size());
    return decode(std::as_bytes(std::span(bytes)), mode, apply_exif_orientation, device);
  });
}

Tensor decode_image(std::span<const std::byte> bytes, ImageReadMode mode,
                    bool apply_exif_orientation, std::optional<Device> device) {
  return io::reading("<memory>", "an image",
                     [&] { return decode(bytes, mode, apply_exif_orientation, device); });
}

std::vector<std::byte> encode_png(const Tensor& image, int compression_level) {
  return png_of("encode_png", image, compression_level);
}

void write_png(const Tensor& image, const std::string& path, int compression_level) {
  const std::vector<std::byte> bytes = png_of("write_png", image, compression_level);
  io::AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace tg::vision

// What stands in for exif.cpp, jpeg.cpp and png.cpp in a build without their libraries.
#ifdef TG_NO_IMAGE_CODECS

#include "io/raster.hpp"

namespace tg::io {
namespace {

[[noreturn]] void refuse_images() {
  refuse("this tg was built with TG_WITH_IMAGE_CODECS=OFF, and neither reads nor writes images");
}

}  // namespace

Raster decode_png(std::span<const std::byte> /*bytes*/, bool /*as_indices*/) { refuse_images(); }
Raster decode_jpeg(std::span<const std::byte> /*bytes*/) { refuse_images(); }
std::vector<std::byte> encode_png(const Raster& /*raster*/, int /*level*/) { refuse_images(); }
int exif_orientation(std::string /*block*/) { refuse_images(); }

}  // namespace tg::io

#endif

#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

#include "io/raster.hpp"

namespace tg::io {
namespace {

/// libpng's state, and its way of failing.
class PngCodec {
 public:
  enum class Direction { Read, Write };

  explicit PngCodec(Direction direction)
      : png((direction == Direction::Read ? png_create_read_struct : png_create_write_struct)(
            PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {})),
        info(png_create_info_struct(png)),
        direction_(direction) {
    if (info == nullptr) {
      destroy();
      throw std::bad_alloc();
    }
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() { destroy(); }

  /// An error jumps out of `calls`, so nothing in it may need a destructor.
  template <typename Calls>
  void run(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) refuse("{}", message_.data());
    calls();
  }

  png_structp png;
  png_infop info;

 private:
  static void on_error(png_structp png, png_const_charp text) {
    auto& codec = *static_cast<PngCodec*>(png_get_error_ptr(png));
    const bool is_whole_cause =
        codec.direction_ == Direction::Write || std::string_view(text).starts_with("it ");
    std::snprintf(codec.message_.data(), codec.message_.size(),
                  is_whole_cause ? "%s" : "it is damaged (%s)", text);
    png_longjmp(png, 1);
  }

  void destroy() {
    if (direction_ == Direction::Read) {
      png_destroy_read_struct(&png, &info, nullptr);
    } else {
      png_destroy_write_struct(&png, &info);
    }
  }

  Direction direction_;
  std::array<char, 256> message_{};
};

void take_png_bytes(png_structp png, png_bytep out, std::size_t count) {
  auto& rest = *static_cast<std::span<const std::byte>*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "it is cut off");
  std::copy_n(rest.begin(), count, reinterpret_cast<std::byte*>(out));
  rest = rest.subspan(count);
}

void append_png_bytes(png_structp png, png_bytep bytes, std::size_t count) {
  auto& out = *static_cast<std::vector<std::byte>*>(png_get_io_ptr(png));
  const auto more = std::as_bytes(std::span(bytes, count));
  try {
    out.insert(out.end(), more.begin(), more.end());
    return;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): no jump may leave a handler
  }
  png_error(png, "the host has no room for the PNG");
}

/// Every checksum counts. Chunks that change no sample are skipped, so their faults do no harm.
void set_strict(png_structp png, std::size_t file_size) {
  png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  png_set_chunk_malloc_max(png, std::max<std::size_t>(file_size, 8 << 20));
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                              reinterpret_cast<png_const_bytep>("eXIf"), 1);
  png_set_check_for_invalid_index(png, 0);
}

/// libpng would make an index past the palette's end black.
Raster look_up_colours(const Raster& indices, const PngCodec& codec) {
  png_colorp colours = nullptr;
  png_bytep alphas = nullptr;
  int colour_count = 0, alpha_count = 0;
  png_get_PLTE(codec.png, codec.info, &colours, &colour_count);
  png_get_tRNS(codec.png, codec.info, &alphas, &alpha_count, nullptr);
  Raster raster(indices.height, indices.width, alpha_count > 0 ? 4 : 3, DType::UInt8);
  unsigned char* out = raster.row(0);
  for (const int index : std::span(indices.row(0), indices.row(indices.height))) {
    if (index >= colour_count) refuse("it uses colour {} of a palette of {}", index, colour_count);
    for (const png_byte sample : {colours[index].red, colours[index].green, colours[index].blue})
      *out++ = sample;
    if (alpha_count > 0) *out++ = index < alpha_count ? alphas[index] : 255;
  }
  return raster;
}

std::string exif_chunk(const PngCodec& codec) {
  png_unknown_chunkp chunks = nullptr;
  if (png_get_unknown_chunks(codec.png, codec.info, &chunks) == 0) return {};
  return {chunks->data, chunks->data + chunks->size};
}

}  // namespace

Raster decode_png(std::span<const std::byte> bytes, bool as_indices) {
  PngCodec codec(PngCodec::Direction::Read);
  png_struct* const png = codec.png;
  png_info* const info = codec.info;
  codec.run([&] {
    set_strict(png, bytes.size());
    png_set_read_fn(png, &bytes, take_png_bytes);
    png_read_info(png, info);
  });
  const std::int64_t height = png_get_image_height(png, info),
                     width = png_get_image_width(png, info);
  require_few_pixels(height, width);
  const bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
  if (as_indices && png_get_channels(png, info) != 1)
    refuse("it has no indices: it is neither a palette's nor plain grey");
  int passes = 0;
  codec.run([&] {
    (has_palette || as_indices ? png_set_packing : png_set_expand)(png);
    png_set_swap(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  Raster raster(height, width, png_get_channels(png, info),
                png_get_bit_depth(png, info) == 16 ? DType::UInt16 : DType::UInt8);
  codec.run([&] {
    png_set_benign_errors(png, 0);  // Wrong amounts of pixel data are among them.
    for (int pass = 0; pass < passes; ++pass) {
      for (std::int64_t y = 0; y < height; ++y) png_read_row(png, raster.row(y), nullptr);
    }
    png_read_end(png, info);
  });
  if (has_palette && !as_indices) raster = look_up_colours(raster, codec);
  raster.exif = exif_chunk(codec);
  return raster;
}

std::vector<std::byte> encode_png(const Raster& raster, int compression_level) {
  constexpr std::array colour_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                    PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  std::vector<std::byte> bytes;
  PngCodec codec(PngCodec::Direction::Write);
  png_struct* const png = codec.png;
  codec.run([&] {
    png_set_write_fn(png, &bytes, append_png_bytes, [](png_structp) {});
    png_set_compression_level(png, compression_level);
    png_set_IHDR(png, codec.info, raster.width, raster.height, 8 * element_size(raster.dtype),
                 colour_types.at(raster.channels - 1), PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, codec.info);
    png_set_swap(png);
    for (std::int64_t y = 0; y < raster.height; ++y) png_write_row(png, raster.row(y));
    png_write_end(png, nullptr);
  });
  return bytes;
}

}  // namespace tg::io

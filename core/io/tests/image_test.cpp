#include "tg/image.hpp"

#include <zlib.h>

#include <cstdio>

#include "support.hpp"

// This needs <cstdio>.
#include <jpeglib.h>

namespace tg::vision {
namespace {

using enum ImageReadMode;
using Samples = std::vector<int>;

std::string big_endian(std::uint32_t number) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

const Bytef* unsigned_bytes(const std::string& text) {
  return reinterpret_cast<const Bytef*>(text.data());
}

std::string chunk(const std::string& type, const std::string& data) {
  return big_endian(data.size()) + type + data +
         big_endian(crc32_z(0, unsigned_bytes(type + data), 4 + data.size()));
}

struct Png {
  std::uint32_t width = 1, height = 1;
  char depth = 8, colour_type = 0;
  /// Each begins with its filter's number.
  std::string rows;
  std::string before, after;
  char interlace = 0;

  std::string bytes() const {
    uLongf size = compressBound(rows.size());
    std::string packed(size, '\0');
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, unsigned_bytes(rows), rows.size());
    return "\x89PNG\r\n\x1A\n" +
           chunk("IHDR", big_endian(width) + big_endian(height) + depth + colour_type + "\0\0"s +
                             interlace) +
           before + chunk("IDAT", packed.substr(0, size)) + after + chunk("IEND", "");
  }
};

/// A row of flat blocks of 8 by 8, which lose nothing but in the change of colour space.
std::string jpeg_of(const std::vector<Samples>& blocks, J_COLOR_SPACE space,
                    bool progressive = false) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* out = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &out, &size);
  jpeg.image_width = 8 * blocks.size();
  jpeg.image_height = 8;
  jpeg.input_components = static_cast<int>(blocks[0].size());
  jpeg.in_color_space = space;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
  if (progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  std::vector<JSAMPLE> row;
  for (std::size_t x = 0; x < jpeg.image_width; ++x)
    row.insert(row.end(), blocks[x / 8].begin(), blocks[x / 8].end());
  for (JSAMPROW start = row.data(); jpeg.next_scanline < jpeg.image_height;)
    jpeg_write_scanlines(&jpeg, &start, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::string bytes(out, out + size);
  std::free(out);
  return bytes;
}

std::string exif(char orientation, bool is_big_endian) {
  return is_big_endian ? "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s + orientation + "\0\0\0\0\0\0"s
                       : "II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0"s + orientation + "\0\0\0\0\0\0\0"s;
}

Tensor decoded(const std::string& bytes, ImageReadMode mode = UNCHANGED, bool upright = true) {
  return decode_image(std::as_bytes(std::span(bytes)), mode, upright);
}

Samples samples(const Png& png, ImageReadMode mode = UNCHANGED) {
  return decoded(png.bytes(), mode).to_vector<int>();
}

Samples block_corners(const Tensor& image) {
  return image.slice(1, 0, {}, 8).slice(2, 0, {}, 8).to_vector<int>();
}

}  // namespace

TEST_CASE("PNG: each mode of each colour type") {
  const Png grey{.width = 2, .rows = "\0\7\x09"s};
  CHECK(decoded(grey.bytes()).sizes() == Sizes{1, 1, 2});
  CHECK(samples(grey, RGB_ALPHA) == Samples{7, 9, 7, 9, 7, 9, 255, 255});
  const Png grey_alpha{.colour_type = 4, .rows = "\0\7\x09"s, .before = chunk("tRNS", "stray")};
  CHECK((samples(grey_alpha) == Samples{7, 9} && samples(grey_alpha, RGB) == Samples{7, 7, 7}));
  const Png colour{.colour_type = 6, .rows = "\0\xC8\x64\x0A\5"s};
  CHECK((samples(colour) == Samples{200, 100, 10, 5} &&
         samples(colour, RGB) == Samples{200, 100, 10}));
  CHECK((samples(colour, GRAY) == Samples{120} && samples(colour, GRAY_ALPHA) == Samples{120, 5}));
  CHECK_THROWS_WITH(samples(colour, INDICES), ContainsSubstring("no indices"));
}

TEST_CASE("PNG: palettes, transparent colours, other depths and interlacing") {
  Png palette{.width = 2,
              .depth = 2,
              .colour_type = 3,
              .rows = "\0\x40"s,
              .before = chunk("PLTE", "\1\2\3\4\5\6")};
  CHECK((samples(palette) == Samples{4, 1, 5, 2, 6, 3} &&
         samples(palette, INDICES) == Samples{1, 0}));
  palette.before += chunk("tRNS", "\x09");
  CHECK(samples(palette) == Samples{4, 1, 5, 2, 6, 3, 255, 9});
  const Png two_bits{.width = 3, .depth = 2, .rows = "\0\x1C"s, .before = chunk("tRNS", "\0\1"s)};
  CHECK((samples(two_bits) == Samples{0, 85, 255, 255, 0, 255} &&
         samples(two_bits, INDICES) == Samples{0, 1, 3}));
  const Png deep{.depth = 16, .rows = "\0\1\2"s};
  CHECK((decoded(deep.bytes()).dtype() == kUInt16 &&
         samples(deep, GRAY_ALPHA) == Samples{258, 65535}));
  CHECK(samples({.width = 2, .height = 2, .rows = "\0\1\0\2\0\3\4"s, .interlace = 1}) ==
        Samples{1, 2, 3, 4});
  // Chunks that change no sample are skipped, whatever they hold.
  CHECK(samples({.rows = "\0\7"s,
                 .before = chunk("iCCP", "x") + chunk("gAMA", big_endian(1)) +
                           chunk("eXIf", "?")}) == Samples{7});
}

TEST_CASE("PNG: what is written reads back") {
  const Folder folder;
  const DType dtype = GENERATE(kUInt8, kUInt16);
  const int channels = GENERATE(1, 2, 3, 4);
  const Tensor image =
      arange(channels * 6).mul(dtype == kUInt8 ? 11 : 2801).to(dtype).view({channels, 3, 2}).mT();
  write_png(image, folder / "out.png");
  const Tensor copy = read_image(folder / "out.png", UNCHANGED, true, Device("REF"));
  CHECK((copy.sizes() == image.sizes() && copy.to_bytes() == image.to_bytes() &&
         copy.device() == Device("REF")));
  CHECK(decode_image(encode_png(image, 0)).equal(image));
  CHECK_THROWS_WITH(encode_png(image.to(kFloat32)), ContainsSubstring("convert_image_dtype"));
  CHECK_THROWS_WITH(encode_png(image[0]), ContainsSubstring("[C, H, W]"));
  CHECK_THROWS_WITH(encode_png(image, 10), ContainsSubstring("level 10"));
}

TEST_CASE("JPEG: grey, colour and CMYK, sequential and progressive") {
  const bool progressive = GENERATE(false, true);
  const Tensor grey = decoded(jpeg_of({{20}, {200}}, JCS_GRAYSCALE, progressive), GRAY_ALPHA);
  CHECK((grey.sizes() == Sizes{2, 8, 16} && block_corners(grey) == Samples{20, 200, 255, 255}));
  const Samples colour = block_corners(decoded(jpeg_of({{200, 100, 10}}, JCS_RGB, progressive)));
  CHECK_THAT(colour, Catch::Matchers::Approx(Samples{200, 100, 10}).margin(1));
  CHECK(block_corners(decoded(jpeg_of({{255, 100, 0, 51}, {5, 6, 7, 255}}, JCS_CMYK,
                                      progressive))) == Samples{51, 5, 20, 6, 0, 7});
  std::string padded = jpeg_of({{20}}, JCS_GRAYSCALE, progressive) + "a trailer";
  CHECK(block_corners(decoded(padded.insert(padded.find("\xFF\xDB"), 3, '\0'))) == Samples{20});
}

TEST_CASE("Images: each EXIF orientation is set upright") {
  // From the standard's table of which sides the stored first row and first column are.
  const std::vector<Samples> upright{{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                     {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                     {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  const bool is_big_endian = GENERATE(false, true);
  for (char orientation = 1; orientation <= 8; ++orientation) {
    Png png{.width = 3, .height = 2, .rows = "\0\1\2\3\0\4\5\6"s};
    (is_big_endian ? png.before : png.after) = chunk("eXIf", exif(orientation, is_big_endian));
    CHECK(samples(png) == upright[orientation - 1]);
    CHECK(decoded(png.bytes()).size(1) == (orientation < 5 ? 2 : 3));
    CHECK(decoded(png.bytes(), UNCHANGED, false).to_vector<int>() == upright[0]);
  }
  const Tensor photo =
      decoded(jpeg_of({{20}, {200}}, JCS_GRAYSCALE)
                  .insert(2, "\xFF\xE1\0\x22"s + "Exif\0\0"s + exif(8, is_big_endian)));
  CHECK((photo.sizes() == Sizes{1, 16, 8} && block_corners(photo) == Samples{200, 20}));
}

TEST_CASE("Images: a bad file is refused with the cause") {
  const Folder folder;
  const std::string png = Png{.rows = "\0\7"s}.bytes();
  const std::string jpeg = jpeg_of({{20}, {200}}, JCS_GRAYSCALE);
  const std::string progressive = jpeg_of({{20}, {200}}, JCS_GRAYSCALE, true);
  const std::size_t jpeg_size = jpeg.find("\xFF\xC0") + 5;
  // The first scan of a band may come again.
  const std::size_t scan = progressive.find("\xFF\xDA", progressive.find("\xFF\xDA") + 1);
  std::string band = progressive.substr(scan, progressive.find("\xFF\xC4", scan) - scan);
  band[9] = 0;
  std::string endless = progressive.substr(0, scan);
  for (int i = 0; i < 600; ++i) endless += band;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"GIF89a", "a GIF image"},
      {"RIFF....WEBPVP8 ", "a WebP image"},
      {"<!DOCTYPE html>", "text"},
      {std::string(png).replace(19, 1, "\2"), "CRC error"},
      {Png{.height = 2, .rows = "\0\7"s}.bytes(), "Not enough image data"},
      {Png{.rows = "\0\7\0\7"s}.bytes(), "Too much image data"},
      {Png{.colour_type = 3, .rows = "\0\1"s, .before = chunk("PLTE", "abc")}.bytes(),
       "colour 1 of a palette of 1"},
      {Png{.width = 0x7FFFFFFF, .height = 0x7FFFFFFF}.bytes(), "the limit is 268435456"},
      {Png{.width = 1 << 14, .height = 1 << 14, .rows = "\0"s}.bytes(), "Not enough image data"},
      {std::string(jpeg).replace(jpeg_size, 4, "\xF0\xF0\xF0\xF0"), "the limit is 268435456"},
      {std::string(jpeg).replace(jpeg_size, 1, "\1"), "premature end of data segment"},
      {std::string(jpeg).replace(jpeg_size - 1, 1, "\x0C"), "precision 12"},
      {endless + "\xFF\xD9", "limit of 500 scans"}};
  for (const auto& [bytes, cause] : cases) {
    const std::string path = folder.write("bad", bytes);
    CHECK_THROWS_WITH(read_image(path), ContainsSubstring(cause) && ContainsSubstring(path));
  }
  for (const std::string& whole : {png, jpeg, progressive}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      CHECK_THROWS_WITH(decoded(whole.substr(0, size)), ContainsSubstring("cut off"));
    }
  }
}

}  // namespace tg::vision

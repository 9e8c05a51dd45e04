#include <array>
#include <csetjmp>
#include <cstdio>

#include "io/raster.hpp"

// clang-format off: these need <cstdio>, and the second needs the first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace tg::io {
namespace {

/// Each scan of a progressive file may cost a pass over the whole image.
constexpr int most_scans = 500;

class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = on_message;
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > most_scans) leave(jpeg);
    };
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Raster decode(std::span<const std::byte> bytes) {
    run([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
    });
    require_few_pixels(jpeg_.image_height, jpeg_.image_width);
    if (jpeg_.out_color_space == JCS_UNKNOWN)
      refuse("it has {} channels of no known meaning", jpeg_.num_components);
    Raster raster(jpeg_.image_height, jpeg_.image_width, jpeg_.num_components, DType::UInt8);
    raster.exif = exif_segment();
    run([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        JSAMPROW row = raster.row(jpeg_.output_scanline);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
      jpeg_finish_decompress(&jpeg_);
    });
    if (jpeg_.out_color_space == JCS_CMYK) inks_to_rgb(raster);
    return raster;
  }

 private:
  /// An error jumps out of `calls`, so nothing in it may need a destructor.
  template <typename Calls>
  void run(const Calls& calls) {
    if (setjmp(exit_) != 0) report();
    calls();
  }

  [[noreturn]] static void leave(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegDecoder*>(jpeg->client_data)->exit_, 1);
  }

  /// After most warnings, libjpeg would go on with pixels that it makes up.
  static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                             code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !is_harmless) leave(jpeg);
  }

  [[noreturn]] void report() {
    if (jpeg_.input_scan_number > most_scans)
      refuse("it has more than the limit of {} scans", most_scans);
    if (errors_.msg_code == JWRN_JPEG_EOF) refuse("it is cut off");
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
    refuse("it is damaged, or a rare kind of JPEG ({})", message.data());
  }

  std::string exif_segment() const {
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr;
         marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(exif_signature)) return std::string(data);
    }
    return {};
  }

  /// CMYK is stored inverted, as Photoshop writes it.
  static void inks_to_rgb(Raster& raster) {
    unsigned char* const samples = raster.row(0);
    for (std::int64_t pixel = 0; pixel < raster.height * raster.width; ++pixel) {
      const int lightness = samples[4 * pixel + 3];
      for (int c = 0; c < 3; ++c)
        samples[3 * pixel + c] = (samples[4 * pixel + c] * lightness + 127) / 255;
    }
    raster.channels = 3;
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
};

}  // namespace

Raster decode_jpeg(std::span<const std::byte> bytes) { return JpegDecoder().decode(bytes); }

}  // namespace tg::io

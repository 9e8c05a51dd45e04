#include "io/flaw.hpp"

#include <array>

namespace tg::io {

std::string guess_kind(std::string_view start) {
  struct Signature {
    std::size_t offset;
    std::string_view bytes, kind;
  };
  static constexpr std::array<Signature, 17> signatures{{
      {0, "version ", "a Git LFS pointer: run `git lfs pull`"},
      {0, "PK", "a zip archive, as torch.save and numpy.savez write"},
      {0, "\x80", "a pickle, as torch.save once wrote"},
      {0, "\x1F\x8B", "a gzipped file"},
      {0, "GGUF", "GGUF"},
      {0, "\x93NUMPY", "a .npy file"},
      {0, "\x89PNG", "a PNG image"},
      {0, "\xFF\xD8\xFF", "a JPEG image"},
      {0, "GIF8", "a GIF image"},
      {0, "BM", "a BMP image"},
      {0, "II*", "a TIFF image"},
      {0, "MM", "a TIFF image"},
      {8, "WEBP", "a WebP image"},
      {4, "ftyp", "a HEIC or AVIF image, or a video"},
      {8, "{\"", "safetensors"},
      {0, "<", "text"},
      {0, "{", "text"},
  }};
  for (const auto& [offset, bytes, kind] : signatures) {
    if (start.size() > offset && start.substr(offset).starts_with(bytes)) {
      return fmt::format("it looks like {}", kind);
    }
  }
  return "it is damaged, or has another format";
}

}  // namespace tg::io

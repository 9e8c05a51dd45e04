#include <libexif/exif-data.h>

#include "io/raster.hpp"

namespace tg::io {

int exif_orientation(std::string block) {
  if (block.empty()) return 1;
  if (!block.starts_with(exif_signature)) block.insert(0, exif_signature);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  if (!exif) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size == 0) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  ExifLong value = 1;
  if (entry->format == EXIF_FORMAT_SHORT) value = exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG) value = exif_get_long(entry->data, order);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

}  // namespace tg::io

#include "pytorch/case.hpp"
#include "tg/transforms.hpp"

namespace tg::pytorch {

Functions images_cases() {
  using namespace vision;
  using enum InterpolationMode;
  // clang-format off
  return {
      CASE(resize, resize(a, 3), Resize({7, 3})(a), Resize(4).max_size(5)(a)),
      CASE(resize_cubic, resize(a, {7, 3}, BICUBIC), resize(a, {7, 3}, BICUBIC, {}, false)),
      CASE(resize_unblended, resize(a, {3, 9}, NEAREST), resize(a, {3, 9}, NEAREST_EXACT)),
      CASE(crop, crop(a, -1, 2, 4, 6), crop(a, 1, 2, 3, 2), crop(a, 9, 0, 1, 2)),
      CASE(center_crop, CenterCrop(2)(a), center_crop(a, {4, 3}), center_crop(a, {6, 1}),
           center_crop(a, {8, 9})),
      CASE(rotate, rotate(a, 25), rotate(a, -110, NEAREST, true, 7), RandomRotation(540, 540)(a)),
      CASE(rotate_bilinear, rotate(a, 25, BILINEAR), rotate(a, -110, BILINEAR, true)),
      CASE(rotate_square, rotate(a, 90, NEAREST, true)),
      CASE(mirror, hflip(a), vflip(a)),
      CASE(normalize_image, normalize(a, {0.5, -1}, {0.2, 3})),
      CASE(image_to_float, convert_image_dtype(a)),
      CASE(image_to_uint8, convert_image_dtype(a, kUInt8)),
      CASE(image_to_integers, convert_image_dtype(a, kUInt8), convert_image_dtype(a, kUInt16)),
  };
  // clang-format on
}

}  // namespace tg::pytorch

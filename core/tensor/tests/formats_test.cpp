#include "support.hpp"

namespace tg::test {
namespace {

// The sequences are those of the page on Mmad in Huawei's Ascend C manual: a matrix of 4 by 4 that
// holds 0 to 15, in blocks of 2 by 2.
TEST_CASE("formats give Huawei's published orders") {
  const Tensor matrix = arange(16, kFloat32).reshape({4, 4});
  constexpr FormatBlock pairs{2, 2};
  check_values(to_format(matrix, Format::FRACTAL_NZ, pairs),
               {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
  // The right factor of a product is a bank of filters, one for each column.
  check_values(to_format(matrix.t().reshape({4, 4, 1, 1}), Format::FRACTAL_Z, pairs),
               {0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15});
  // The left one is images of two pixels, with a channel for each column.
  check_values(
      to_format(matrix.reshape({2, 2, 1, 4}).permute({0, 3, 1, 2}), Format::NC1HWC0, pairs),
      {0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15});
}

TEST_CASE("formats put each element at Huawei's offset, pad with zeros and convert back") {
  constexpr std::int64_t count = 3, channels = 19, height = 2, width = 5, pixels = height * width;
  const Format format = GENERATE(Format::NC1HWC0, Format::FRACTAL_NZ, Format::FRACTAL_Z);
  const DType dtype = GENERATE(kFloat16, kFloat32);
  const std::int64_t c0 = dtype == kFloat16 ? 16 : 8, c1 = (channels + c0 - 1) / c0;
  const Sizes blocked = format == Format::NC1HWC0      ? Sizes{count, c1, height, width, c0}
                        : format == Format::FRACTAL_NZ ? Sizes{count, channels, 1, 1, 16, c0}
                                                       : Sizes{c1 * pixels, 1, 16, c0};
  const Tensor x = arange(1, 571, dtype).reshape({count, channels, height, width});
  const Tensor y = to_format(x, format);
  REQUIRE(y.sizes() == blocked);
  CHECK(y.is_contiguous());
  CHECK(format_sizes(x.sym_sizes(), dtype, format) == y.sym_sizes());
  Numbers expected(y.numel());
  for (std::int64_t i = 0; i < x.numel(); ++i) {
    const std::int64_t n = i / pixels / channels, c = i / pixels % channels, pixel = i % pixels;
    const std::int64_t offset =
        format == Format::NC1HWC0      ? ((n * c1 + c / c0) * pixels + pixel) * c0 + c % c0
        : format == Format::FRACTAL_NZ ? (i / pixels * 16 + pixel / width) * c0 + pixel % width
                                       : ((c / c0 * pixels + pixel) * 16 + n) * c0 + c % c0;
    expected[offset] = static_cast<double>(i + 1);
  }
  check_values(y, expected);
  check_values(from_format(y, format, x.sym_sizes()), values(x));
}

TEST_CASE("formats pass gradients, and keep a symbolic batch") {
  const Tensor x = ones({2, 3}, requires_grad());
  const Tensor y = to_format(x, Format::FRACTAL_NZ, {2, 2});
  (y * arange(8, kFloat32).reshape(y.sym_sizes())).sum().backward();
  check_values(x.grad(), {0, 1, 4, 2, 3, 6});

  const SymInt batch = SymInt::variable("batch", 2, 1, 4);
  const Tensor images = ones({4, 3, 1, 1}).narrow(0, 0, batch);
  CHECK(to_format(images, Format::NC1HWC0).sym_size(0).is_same(batch));
}

TEST_CASE("formats refuse sizes that do not fit") {
  CHECK_THROWS_WITH(to_format(ones({2, 3}), Format::NC1HWC0), ContainsSubstring("needs 4"));
  CHECK_THROWS_WITH(to_format(ones({2}), Format::FRACTAL_NZ), ContainsSubstring("2 or more"));
  CHECK_THROWS_WITH(to_format(ones({2, 3}), Format::FRACTAL_NZ, {0}), ContainsSubstring("empty"));
  CHECK_THROWS_WITH(from_format(ones({1, 1, 16, 8}), Format::FRACTAL_NZ, {17, 8}),
                    ContainsSubstring("is not [17, 8] in FRACTAL_NZ"));
}

}  // namespace
}  // namespace tg::test

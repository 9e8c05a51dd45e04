// MFMA and WMMA of 16 by 16 by 16, with the places that AMD's instruction set manuals give to each
// element.
#include <bit>

#include "kernel.hpp"
#include "tg/sdk/dtype.hpp"

namespace stand_in {
namespace {

struct Place {
  int lane;
  int element;
};

/// Of term k, in a row of A or a column of B. RDNA 3 has a second copy, 16 lanes on.
Place factor_place(std::string_view arch, int line, int k, int copy) {
  if (arch.starts_with("gfx9")) return {k / 4 * 16 + line, k % 4};
  if (arch.starts_with("gfx11")) return {copy * 16 + line, k};
  return {k / 4 % 2 * 16 + line, k / 8 * 4 + k % 4};
}

Place sum_place(std::string_view arch, int row, int column) {
  if (arch.starts_with("gfx9")) return {row / 4 * 16 + column, row % 4};
  if (arch.starts_with("gfx11")) return {row % 2 * 16 + column, row / 2};
  return {row / 8 * 16 + column, row % 8};
}

}  // namespace

void multiply_in_wave(std::string_view arch, bool is_bfloat, std::span<Slots* const> lanes) {
  // By side, copy, line and term.
  std::array<std::array<std::array<std::array<float, 16>, 16>, 2>, 2> factors;
  for (int i = 0; i < 2 * 2 * 16 * 16; ++i) {
    const int side = i / 512, copy = i / 256 % 2, line = i / 16 % 16, k = i % 16;
    const auto [lane, element] = factor_place(arch, line, k, copy);
    const std::uint32_t pair = (*lanes[lane])[side][element / 2];
    factors[side][copy][line][k] = static_cast<float>(
        tg::sdk::float_from_bits(is_bfloat ? TG_BF16 : TG_F16, pair >> element % 2 * 16 & 0xFFFF));
  }
  for (int i = 0; i < 16 * 16; ++i) {
    const int row = i / 16, column = i % 16;
    const auto [lane, element] = sum_place(arch, row, column);
    auto sum = std::bit_cast<float>((*lanes[lane])[2][element]);
    for (int k = 0; k < 16; ++k)
      sum += factors[0][row % 2][row][k] * factors[1][row % 2][column][k];
    lanes[lane]->back()[element] = std::bit_cast<std::uint32_t>(sum);
  }
}

}  // namespace stand_in

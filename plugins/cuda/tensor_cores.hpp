// How each generation's tensor cores spread a fragment over the registers of a warp.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tg/plugin.h"

namespace tg::cuda {

/// Each bit of a lane's number, and of the number of one of its elements, moves by a step.
struct Spread {
  struct Step {
    int rows;
    int columns;
  };
  std::array<Step, 5> lane_bits;
  std::vector<Step> element_bits;

  int elements() const { return 1 << element_bits.size(); }
  Step offset_of(int element) const;
};

struct TensorCore {
  Spread left, right, sums;
  std::string intrinsic;
  /// Of a register that holds factors.
  std::string register_type;
  /// The registers of the left factor, the right factor and the sums that one instruction takes,
  /// and for each instruction the first of each.
  std::array<int, 3> widths;
  std::vector<std::array<int, 3>> instructions;
  bool has_ldmatrix = false;
};

TensorCore tensor_core(int capability, const tg_fragment& shape);

}  // namespace tg::cuda

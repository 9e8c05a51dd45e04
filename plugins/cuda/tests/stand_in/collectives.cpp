// Instructions that the lanes of a warp carry out together.
#include <cmath>
#include <cstring>

#include "ptx.hpp"

namespace ptx {
namespace {

Action shuffle(Statement& s) {
  s.require("sync");
  s.require("bfly");
  return [to = s.operands.at(0).rows, a = s.row(1), b = s.row(2), c = s.row(3), members = s.row(4)](
             Warp& warp, Mask mask) {
    const Row values = warp.rows[a];
    for_lanes(mask, [&](int lane) {
      if (static_cast<Mask>(warp.rows[members][lane]) != mask)
        throw Error("a shuffle names other lanes than take part");
      const Word control = warp.rows[c][lane];
      const Word segment = control >> 8 & 31;
      const Word last = (lane & segment) | (control & 31 & ~segment);
      const Word source = lane ^ (warp.rows[b][lane] & 31);
      warp.rows[to[0]][lane] = values[source <= last ? source : lane];
      if (to.size() > 1) warp.rows[to[1]][lane] = source <= last ? 1 : 0;
    });
  };
}

/// Lanes 8i to 8i + 7 name the rows of matrix i. Four lanes in a row receive each of those.
Action load_matrices(Statement& s) {
  const std::vector<int> to = s.operands.at(0).rows;
  for (const char* modifier : {"sync", "aligned", "m8n8", "shared"}) s.require(modifier);
  s.require("x" + std::to_string(to.size()));
  return [to, address = s.operands.at(1), transposes = s.take("trans")](Warp& warp, Mask) {
    const Row starts = warp.rows[address.rows[0]];
    Region unused;
    for (std::size_t i = 0; i < to.size(); ++i) {
      std::array<std::array<std::uint16_t, 8>, 8> matrix{};
      for (int row = 0; row < 8; ++row) {
        const Word start = starts[8 * i + row] + address.offset;
        std::memcpy(matrix[row].data(), locate(warp, 0, Space::Shared, start, 16, unused), 16);
      }
      const auto element = [&](int row, int column) -> Word {
        return transposes ? matrix[column][row] : matrix[row][column];
      };
      for_lanes(all_lanes, [&](int lane) {
        const int row = lane / 4, column = lane % 4 * 2;
        warp.rows[to[i]][lane] = element(row, column) | element(row, column + 1) << 16;
      });
    }
  };
}

/// "Matrix Fragments for mma.m8n8k4 with .f16": lanes 4q to 4q + 3, and those 16 higher, make
/// product q. Both factors are row-major.
Action multiply_in_quad_pairs(const Statement& s) {
  return [sum = s.types.at(0), factor = s.types.at(1), operands = s.operands](Warp& warp, Mask) {
    const auto element = [&](int operand, int lane, int i) {
      return factor.decode(warp.rows[operands[operand].rows.at(i / 2)][lane] >> (i % 2 * 16));
    };
    std::array<Row, 8> totals{};
    for_lanes(all_lanes, [&](int lane) {
      const int quad = lane & 12;
      for (int i = 0; i < 8; ++i) {
        const int row = (lane & 1) + (i & 2) + (lane < 16 ? 0 : 4);
        const int column = (i & 4) + (lane & 2) + (i & 1);
        double total = sum.decode(warp.rows[operands.at(3).rows.at(i)][lane]);
        for (int k = 0; k < 4; ++k) {
          total += element(1, quad + row % 4 + row / 4 * 16, k) *
                   element(2, quad + k + column / 4 * 16, column % 4);
        }
        totals[i][lane] = sum.encode(total);
      }
    });
    for (int i = 0; i < 8; ++i) warp.rows[operands[0].rows.at(i)] = totals[i];
  };
}

/// The layouts are those of "Matrix Fragments for mma.m16n8k8" and "for mma.m16n8k16".
Action multiply_matrices(Statement& s) {
  for (const char* modifier : {"sync", "aligned", "row"}) s.require(modifier);
  if (s.take("m8n8k4")) return multiply_in_quad_pairs(s);
  s.require("col");
  const int depth = s.take("m16n8k8") ? 8 : 16;
  if (depth == 16) s.require("m16n8k16");
  const bool is_tf32 = s.take("tf32");
  const Type sum = s.types.at(0), factor = s.types.at(1);
  if (sum.bits != 32 || s.types.back().bits != 32 || !factor.is_float() ||
      factor.bits != (is_tf32 ? 32 : 16))
    throw Error("only halves and tf32 with float32 sums are implemented");
  return [=, operands = s.operands](Warp& warp, Mask) {
    std::array<std::array<double, 16>, 16> a{}, b{};
    for_lanes(all_lanes, [&](int lane) {
      const int group = lane >> 2, thread = lane % 4;
      if (is_tf32) {
        const auto whole = [&](int operand, int i) {
          return factor.decode(warp.rows[operands[operand].rows.at(i)][lane] & 0xFFFFE000);
        };
        for (int i = 0; i < 4; ++i) a[group + i % 2 * 8][thread + i / 2 * 4] = whole(1, i);
        for (int i = 0; i < 2; ++i) b[thread + i * 4][group] = whole(2, i);
        return;
      }
      const auto element = [&](int operand, int i) {
        return factor.decode(warp.rows[operands[operand].rows.at(i / 2)][lane] >> (i % 2 * 16));
      };
      for (int i = 0; i < depth / 2; ++i) {
        const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
        a[row][thread * 2 + (i & 1) + (i >= 4 ? 8 : 0)] = element(1, i);
      }
      for (int i = 0; i < depth / 4; ++i)
        b[thread * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] = element(2, i);
    });
    for_lanes(all_lanes, [&](int lane) {
      std::array<double, 4> totals{};
      for (int i = 0; i < 4; ++i) {
        const int row = (lane >> 2) + (i >= 2 ? 8 : 0), column = lane % 4 * 2 + (i & 1);
        totals[i] = sum.decode(warp.rows[operands.at(3).rows.at(i)][lane]);
        for (int k = 0; k < depth; ++k) totals[i] += a[row][k] * b[k][column];
      }
      for (int i = 0; i < 4; ++i) warp.rows[operands[0].rows.at(i)][lane] = sum.encode(totals[i]);
    });
  };
}

}  // namespace

Action decode_collective(Statement& statement) {
  if (statement.opcode == "shfl") return shuffle(statement);
  if (statement.opcode == "ldmatrix") return load_matrices(statement);
  if (statement.opcode == "mma") return multiply_matrices(statement);
  return {};
}

}  // namespace ptx

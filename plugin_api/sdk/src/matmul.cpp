#include "tg/sdk/matmul.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <vector>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::sdk {
namespace {

/// An axis, with its stride in a, b, c and the addend.
struct MatmulAxis {
  std::int64_t extent = 1;
  std::array<std::int64_t, 4> strides{};
};

/// One axis that walks all of these, if they nest alike in every matrix.
std::optional<MatmulAxis> merge_axes(std::vector<MatmulAxis> axes) {
  if (axes.empty()) return MatmulAxis{};
  std::ranges::sort(axes, {}, [](const MatmulAxis& axis) {
    return std::pair(std::abs(axis.strides[2]), std::abs(axis.strides[0]));
  });
  MatmulAxis merged{1, axes.front().strides};
  for (const MatmulAxis& axis : axes) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      if (axis.strides[matrix] != merged.strides[matrix] * merged.extent) return std::nullopt;
    }
    merged.extent *= axis.extent;
  }
  return merged;
}

class MatmulMatcher {
 public:
  explicit MatmulMatcher(const tg_kernel& kernel) : kernel_(kernel) {}

  std::optional<Matmul> run() {
    const auto insts = instructions(kernel_);
    if (std::ranges::count(insts, TG_OP_STORE, &tg_inst::op) != 1) return std::nullopt;
    for (std::uint32_t position = 0; position < insts.size(); ++position) {
      const tg_inst& inst = insts[position];
      if (inst.op != TG_OP_AXIS) continue;
      if (inst.args[0] != TG_NO_VALUE) return std::nullopt;
      axes_[position].extent = static_cast<std::int64_t>(inst.imm);
    }
    const tg_inst& store = insts.back();
    const tg_inst* product = &operand(store, 2);
    if (product->op == TG_OP_ADD) {
      const int side = operand(*product, 0).op == TG_OP_CONTRACT ? 0 : 1;
      if (!read_load(operand(*product, 1 - side), 3)) return std::nullopt;
      product = &operand(*product, side);
    }
    if (product->op != TG_OP_CONTRACT || !read_load(operand(*product, 0), 0) ||
        !read_load(operand(*product, 1), 1) || !read_access(store, 2)) {
      return std::nullopt;
    }
    return assemble(product->dtype);
  }

 private:
  const tg_inst& operand(const tg_inst& inst, int slot) const {
    return kernel_.insts[inst.args[slot]];
  }

  bool read_load(const tg_inst& load, int matrix) {
    return load.op == TG_OP_LOAD && load.args[2] == TG_NO_VALUE && read_access(load, matrix);
  }

  bool read_access(const tg_inst& access, int matrix) {
    matrices_[matrix].binding = operand(access, 0).imm;
    std::uint32_t index = access.args[1];
    for (; kernel_.insts[index].op == TG_OP_ADD; index = kernel_.insts[index].args[0]) {
      if (!read_term(kernel_.insts[index].args[1], matrix)) return false;
    }
    return read_term(index, matrix);
  }

  bool read_term(std::uint32_t position, int matrix) {
    std::int64_t stride = 1;
    if (const tg_inst& term = kernel_.insts[position]; term.op == TG_OP_MUL) {
      if (operand(term, 1).op != TG_OP_CONST) return false;
      stride = integer_from_bits(term.dtype, operand(term, 1).imm);
      position = term.args[0];
    }
    const tg_inst& factor = kernel_.insts[position];
    Matrix& place = matrices_[matrix];
    if (factor.op == TG_OP_AXIS) {
      axes_[position].strides[matrix] += stride;
    } else if (factor.op == TG_OP_CONST) {
      place.offset += stride * integer_from_bits(factor.dtype, factor.imm);
    } else if (factor.op == TG_OP_SCALAR && place.slices.back().stride == 0) {
      *std::ranges::find(place.slices, 0, &Matrix::Slice::stride) = {
          stride, static_cast<std::uint32_t>(factor.imm), factor.dtype};
    } else {
      return false;
    }
    return true;
  }

  std::optional<Matmul> assemble(int dtype) const {
    std::vector<MatmulAxis> batches, rows, columns, depths;
    for (const auto& [position, axis] : axes_) {
      const bool in_a = axis.strides[0] != 0, in_b = axis.strides[1] != 0;
      const bool is_kept = axis.strides[2] != 0;
      (!is_kept ? depths : in_a == in_b ? batches : in_a ? rows : columns).push_back(axis);
    }
    const auto batch = merge_axes(batches), m = merge_axes(rows), n = merge_axes(columns),
               k = merge_axes(depths);
    if (!batch || !m || !n || !k) return std::nullopt;
    const auto matrix = [&](int which, const MatmulAxis& row, const MatmulAxis& column) {
      Matrix place = matrices_[which];
      place.batch_stride = batch->strides[which];
      place.row_stride = row.strides[which];
      place.column_stride = column.strides[which];
      return place;
    };
    return Matmul{dtype,
                  batch->extent,
                  m->extent,
                  n->extent,
                  k->extent,
                  matrix(0, *m, *k),
                  matrix(1, *k, *n),
                  matrix(2, *m, *n),
                  matrix(3, *m, *n)};
  }

  const tg_kernel& kernel_;
  std::map<std::uint32_t, MatmulAxis> axes_;
  std::array<Matrix, 4> matrices_;
};

}  // namespace

std::int64_t Matrix::start(const std::uint64_t* scalars) const {
  std::int64_t index = offset;
  for (const auto& [stride, scalar, dtype] : slices) {
    if (stride != 0) index += stride * integer_from_bits(static_cast<int>(dtype), scalars[scalar]);
  }
  return index;
}

std::optional<Matmul> match_matmul(const tg_kernel& kernel) {
  return kernel.form == TG_KERNEL_STRUCTURED ? MatmulMatcher(kernel).run() : std::nullopt;
}

}  // namespace tg::sdk

#pragma once

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "tg/dtype.hpp"

namespace tg::graph {

/// Elementwise operations. Each means what the opcode of the same name in tg/kernel.h means, and
/// takes the same types. The sources have the result's shape: broadcasting is a View.
enum class Alu : std::uint8_t {
  Neg,
  Abs,
  Not,
  Sqrt,
  Floor,
  Ceil,
  Trunc,
  Rint,
  Cast,
  Bitcast,
  Exp,
  Log,
  Sin,
  Cos,
  Tanh,
  Erf,
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Max,
  Min,
  And,
  Or,
  Xor,
  Shl,
  Shr,
  Pow,
  Eq,
  Ne,
  Lt,
  Le,
  Select,
};

/// Sum, Prod, Max and Min keep the dtype, which is not Bool; half types accumulate in float32.
/// ArgMax and ArgMin yield the Int64 row-major position of the first NaN, or else the first best.
enum class Fold : std::uint8_t { Sum, Prod, Max, Min, ArgMax, ArgMin };

constexpr const char* name_of(Fold fold) {
  constexpr std::array names{"sum", "prod", "max", "min", "argmax", "argmin"};
  static_assert(names.size() == static_cast<std::size_t>(Fold::ArgMin) + 1);
  return names[static_cast<std::size_t>(fold)];
}

/// One coordinate of a tensor as a function of an iteration space: offset + sum of steps[i] * i.
struct AffineRow {
  std::vector<std::int64_t> steps;
  std::int64_t offset = 0;
  /// The node's next parameter is added too. Only for a map that stays within bounds.
  bool shifted = false;
  bool operator==(const AffineRow&) const = default;
};

/// A row for each dimension of the tensor that is read or written.
using AffineMap = std::vector<AffineRow>;

namespace op {

/// Data that is in a buffer already.
struct Input {
  bool operator==(const Input&) const = default;
};

/// Every element has these bits, zero-extended. They are compiled into kernels.
struct Const {
  std::uint64_t bits = 0;
  bool operator==(const Const&) const = default;
};

/// Every element has the low bits of the node's one parameter, so a new value compiles nothing.
struct Scalar {
  bool operator==(const Scalar&) const = default;
};

/// 0, 1, 2, ... along its one dimension, as Int32 or Int64.
struct Iota {
  bool operator==(const Iota&) const = default;
};

struct Elementwise {
  Alu alu{};
  bool operator==(const Elementwise&) const = default;
};

/// The same elements in row-major order, with every symbolic size taken at its bound.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};

/// result[i] = source[map(i)]. If `padded`, a coordinate may be out of bounds, which reads `fill`.
struct View {
  AffineMap map;
  bool padded = false;
  std::uint64_t fill = 0;
  bool operator==(const View&) const = default;
};

/// Sources (base, value): base, but with result[map(i)] = value[i]. The map is one-to-one and stays
/// within bounds.
struct Update {
  AffineMap map;
  bool operator==(const Update&) const = default;
};

/// Folds the source's dimensions `dims`, in rising order. The result lacks them.
struct Reduce {
  Fold fold{};
  std::vector<int> dims;
  bool operator==(const Reduce&) const = default;
};

/// result[i] = the sum over k of a[maps[0](i, k)] * b[maps[1](i, k)], where k spans the node's
/// `reduced` sizes. A term with a coordinate out of bounds is zero. No row is shifted. The sources
/// have one dtype, not Bool; products and sums are made in `accumulator`, then cast to the node's.
struct Contract {
  std::vector<AffineMap> maps;
  DType accumulator{};
  bool operator==(const Contract&) const = default;
};

/// Sources (source, index), as torch.gather: the result has the shape of index, which is Int32 or
/// Int64. An index outside [0, size) raises an error at the next read.
struct Gather {
  int dim = 0;
  bool operator==(const Gather&) const = default;
};

/// Sources (base, index, value), as torch.scatter or scatter_add, in rising order along `dim`.
/// index and value have one shape. Indices are checked as for Gather.
struct Scatter {
  int dim = 0;
  bool add = false;
  bool operator==(const Scatter&) const = default;
};

/// The source's value on the node's device. The runtime performs one between two devices.
struct Copy {
  bool operator==(const Copy&) const = default;
};

/// The source's last dimension, of 2, as complex numbers. It never leaves the front end.
struct Pairs {
  bool operator==(const Pairs&) const = default;
};

}  // namespace op

using Op = std::variant<op::Input, op::Const, op::Scalar, op::Iota, op::Elementwise, op::Reshape,
                        op::View, op::Update, op::Reduce, op::Contract, op::Gather, op::Scatter,
                        op::Copy, op::Pairs>;

}  // namespace tg::graph

#pragma once

// A function's graph as plain data, for exporters and other tools.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tg/tensor.hpp"

namespace tg::tracing {

/// One coordinate as a function of some axes: offset + the sum of steps[i] * i.
struct Coordinate {
  std::vector<std::int64_t> steps;
  SymInt offset;
};
/// A coordinate for each dimension of the tensor that is read or written.
using Map = std::vector<Coordinate>;

enum class Kind : std::uint8_t {
  /// An argument. They are the first nodes, in order.
  Input,
  /// The elements of `data`, which the function captured or made from host memory.
  Data,
  /// Every element is `number`.
  Fill,
  /// 0, 1, 2, ... along its one dimension.
  Iota,
  /// `op` names an opcode of tg/kernel.h in lower case. The sources have the result's shape.
  Elementwise,
  /// The same elements in row-major order.
  Reshape,
  /// result[i] = source[maps[0](i)]. If `padded`, a coordinate out of bounds reads `number`.
  View,
  /// Sources (base, value): base, but with result[maps[0](i)] = value[i].
  Update,
  /// Folds the rising `dims` by `op`: "sum", "prod", "max", "min", "argmax" or "argmin". The last
  /// two yield a row-major position among those dimensions.
  Reduce,
  /// result[i] = the sum over k in `reduced` of a[maps[0](i, k)] * b[maps[1](i, k)], computed in
  /// the result's dtype. A term with a coordinate out of bounds is zero.
  Contract,
  /// Sources (source, index), as torch.gather along dims[0].
  Gather,
  /// Sources (base, index, value), as torch.scatter along dims[0]. `op` is "set" or "add".
  Scatter,
};

struct Node {
  Kind kind{};
  DType dtype{};
  std::vector<SymInt> shape;
  /// Positions of earlier nodes.
  std::vector<int> sources;

  std::string op;
  Tensor data;
  Scalar number;
  bool padded = false;
  std::vector<Map> maps;
  std::vector<int> dims;
  std::vector<SymInt> reduced;
};

struct Graph {
  std::vector<Node> nodes;
  /// The position of each result.
  std::vector<int> outputs;
};

using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Calls the function once, with no gradients, on stand-ins that have the shapes, dtypes and
/// devices of `inputs`. The graph holds for every value of their symbolic sizes.
///
/// These are Errors: a host read, a random draw, a write to a captured tensor, a complex argument
/// or result, and a decision that the bounds of a symbolic size do not settle.
TG_API Graph graph_of(const Function& function, const std::vector<Tensor>& inputs);

/// Whether this thread is in a function that `graph_of` or `jit` is tracing.
TG_API bool is_tracing();

/// The outermost operation of a symbolic size.
struct SizeOperation {
  /// One of + * / %, where division rounds down; or 0 for a variable or a constant.
  char op = 0;
  SymInt left, right;
};
TG_API SizeOperation operation_of(const SymInt& size);

}  // namespace tg::tracing

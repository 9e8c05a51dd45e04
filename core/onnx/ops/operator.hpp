// ONNX's operators, each as a rule that builds tensors.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ops/call.hpp"
#include "tg/creation.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg::onnx {

using Outputs = std::vector<Value>;

struct Operator {
  using One = Tensor (*)(const Call&);
  using Several = Outputs (*)(const Call&);

  Operator(std::string_view name, One rule, bool is_foldable = true)
      : name(name), one(rule), is_foldable(is_foldable) {}
  Operator(std::string_view name, Several rule, bool is_foldable = true)
      : name(name), several(rule), is_foldable(is_foldable) {}

  std::string_view name;
  One one = nullptr;
  Several several = nullptr;
  /// Constant inputs give constant outputs, so it has no subgraph and draws no random numbers.
  bool is_foldable;
};
inline constexpr bool never_folded = false;

using Operators = std::vector<Operator>;
Operators attention_operators();
Operators control_operators();
Operators creation_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators layer_operators();
Operators quantized_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators selection_operators();
Operators shape_operators();
Operators signal_operators();
Operators window_operators();

/// Null unless it is one of the default domain's.
const Operator* find_operator(std::string_view name);
/// Throws Unsupported if the node's attributes or constant inputs ask for what tg lacks. There is a
/// constant, perhaps undefined, for each slot.
void check_supported(const Node& node, const std::vector<Value>& constants);
/// What only a run finds, if the input that shows it is no constant.
void check_convolution(std::int64_t dimensions);
void check_quantized_product(const Node& node, DType result);
Outputs evaluate(const Call& call);

/// The node's results on the host, if its inputs are known there and it is shape arithmetic.
std::optional<Outputs> fold_on_host(const Call& call);

// Parts that several tables share

/// A Slice along one axis, with `start` within bounds.
struct Stretch {
  std::int64_t axis;
  SymInt start, count;
  std::int64_t step;
};
std::vector<Stretch> stretches_of(const Call& call, const Shape& shape);
/// The Conv that the call's attributes describe.
Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias);
/// The weight of a sample at this distance, in Keys' cubic convolution with the parameter `a`.
template <typename Number>
Number cubic_weight(const Number& distance, bool is_near, double a) {
  if (is_near) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

}  // namespace tg::onnx

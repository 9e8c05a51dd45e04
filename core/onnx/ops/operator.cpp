#include "ops/operator.hpp"

#include <unordered_map>

#include "tg/operators.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

bool is_set(const Node& node, std::string_view flag) {
  const auto found = node.attributes.find(flag);
  const auto* number =
      found == node.attributes.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
  return number != nullptr && *number != 0;
}

Outputs call_registered(const Call& call) {
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < call.size(); ++i) inputs.push_back(call.optional(i));
  Attributes attributes;
  for (const auto& entry : call.node.attributes) {
    const auto add = [&]<typename T>(const T& attribute) {
      if constexpr (std::is_same_v<T, Value>) {
        attributes[entry.first] = attribute.tensor(call.machine.device);
      } else if constexpr (std::is_constructible_v<Attribute, T>) {
        attributes[entry.first] = attribute;
      } else {
        refuse("its '{}' is of a kind that a registered operator cannot take", entry.first);
      }
    };
    std::visit(add, entry.second);
  }
  const std::vector<Tensor> outputs = call_operator(call.node.type, inputs, attributes);
  return {outputs.begin(), outputs.end()};
}

}  // namespace

const Operator* find_operator(std::string_view name) {
  // Never destroyed, so that a model runs in the destructor of a global.
  static const auto& table = *new auto([] {
    std::unordered_map<std::string_view, Operator> all;
    for (const auto part :
         {attention_operators, control_operators, creation_operators, elementwise_operators,
          indexing_operators, layer_operators, quantized_operators, recurrent_operators,
          reduction_operators, resize_operators, sampling_operators, selection_operators,
          shape_operators, signal_operators, window_operators}) {
      for (const Operator& op : part()) all.emplace(op.name, op);
    }
    return all;
  }());
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

void check_convolution(std::int64_t dimensions) {
  if (dimensions > 3) throw Unsupported({"convolutions in more than 3 dimensions"});
}

void check_quantized_product(const Node& node, DType result) {
  // The specification saturates such a result, where the tests of ONNX 1.21 wrap it.
  if (node.opset >= 21 && result == kInt8)
    throw Unsupported({"QLinearMatMul to int8 in opset 21 and later"});
}

void check_supported(const Node& node, const std::vector<Value>& constants) {
  const auto has = [&](std::size_t i) {
    return i < node.inputs.size() && node.inputs[i] != no_slot;
  };
  const auto constant = [&](std::size_t i) { return has(i) ? constants[node.inputs[i]] : Value(); };
  if (node.type == "Scan" && node.opset <= 8 && has(0))
    throw Unsupported({"Scan with sequence_lens"});
  if (node.type == "QLinearMatMul" && constant(7).is_tensor())
    check_quantized_product(node, constant(7).dtype());
  if (node.type.starts_with("Conv") || node.type == "QLinearConv") {
    const Value weight = constant(node.type == "QLinearConv" ? 3 : 1);
    if (weight.is_tensor()) check_convolution(std::ssize(weight.shape()) - 2);
  }
  // ONNX's tests of this ask for the rounding errors of one FFT, where the exact answer is zero.
  if (node.type == "DFT" && is_set(node, "inverse") && !is_set(node, "onesided")) {
    throw Unsupported({"an inverse DFT that is not onesided"});
  }
  for (const auto& [name, attribute] : node.attributes) {
    if (name == "value_string" || name == "value_strings") throw Unsupported({"the type string"});
    const bool is_type =
        name == "to" || name == "dtype" || name == "output_dtype" || name == "output_datatype";
    const auto* number = std::get_if<std::int64_t>(&attribute);
    if (!is_type || number == nullptr || *number == 0) continue;
    if (node.type != "QuantizeLinear" || !element_type(*number)) dtype_numbered(*number);
  }
}

Outputs evaluate(const Call& call) {
  const Operator* op = call.node.op;
  if (op == nullptr) return call_registered(call);
  if (std::optional<Outputs> folded = fold_on_host(call)) return std::move(*folded);
  return op->one != nullptr ? Outputs{op->one(call)} : op->several(call);
}

}  // namespace tg::onnx

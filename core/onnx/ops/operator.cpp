#include "ops/operator.hpp"

#include <unordered_map>

#include "types.hpp"

namespace tg::onnx {
namespace {

Outputs call_registered(const Call& call) { refuse("no {}", call.node.type); }

}  // namespace

const Operator* find_operator(std::string_view name) {
  static const auto table = [] {
    std::unordered_map<std::string_view, Operator> all;
    for (const auto part :
         {attention_operators, control_operators, creation_operators, elementwise_operators,
          indexing_operators, layer_operators, quantized_operators, recurrent_operators,
          reduction_operators, resize_operators, sampling_operators, selection_operators,
          shape_operators, signal_operators, window_operators}) {
      for (const Operator& op : part()) all.emplace(op.name, op);
    }
    return all;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

bool is_registered(std::string_view /*name*/) { return false; }

void check_supported(const Node& node) {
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

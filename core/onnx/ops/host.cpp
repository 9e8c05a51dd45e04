// Shape arithmetic, on the host. What these rules decline runs on the device, with the same result.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ops/operator.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

using Folded = std::optional<Outputs>;
using Numbers = std::vector<Scalar>;

/// The number as the dtype holds it, for the dtypes of shape arithmetic. Nothing if it would wrap.
std::optional<Scalar> held_as(const Scalar& number, DType dtype) {
  if (dtype == kFloat64) return number.to<double>();
  if (dtype == kFloat32) return number.to<float>();
  const bool is_real = number.type() == kFloat64;
  if (dtype == kBool) return is_real ? number.to<double>() != 0 : number.integer() != 0;
  if (is_real && (std::isnan(number.to<double>()) || std::abs(number.to<double>()) > 0x1p62))
    return {};
  SymInt whole = is_real ? number.to<std::int64_t>() : number.integer();
  if (dtype == kInt64 || (dtype == kInt32 && whole >= INT32_MIN && whole <= INT32_MAX))
    return whole;
  return {};
}

Folded result_of(DType dtype, Ints shape, const Numbers& numbers) {
  Known result{dtype, std::move(shape)};
  for (const Scalar& number : numbers) {
    const std::optional<Scalar> held = held_as(number, dtype);
    if (!held) return {};
    result.numbers.push_back(*held);
  }
  return Outputs{std::move(result)};
}

const Known& known_input(const Call& call, std::size_t input) { return *call.value(input).known; }

/// A lazy tensor that only stands for the layout of known numbers.
Tensor placeholder(const Known& known, Device device) { return zeros(known.shape, device); }

/// The numbers that a view of their placeholder shows.
Known seen_through(const Known& source, const Tensor& view) {
  Known result{source.dtype, view.sizes()};
  for (std::int64_t i = 0; i < view.numel(); ++i) {
    std::int64_t position = view.storage_offset(), rest = i;
    for (std::int64_t dim = view.dim(); dim-- > 0; rest /= result.shape[dim]) {
      position += rest % result.shape[dim] * view.strides()[dim];
    }
    result.numbers.push_back(source.numbers[position]);
  }
  return result;
}

/// Runs the operator's own rule on a placeholder, and follows the views that it makes.
Folded fold_view(const Call& call) {
  const Known& source = known_input(call, 0);
  Machine machine({placeholder(source, call.machine.device)}, call.machine.device, 0);
  Node node = call.node;
  node.inputs = {0};
  for (std::size_t i = 1; i < call.size(); ++i) {
    node.inputs.push_back(static_cast<int>(i));
    machine.slots.push_back(call.machine.at(call.node.inputs[i]));
  }
  Outputs outputs = evaluate(Call(node, machine));
  for (Value& output : outputs) {
    if (!output.stored.is_alias_of(machine.slots[0].stored)) return {};
    if (!fits_host(source.dtype, output.shape())) return {};
    output = seen_through(source, output.stored);
  }
  return outputs;
}

/// The slices at these positions along an axis.
Known slices_at(const Known& source, std::int64_t axis, const Ints& positions) {
  const Shape shape(source.shape.begin(), source.shape.end());
  const std::int64_t inner = product(shape, axis + 1, shape.size()).hint();
  Known result{source.dtype, source.shape};
  result.shape[axis] = std::ssize(positions);
  for (std::int64_t outer = 0; outer < product(shape, 0, axis).hint(); ++outer) {
    for (const std::int64_t position : positions) {
      const auto first = source.numbers.begin() + (outer * source.shape[axis] + position) * inner;
      result.numbers.insert(result.numbers.end(), first, first + inner);
    }
  }
  return result;
}

Folded fold_gather(const Call& call) {
  const Known &source = known_input(call, 0), &indices = known_input(call, 1);
  const std::int64_t axis = call.axis(0, std::ssize(source.shape)), size = source.shape[axis];
  Ints positions = call.ints(1);
  for (std::int64_t& position : positions) {
    if (position < -size || position >= size) refuse("index {} is not among {}", position, size);
    if (position < 0) position += size;
  }
  Known result = slices_at(source, axis, positions);
  result.shape.insert(result.shape.erase(result.shape.begin() + axis), indices.shape.begin(),
                      indices.shape.end());
  if (!fits_host(result.dtype, {result.shape.begin(), result.shape.end()})) return {};
  return Outputs{std::move(result)};
}

Folded fold_slice(const Call& call) {
  Known result = known_input(call, 0);
  for (const auto& [axis, start, count, step] : stretches_of(call, call.value(0).shape())) {
    if (start.is_symbolic() || count.is_symbolic()) return {};
    Ints positions;
    for (std::int64_t i = 0; i < count.hint(); ++i) positions.push_back(start.hint() + i * step);
    result = slices_at(result, axis, positions);
  }
  return Outputs{std::move(result)};
}

Folded fold_concat(const Call& call) {
  Known result{known_input(call, 0).dtype, known_input(call, 0).shape};
  const std::int64_t axis = wrap_axis(call.integer("axis"), std::ssize(result.shape));
  const std::int64_t rows = product(call.value(0).shape(), 0, axis).hint();
  result.shape[axis] = 0;
  for (std::size_t i = 0; i < call.size(); ++i) {
    const Known& part = known_input(call, i);
    if (part.dtype != result.dtype || part.shape.size() != result.shape.size()) return {};
    Ints expected = result.shape;
    expected[axis] = part.shape[axis];
    if (part.shape != expected) return {};
    result.shape[axis] += part.shape[axis];
  }
  if (!fits_host(result.dtype, {result.shape.begin(), result.shape.end()})) return {};
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < call.size(); ++i) {
      const Numbers& part = known_input(call, i).numbers;
      const std::int64_t length = std::ssize(part) / rows;
      result.numbers.insert(result.numbers.end(), part.begin() + row * length,
                            part.begin() + (row + 1) * length);
    }
  }
  return Outputs{std::move(result)};
}

std::optional<Scalar> of_integers(std::string_view type, const SymInt& a, const SymInt& b,
                                  bool is_fmod) {
  if (type == "Div" || type == "Mod") {
    if (b <= 0 || (a < 0 && (type == "Div" || is_fmod))) return {};
    return type == "Div" ? a / b : a % b;
  }
  if (type == "Abs") return a < 0 ? -a : a;
  if (type == "Not") return a == 0;
  if (type == "And") return a != 0 && b != 0;
  if (type == "Or") return a != 0 || b != 0;
  if (type == "Xor") return a != b;
  return {};
}

std::optional<Scalar> of_reals(std::string_view type, double a, double b) {
  if (type == "Div") return a / b;
  if (type == "Abs") return std::abs(a);
  if (type == "Floor") return std::floor(a);
  if (type == "Ceil") return std::ceil(a);
  if (type == "Sqrt") return std::sqrt(a);
  if (type == "Reciprocal") return 1 / a;
  return {};
}

template <typename T>
std::optional<Scalar> of_either(std::string_view type, const T& a, const T& b) {
  if (type == "Add") return a + b;
  if (type == "Sub") return a - b;
  if (type == "Mul") return a * b;
  if (type == "Neg") return -a;
  if (type == "Min") return std::min(a, b);
  if (type == "Max") return std::max(a, b);
  if (type == "Equal") return a == b;
  if (type == "Less") return a < b;
  if (type == "LessOrEqual") return a <= b;
  if (type == "Greater") return a > b;
  if (type == "GreaterOrEqual") return a >= b;
  return {};
}

std::optional<Scalar> element_of(const Call& call, const Scalar& a, const Scalar& b) {
  const std::string_view type = call.node.type;
  if (a.type() == kFloat64) {
    const auto x = a.to<double>(), y = b.to<double>();
    if (std::isnan(x) || std::isnan(y)) return {};
    const std::optional<Scalar> result = of_either(type, x, y);
    return result ? result : of_reals(type, x, y);
  }
  try {
    const std::optional<Scalar> result = of_either(type, a.integer(), b.integer());
    return result ? result : of_integers(type, a.integer(), b.integer(), call.flag("fmod"));
  } catch (const Error&) {
    return {};  // It overflows, which a kernel does by wrapping.
  }
}

Folded fold_elementwise(const Call& call) {
  const std::string& type = call.node.type;
  const Device device = call.machine.device;
  const bool selects = type == "Where";
  const bool is_unary = type == "Neg" || type == "Abs" || type == "Not" || type == "Floor" ||
                        type == "Ceil" || type == "Sqrt" || type == "Reciprocal";
  if (call.has("broadcast") || call.size() != (selects ? 3U : is_unary ? 1U : 2U)) return {};
  const DType dtype = known_input(call, call.size() - 1).dtype;
  if (known_input(call, selects ? 1 : 0).dtype != dtype || !held_as(0, dtype)) return {};
  Tensor whole = zeros({}, device);
  for (std::size_t i = 0; i < call.size(); ++i)
    whole = whole + placeholder(known_input(call, i), device);
  if (!fits_host(dtype, whole.sym_sizes())) return {};
  std::vector<Numbers> operands;
  for (std::size_t i = 0; i < call.size(); ++i) {
    const Known& known = known_input(call, i);
    operands.push_back(seen_through(known, placeholder(known, device).expand_as(whole)).numbers);
  }
  Numbers numbers;
  for (std::size_t i = 0; i < operands[0].size(); ++i) {
    const std::optional<Scalar> number = selects
                                             ? operands[operands[0][i].to<bool>() ? 1 : 2][i]
                                             : element_of(call, operands[0][i], operands.back()[i]);
    if (!number) return {};
    numbers.push_back(*number);
  }
  const bool compares = type == "Equal" || type.starts_with("Less") || type.starts_with("Greater");
  return result_of(compares ? kBool : dtype, whole.sizes(), numbers);
}

Folded fold_cast(const Call& call) {
  const Known& source = known_input(call, 0);
  const DType dtype =
      call.node.type == "Cast" ? dtype_numbered(call.integer("to")) : call.value(1).dtype();
  if (source.dtype == kUInt64) return {};
  return result_of(dtype, source.shape, source.numbers);
}

Folded fold_reduction(const Call& call) {
  const Known& source = known_input(call, 0);
  if (source.dtype != kInt64 || source.shape.size() != 1 || source.numbers.empty()) return {};
  if (call.axes(1, 1).value_or(Ints()).empty() && call.flag("noop_with_empty_axes")) return {};
  const std::string type = call.node.type.substr(std::string_view("Reduce").size());
  const std::string step = type == "Prod" ? "Mul" : type == "Sum" ? "Add" : type;
  Scalar total = source.numbers[0];
  try {
    for (const Scalar& number : std::span(source.numbers).subspan(1)) {
      total = *of_either(step, total.integer(), number.integer());
    }
  } catch (const Error&) {
    return {};
  }
  return result_of(kInt64, Ints(call.flag("keepdims", true) ? 1 : 0, 1), {total});
}

}  // namespace

std::optional<Outputs> fold_on_host(const Call& call) {
  // Never destroyed, so that a model runs in the destructor of a global.
  static const auto& rules = *new auto([] {
    std::unordered_map<std::string_view, Folded (*)(const Call&)> all{{"Cast", fold_cast},
                                                                      {"CastLike", fold_cast},
                                                                      {"Concat", fold_concat},
                                                                      {"Gather", fold_gather},
                                                                      {"Slice", fold_slice}};
    for (const char* type :
         {"Expand", "Flatten", "Reshape", "Split", "Squeeze", "Transpose", "Unsqueeze"}) {
      all[type] = fold_view;
    }
    for (const char* type : {"Abs",        "Add",         "And",
                             "Ceil",       "Div",         "Equal",
                             "Floor",      "Greater",     "GreaterOrEqual",
                             "Less",       "LessOrEqual", "Max",
                             "Min",        "Mod",         "Mul",
                             "Neg",        "Not",         "Or",
                             "Reciprocal", "Sqrt",        "Sub",
                             "Where",      "Xor"}) {
      all[type] = fold_elementwise;
    }
    for (const char* type : {"ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"}) {
      all[type] = fold_reduction;
    }
    return all;
  }());
  const auto rule = rules.find(call.node.type);
  if (rule == rules.end()) return {};
  // Only the dtype of CastLike's second input matters.
  const std::size_t needed = call.node.type == "CastLike" ? 1 : call.size();
  for (std::size_t i = 0; i < needed; ++i) {
    if (call.has(i) && !call.value(i).known) return {};
  }
  return rule->second(call);
}

}  // namespace tg::onnx

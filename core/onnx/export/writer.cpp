#include "export/writer.hpp"

#include <algorithm>
#include <functional>

#include "errors.hpp"
#include "tg/creation.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

std::string as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

bool is_same_shape(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, &SymInt::is_same);
}

std::string Writer::fresh_name(const std::string& stem) {
  for (;;) {
    std::string name = fmt::format("{}_{}", stem, names_++);
    if (!reserved_.contains(name)) return name;
  }
}

void Writer::add_output(const Term& value, const std::string& name) {
  steps_.push_back({"Identity", {value.name}, name});
  outputs_.push_back({name, value.dtype, value.shape});
}

Term Writer::node(const std::string& type, const std::vector<Term>& inputs, DType dtype,
                  Shape shape, Settings settings) {
  Step& step = steps_.emplace_back(Step{type, {}, fresh_name(type), std::move(settings)});
  for (const Term& input : inputs) step.inputs.push_back(input.name);
  return {step.output, dtype, std::move(shape)};
}

Term Writer::apply(const std::string& type, const std::vector<Term>& operands, Settings settings) {
  Shape shape;
  for (const Term& operand : operands) {
    while (shape.size() < operand.shape.size()) shape.insert(shape.begin(), 1);
    auto size = shape.end() - std::ssize(operand.shape);
    for (const SymInt& own : operand.shape) {
      if (size->is_same(1)) *size = own;
      ++size;
    }
  }
  const bool compares = type == "Equal" || type.starts_with("Less");
  return node(type, operands, compares ? kBool : operands.back().dtype, shape, std::move(settings));
}

Term Writer::initializer(DType dtype, const Shape& shape, std::string bytes) {
  constexpr std::size_t most_shared = 64;
  const auto add = [&](const char* stem) {
    return initializers_
        .emplace_back(Initializer{{fresh_name(stem), dtype, shape}, std::move(bytes)})
        .term;
  };
  if (bytes.size() > most_shared) return add("weight");
  const std::string key =
      fmt::format("{} {};", to_string(dtype), listed(shape, std::mem_fn(&SymInt::str))) + bytes;
  if (!small_.contains(key)) small_.emplace(key, add("constant"));
  return small_.at(key);
}

Term Writer::data(const Tensor& tensor) {
  if (std::ranges::any_of(tensor.sym_sizes(), &SymInt::is_symbolic)) {
    refuse("a captured tensor has a symbolic size; pass it as an input");
  }
  return initializer(tensor.dtype(), tensor.sym_sizes(), as_text(tensor.to_bytes()));
}

Term Writer::number(const Scalar& value, DType dtype) {
  if (value.integer().is_symbolic())
    return cast(reshape(symbolic_size(value.integer()), {}), dtype);
  if (is_floating_point(dtype)) return data(tensor(value.to<double>(), dtype));
  const auto bits = value.to<std::int64_t>();
  return initializer(dtype, {},
                     as_text(std::as_bytes(std::span(&bits, 1)).first(element_size(dtype))));
}

Term Writer::sizes(const Shape& values) {
  if (std::ranges::any_of(values, &SymInt::is_symbolic)) {
    if (values.size() == 1) return symbolic_size(values[0]);
    std::vector<Term> parts;
    for (const SymInt& value : values) parts.push_back(sizes({value}));
    return node("Concat", parts, kInt64, {std::ssize(values)}, {{"axis", 0}});
  }
  Ints numbers;
  for (const SymInt& value : values) numbers.push_back(value.hint());
  return initializer(kInt64, {std::ssize(values)}, as_text(std::as_bytes(std::span(numbers))));
}

Term Writer::symbolic_size(const SymInt& size) {
  for (const auto& [known, term] : symbols_) {
    if (known.is_same(size)) return term;
  }
  const auto remember = [&](const Term& term) { return symbols_.emplace_back(size, term).second; };
  for (const Term& input : inputs_) {
    for (std::int64_t dim = 0; dim < std::ssize(input.shape); ++dim) {
      if (!input.shape[dim].is_same(size)) continue;
      return remember(node("Shape", {input}, kInt64, {1}, {{"start", dim}, {"end", dim + 1}}));
    }
  }
  const auto [op, left, right] = tracing::operation_of(size);
  if (op == 0) refuse("the symbol '{}' is not the size of any input", size.str());
  const Term a = sizes({left}), b = sizes({right});
  if (op != '/') return remember(apply(op == '+' ? "Add" : op == '*' ? "Mul" : "Mod", {a, b}));
  // ONNX's Div rounds towards zero.
  return remember(apply("Div", {left.min() >= 0 ? a : apply("Sub", {a, apply("Mod", {a, b})}), b}));
}

Term Writer::range(const SymInt& size, DType dtype) {
  return node("Range", {number(0, dtype), number(size, dtype), number(1, dtype)}, dtype, {size});
}

Term Writer::cast(const Term& x, DType dtype) {
  return x.dtype == dtype ? x : node("Cast", {x}, dtype, x.shape, {{"to", number_of(dtype)}});
}

Term Writer::reshape(const Term& x, const Shape& shape) {
  if (is_same_shape(x.shape, shape)) return x;
  if (const auto origin = origins_.find(x.name); origin != origins_.end()) {
    return reshape(origin->second, shape);
  }
  Term result = node("Reshape", {x, sizes(shape)}, x.dtype, shape, {{"allowzero", 1}});
  origins_.emplace(result.name, x);
  return result;
}

Term Writer::expand(const Term& x, const Shape& shape) {
  return is_same_shape(x.shape, shape) ? x : node("Expand", {x, sizes(shape)}, x.dtype, shape);
}

Term Writer::slice(const Term& x, std::size_t dim, const SymInt& start, const SymInt& count,
                   std::int64_t step) {
  if (step == 1 && start.is_same(0) && count.is_same(x.shape[dim])) return x;
  Shape shape = x.shape;
  shape[dim] = count;
  // Going down, the end may lie before the first element, which only a negative index can say.
  const SymInt last = start + (count - 1) * step,
               end = step > 0 ? last + 1 : last - 1 - x.shape[dim];
  return node(
      "Slice",
      {x, sizes({start}), sizes({end}), sizes({static_cast<std::int64_t>(dim)}), sizes({step})},
      x.dtype, shape);
}

}  // namespace tg::onnx

// Operators that make tensors from attributes, sizes or random numbers.

#include <algorithm>

#include "ops/operator.hpp"
#include "tg/random.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

template <typename T>
Known known_list(DType dtype, const std::vector<T>& numbers) {
  return {dtype, {std::ssize(numbers)}, {numbers.begin(), numbers.end()}};
}

Outputs constant_rule(const Call& c) {
  if (c.has("value_int")) return {Known{kInt64, {}, {c.integer("value_int")}}};
  if (c.has("value_float")) return {Known{kFloat32, {}, {c.real("value_float")}}};
  if (c.has("value_ints")) return {known_list(kInt64, c.integers("value_ints"))};
  if (c.has("value_floats")) {
    return {known_list(kFloat32, c.get<std::vector<double>>("value_floats"))};
  }
  return {c.get<Value>(c.has("sparse_value") ? "sparse_value" : "value")};
}

Outputs constant_of_shape(const Call& c) {
  const auto filler = c.get<Value>("value", Value(Known{kFloat32, {}, {0.0}}));
  if (!filler.known || filler.known->numbers.size() != 1) refuse("its value must be one number");
  const Scalar& number = filler.known->numbers[0];
  const Shape shape = c.sizes(0);
  const Tensor filled = full(shape, number, c.options(filler.dtype()));
  if (!fits_host(filled.dtype(), shape)) return {filled};
  return {Known{filled.dtype(), filled.sizes(), std::vector(filled.numel(), number)}};
}

Outputs shape_rule(const Call& c) {
  const Shape shape = c.value(0).shape();
  const std::int64_t rank = std::ssize(shape);
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = bound(c.integer("start", 0));
  const std::int64_t end = std::max(start, bound(c.integer("end", rank)));
  return {known_list(kInt64, Shape(shape.begin() + start, shape.begin() + end))};
}

Outputs size_rule(const Call& c) {
  const Shape shape = c.value(0).shape();
  return {Known{kInt64, {}, {product(shape, 0, shape.size())}}};
}

Outputs range_rule(const Call& c) {
  const TensorOptions options = c.options(c.value(0).dtype());
  const Scalar start = c.number(0), limit = c.number(1), step = c.number(2);
  if (is_floating_point(options.dtype())) {
    const bool is_empty = (limit.to<double>() - start.to<double>()) * step.to<double>() < 0;
    return {arange(start, is_empty ? start : limit, step, options)};
  }
  const SymInt &first = start.integer(), &last = limit.integer();
  const bool is_empty = step.integer() > 0 ? last < first : first < last;
  const Tensor range = arange(start, is_empty ? start : limit, step, options);
  if (!fits_host(range.dtype(), range.sym_sizes())) return {range};
  Shape numbers;
  for (std::int64_t i = 0; i < range.numel(); ++i) numbers.push_back(first + step.integer() * i);
  return {known_list(range.dtype(), numbers)};
}

DType dtype_or(const Call& c, DType fallback) {
  return dtype_numbered(c.integer("dtype", number_of(fallback)));
}

Tensor eye_like(const Call& c) {
  const Tensor x = c.with_rank(0, 2, 2);
  const auto positions = [&](int dim) { return arange(x.sym_size(dim), c.options(kInt64)); };
  return (positions(1) - positions(0).unsqueeze(1) == c.integer("k", 0)).to(dtype_or(c, x.dtype()));
}

Tensor one_hot_rule(const Call& c) {
  const Tensor given = c[0].to(kInt64), values = c.with_rank(2, 1, 1);
  const Tensor classes = arange(c.number(1), c.options(kInt64));
  const std::int64_t rank = given.dim() + 1, axis = c.axis(-1, rank);
  const Tensor indices = where(given < 0, given + classes.sym_numel(), given);
  return where(indices.unsqueeze(axis) == along(classes, axis, rank), values[1], values[0]);
}

Tensor random_rule(const Call& c) {
  const bool is_like = c.node.type.ends_with("Like");
  const Shape shape = is_like ? c.value(0).shape() : SymIntArrayRef(c.integers("shape")).vec();
  const TensorOptions options = c.options(dtype_or(c, is_like ? c.value(0).dtype() : kFloat32));
  if (c.node.type.starts_with("RandomNormal")) {
    return randn(shape, options) * c.real("scale", 1) + c.real("mean", 0);
  }
  return rand(shape, options) * (c.real("high", 1) - c.real("low", 0)) + c.real("low", 0);
}

Tensor multinomial_rule(const Call& c) {
  const Tensor chances = c.with_rank(0, 2, 2).softmax(1);
  return chances.multinomial(c.positive("sample_size", 1), true).to(dtype_or(c, kInt32));
}

Outputs dropout_rule(const Call& c) {
  const Tensor x = c[0];
  const bool is_training = c.has(2) && c.number(2).to<bool>();
  const double ratio = is_training && c.has(1) ? c.number(1).to<double>() : 0.5;
  if (!is_training || ratio == 0) return {x, ones_like(x, c.node.opset < 10 ? x.dtype() : kBool)};
  const Tensor is_kept = rand_like(x, kFloat32) >= ratio;
  return {where(is_kept, x / (1 - ratio), 0), is_kept};
}

}  // namespace

Operators creation_operators() {
  return {
      {"Constant", constant_rule},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"OneHot", one_hot_rule},
      {"Range", range_rule},
      {"Shape", shape_rule},
      {"Size", size_rule},
      {"Bernoulli", [](const Call& c) { return c[0].bernoulli().to(dtype_or(c, c[0].dtype())); },
       never_folded},
      {"Dropout", dropout_rule, never_folded},
      {"Multinomial", multinomial_rule, never_folded},
      {"RandomNormal", random_rule, never_folded},
      {"RandomNormalLike", random_rule, never_folded},
      {"RandomUniform", random_rule, never_folded},
      {"RandomUniformLike", random_rule, never_folded},
  };
}

}  // namespace tg::onnx

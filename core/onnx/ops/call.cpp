#include "ops/call.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tg/ops.hpp"

namespace tg::onnx {

std::int64_t wrap_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) refuse("there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints axes_from(std::int64_t first, std::int64_t rank) {
  Ints axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

SymInt product(const Shape& shape, std::size_t first, std::size_t last) {
  SymInt count = 1;
  for (std::size_t dim = first; dim < last; ++dim) count = count * shape[dim];
  return count;
}

Tensor pad_from(const Tensor& x, std::int64_t first, const Ints& before, const Ints& after,
                const Scalar& value) {
  Ints pairs(2 * (x.dim() - first));
  for (std::size_t i = 0; i < before.size(); ++i) {
    pairs.at(pairs.size() - 2 - 2 * i) = before[i];
    pairs.at(pairs.size() - 1 - 2 * i) = after[i];
  }
  return pairs == Ints(pairs.size()) ? x : constant_pad_nd(x, pairs, value);
}

Tensor along(const Tensor& vector, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape[wrap_axis(axis, rank)] = vector.sym_numel();
  return vector.reshape(shape);
}

Tensor widened(const Tensor& x) { return x.dtype() >= kFloat32 ? x : x.to(kFloat32); }

Scalar lowest_of(DType dtype) {
  if (is_floating_point(dtype)) return -HUGE_VAL;
  return is_signed_integer(dtype) ? Scalar(-highest_of(dtype).integer() - 1) : Scalar(0);
}

Scalar highest_of(DType dtype) {
  if (is_floating_point(dtype)) return HUGE_VAL;
  if (dtype == kBool) return true;
  if (dtype == kUInt64) return UINT64_MAX;
  const std::int64_t bits = 8 * std::min<std::int64_t>(element_size(dtype), 8);
  return static_cast<std::int64_t>(UINT64_MAX >> (64 - bits + (is_signed_integer(dtype) ? 1 : 0)));
}

bool Call::has(std::size_t input) const {
  return input < size() && node.inputs[input] != no_slot &&
         machine.slots[node.inputs[input]].defined();
}

bool Call::wants(std::size_t output) const {
  return output < node.outputs.size() && node.outputs[output] != no_slot;
}

const Value& Call::value(std::size_t input) const {
  if (!has(input)) refuse("it lacks input {}", input);
  return machine.slots[node.inputs[input]];
}

Tensor Call::with_rank(std::size_t input, std::int64_t least, std::int64_t most) const {
  Tensor x = (*this)[input];
  if (x.dim() < least || x.dim() > most) {
    refuse("input {} has too {} dimensions: {}", input, x.dim() < least ? "few" : "many",
           shape_text(x.sizes()));
  }
  return x;
}

std::vector<Tensor> Call::all() const {
  std::vector<Tensor> tensors{(*this)[0]};
  for (std::size_t input = 1; input < size(); ++input) tensors.push_back((*this)[input]);
  return tensors;
}

std::vector<Scalar> Call::numbers(std::size_t input) const {
  const Value& given = value(input);
  return given.known ? given.known->numbers : read_known((*this)[input]).numbers;
}

Scalar Call::number(std::size_t input) const {
  const std::vector<Scalar> all = numbers(input);
  if (all.size() != 1) refuse("input {} must be one number, but has {}", input, all.size());
  return all[0];
}

std::int64_t Call::whole_number(std::size_t input) const {
  const Scalar given = number(input);
  if (is_floating_point(value(input).dtype())) refuse("input {} must be an integer", input);
  return given.to<std::int64_t>();
}

Shape Call::sizes(std::size_t input) const {
  if (is_floating_point(value(input).dtype())) refuse("input {} must hold integers", input);
  Shape sizes;
  for (const Scalar& number : numbers(input)) sizes.push_back(number.integer());
  return sizes;
}

Ints Call::ints(std::size_t input) const {
  Ints ints;
  for (const SymInt& size : sizes(input)) ints.push_back(size.value());
  return ints;
}

std::vector<double> Call::reals(std::size_t input) const {
  std::vector<double> reals;
  for (const Scalar& number : numbers(input)) reals.push_back(number.to<double>());
  return reals;
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  return get(name, fallback);
}

std::int64_t Call::positive(std::string_view name, std::optional<std::int64_t> fallback) const {
  const std::int64_t number = integer(name, fallback);
  if (number < 1 || number > INT32_MAX)
    refuse("its '{}' is {}, which is out of range", name, number);
  return number;
}

bool Call::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback ? 1 : 0) != 0;
}

double Call::real(std::string_view name, std::optional<double> fallback) const {
  return get(name, fallback);
}

std::string Call::choice(std::string_view name,
                         std::initializer_list<std::string_view> choices) const {
  auto chosen = get<std::string>(name, std::string(*choices.begin()));
  if (std::ranges::count(choices, chosen) == 0) {
    refuse("its '{}' is '{}', but must be one of {}", name, chosen,
           listed(choices, [](std::string_view choice) { return std::string(choice); }));
  }
  return chosen;
}

Ints Call::integers(std::string_view name, const std::optional<Ints>& fallback) const {
  return get(name, fallback);
}

const Graph& Call::graph(std::string_view name) const { return *get<std::shared_ptr<Graph>>(name); }

std::int64_t Call::axis(std::int64_t fallback, std::int64_t rank) const {
  return wrap_axis(integer("axis", fallback), rank);
}

std::optional<Ints> Call::list(std::string_view name, std::size_t input) const {
  if (has(name)) return integers(name);
  return has(input) ? std::optional(ints(input)) : std::nullopt;
}

std::optional<Ints> Call::axes(std::size_t input, std::int64_t rank) const {
  std::optional<Ints> axes = list("axes", input);
  if (!axes) return axes;
  std::vector<bool> is_taken(rank);
  for (std::int64_t& axis : *axes) {
    axis = wrap_axis(axis, rank);
    if (is_taken[axis]) refuse("it names the axis {} twice", axis);
    is_taken[axis] = true;
  }
  return axes;
}

}  // namespace tg::onnx

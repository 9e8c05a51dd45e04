#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "errors.hpp"
#include "machine.hpp"

namespace tg::onnx {

/// An axis that may count from the end, as one that counts from the start.
std::int64_t wrap_axis(std::int64_t axis, std::int64_t rank);
/// The axes from `first` to the last one.
Ints axes_from(std::int64_t first, std::int64_t rank);
/// The product of the sizes from `first` up to `last`.
SymInt product(const Shape& shape, std::size_t first, std::size_t last);
/// Pads each dimension from `first` on, or crops it where the amount is negative.
Tensor pad_from(const Tensor& x, std::int64_t first, const Ints& before, const Ints& after,
                const Scalar& value = 0);
/// A vector as a tensor of `rank` dimensions that varies along `axis`.
Tensor along(const Tensor& vector, std::int64_t axis, std::int64_t rank);
/// As float32 if it is a half type or no float at all.
Tensor widened(const Tensor& x);
/// What a maximum starts from, and a minimum.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// A node with its inputs, as an operator's rule sees it. Whatever is missing or of the wrong kind
/// is an Error.
class Call {
 public:
  Call(const Node& node, Machine& machine) : node(node), machine(machine) {}

  std::size_t size() const { return node.inputs.size(); }
  bool has(std::size_t input) const;
  bool wants(std::size_t output) const;
  const Value& value(std::size_t input) const;
  Tensor operator[](std::size_t input) const { return value(input).tensor(machine.device); }
  /// Refuses a tensor of fewer dimensions.
  Tensor with_rank(std::size_t input, std::int64_t least, std::int64_t most = 64) const;
  /// Undefined if it is left out.
  Tensor optional(std::size_t input) const { return has(input) ? (*this)[input] : Tensor(); }
  std::vector<Tensor> all() const;
  TensorOptions options(DType dtype) const { return TensorOptions(machine.device).dtype(dtype); }

  // An input's elements on the host. Unless they are known, that is a host read.
  std::vector<Scalar> numbers(std::size_t input) const;
  Scalar number(std::size_t input) const;
  std::int64_t whole_number(std::size_t input) const;
  Shape sizes(std::size_t input) const;
  Ints ints(std::size_t input) const;
  std::vector<double> reals(std::size_t input) const;

  // Attributes
  bool has(std::string_view name) const { return node.attributes.contains(name); }
  template <typename T>
  T get(std::string_view name, const std::optional<T>& fallback = {}) const {
    const auto found = node.attributes.find(name);
    if (found == node.attributes.end()) {
      if (!fallback) refuse("it lacks the attribute '{}'", name);
      return *fallback;
    }
    if (!std::holds_alternative<T>(found->second)) refuse("its '{}' has the wrong type", name);
    return std::get<T>(found->second);
  }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  std::int64_t positive(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  /// One of `choices`, of which the first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  Ints integers(std::string_view name, const std::optional<Ints>& fallback = {}) const;
  const Graph& graph(std::string_view name) const;
  std::int64_t axis(std::int64_t fallback, std::int64_t rank) const;

  /// A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Ints> list(std::string_view name, std::size_t input) const;
  /// The same for "axes", each counted from the start. None repeats.
  std::optional<Ints> axes(std::size_t input, std::int64_t rank) const;

  const Node& node;
  Machine& machine;
};

}  // namespace tg::onnx

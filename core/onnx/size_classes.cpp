// Both copies go by way of the host, since a kernel to make one would be compiled for each size.

#include "size_classes.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "errors.hpp"
#include "tg/creation.hpp"
#include "value.hpp"

namespace tg::onnx {
namespace {

bool has_symbols(const Shape& shape) { return std::ranges::any_of(shape, &SymInt::is_symbolic); }

Tensor with_symbolic_sizes(const Tensor& tensor, const Shape& shape) {
  // The elements lie as the bounds say, in runs that end at the last symbolic dimension.
  std::size_t inner = shape.size() - 1;
  std::int64_t run = tensor.element_size();
  while (!shape[inner].is_symbolic()) run *= shape[inner--].hint();
  run *= shape[inner].hint();
  Ints bounds;
  std::int64_t room = tensor.element_size();
  for (const SymInt& size : shape) room *= bounds.emplace_back(size.max());

  const std::vector<std::byte> dense = tensor.to_bytes();
  std::vector<std::byte> spread(room);
  for (std::int64_t row = 0; row * run < std::ssize(dense); ++row) {
    std::int64_t offset = 0, stride = run / shape[inner].hint() * bounds[inner];
    for (std::int64_t dim = static_cast<std::int64_t>(inner) - 1, rest = row; dim >= 0; --dim) {
      offset += rest % shape[dim].hint() * stride;
      rest /= shape[dim].hint();
      stride *= bounds[dim];
    }
    std::memcpy(&spread[offset], &dense[row * run], run);
  }
  Tensor result = from_bytes(spread, bounds, tensor.options());
  for (std::int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (shape[dim].is_symbolic()) result = result.narrow(dim, 0, shape[dim]);
  }
  return result;
}

}  // namespace

std::int64_t SizeClasses::first_value(const std::string& dimension, std::int64_t value) {
  const std::scoped_lock lock(mutex_);
  return first_values_.try_emplace(dimension, value).first->second;
}

bool SizeClasses::generalize(const std::vector<ValueInfo>& declared, std::vector<Tensor>& inputs) {
  const auto is_symbolic = [](const Tensor& input) { return has_symbols(input.sym_sizes()); };
  if (std::ranges::any_of(inputs, is_symbolic)) return false;
  std::map<std::pair<std::string, std::int64_t>, SymInt> symbols;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Shape shape = inputs[i].sym_sizes();
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      const Dimension dimension = declared[i].shape ? (*declared[i].shape)[dim] : Dimension();
      if (dimension.size) continue;
      const std::string name =
          dimension.name.empty() ? fmt::format("{}:{}", declared[i].name, dim) : dimension.name;
      const std::int64_t value = shape[dim].hint();
      // The classes of 0, 1 and 2 have no other member.
      if (value == first_value(name, value) || value <= 2) continue;
      const auto bound = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(value));
      const SymInt fresh = SymInt::variable(name, value, bound / 2 + 1, bound);
      shape[dim] = symbols.try_emplace({name, value}, fresh).first->second;
    }
    if (has_symbols(shape)) inputs[i] = with_symbolic_sizes(inputs[i], shape);
  }
  return !symbols.empty();
}

Tensor with_fixed_sizes(const Tensor& tensor) {
  if (!has_symbols(tensor.sym_sizes()) && tensor.is_contiguous()) return tensor;
  return from_bytes(tensor.to_bytes(), tensor.sizes(), tensor.options());
}

}  // namespace tg::onnx

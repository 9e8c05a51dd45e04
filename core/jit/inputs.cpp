#include "jit/inputs.hpp"

#include <algorithm>
#include <bit>

#include "graph/symbol.hpp"
#include "runtime/realize.hpp"
#include "tensor/pending.hpp"

namespace tg::replay {
namespace {

bool has_symbols(const graph::Shape& shape) {
  return std::ranges::any_of(shape, &SymInt::is_symbolic);
}

/// The highest offset at which a view of fixed sizes fits its storage; 0 for any other view.
std::int64_t max_offset(const graph::Layout& layout, const graph::Shape& storage) {
  if (has_symbols(layout.sizes) || has_symbols(storage)) return 0;
  std::int64_t elements = 1;
  for (const SymInt& size : storage) elements *= size.max();
  std::int64_t last = 0;
  for (std::size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    if (layout.sizes[dim].max() == 0) return 0;
    last += (layout.sizes[dim].max() - 1) * layout.strides[dim];
  }
  return elements / (layout.has_pairs ? 2 : 1) - 1 - last;
}

}  // namespace

graph::Shape substitute(const graph::Shape& shape, const Substitution& variable) {
  graph::Shape result = shape;
  for (SymInt& size : result) {
    if (size.is_symbolic()) size = graph::substitute(size, variable);
  }
  return result;
}

LayoutRef substitute(const LayoutRef& layout, const Substitution& variable) {
  if (!has_symbols(layout->sizes) && !layout->offset.is_symbolic()) return layout;
  return std::make_shared<const graph::Layout>(
      graph::Layout{substitute(layout->sizes, variable), layout->strides,
                    graph::substitute(layout->offset, variable), layout->has_pairs});
}

void store_all(const std::vector<graph::NodeRef>& nodes) {
  pending::submit(nodes);
  runtime::realize(nodes);
}

int Numbering::number(const void* object) {
  const int searched = std::min(count_, static_cast<int>(first_.size()));
  for (int i = 0; i < searched; ++i) {
    if (first_[i] == object) return i;
  }
  if (count_ < std::ssize(first_)) {
    first_[count_] = object;
  } else if (const auto [entry, is_new] = rest_.try_emplace(object, count_); !is_new) {
    return entry->second;
  }
  return count_++;
}

int Inputs::add(const Tensor& tensor) {
  const int position = tensor.defined() ? tensor_numbers_.number(tensor.impl().get()) : -1;
  key.push_back(position);
  if (position < std::ssize(tensors)) return position;

  const TensorImpl& impl = *tensor.impl();
  const int cell = cell_numbers_.number(impl.cell.get());
  if (cell == std::ssize(cells)) cells.push_back(impl.cell);
  key.insert(key.end(), {static_cast<std::uint64_t>(cell), static_cast<std::uint64_t>(impl.dtype),
                         std::bit_cast<std::uintptr_t>(impl.device), std::uint64_t{impl.whole},
                         std::uint64_t{tensor.requires_grad()}});
  add(impl.layout->sizes);
  key.insert(key.end(), impl.layout->strides.begin(), impl.layout->strides.end());
  Given& given = tensors.emplace_back(Given{tensor, cell, -1, 0});
  if (impl.whole) return position;

  const graph::NodeRef storage = impl.cell->load();
  add(storage->shape);
  given.max_offset = max_offset(*impl.layout, storage->shape);
  if (given.max_offset > 0) {
    given.offset = variable_numbers_.number(&impl);
    variables.push_back(impl.layout->offset);
  } else {
    add(impl.layout->offset);
  }
  return position;
}

void Inputs::add(const SymInt& integer) {
  const graph::Symbol* symbol = integer.symbol();
  key.push_back(symbol == nullptr ? 0 : 1 + static_cast<int>(symbol->kind));
  key.push_back(integer.max());
  if (symbol == nullptr) return;
  if (symbol->kind == graph::Symbol::Kind::Variable) {
    const int number = variable_numbers_.number(symbol);
    if (number == std::ssize(variables)) variables.push_back(integer);
    key.push_back(number);
    key.push_back(symbol->min);
    return;
  }
  key.push_back(symbol->constant);
  key.push_back(symbol->terms.size());
  for (const graph::Symbol::Term& term : symbol->terms) {
    key.push_back(term.factor);
    add(term.operand);
  }
}

void Inputs::add(const graph::Shape& shape) {
  key.push_back(shape.size());
  for (const SymInt& size : shape) add(size);
}

}  // namespace tg::replay

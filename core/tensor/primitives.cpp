// The functions of value.hpp that each make one node.

#include <algorithm>
#include <utility>

#include "autograd/rules.hpp"
#include "graph/check.hpp"
#include "graph/symbol.hpp"
#include "tensor/bits.hpp"
#include "tensor/pairs.hpp"
#include "tensor/pending.hpp"
#include "tensor/value.hpp"

namespace tg::build {
namespace {

namespace op = graph::op;
using autograd::Sources;
using graph::is_empty;
using graph::is_same;
using graph::Node;

std::shared_ptr<Node> make_node(graph::Op op, DType dtype, Shape shape, Device device,
                                Sources sources = {}) {
  std::vector<graph::NodeRef> nodes;
  nodes.reserve(sources.size());
  bool is_fleeting = false;
  for (const Value* source : sources) {
    nodes.push_back(source->node);
    is_fleeting = is_fleeting || (source->node->is_fleeting && !source->node->published);
  }
  pending::note_work();
  auto node =
      std::make_shared<Node>(std::move(op), dtype, std::move(shape), device, std::move(nodes));
  node->is_fleeting = is_fleeting;
  return node;
}

/// What a node is when it, or one of its sources, has no elements. The compiler never sees those.
graph::NodeRef without_elements(const Node& node) {
  std::uint64_t bits = 0;
  if (const auto* view = std::get_if<op::View>(&node.op)) bits = view->fill;
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
    if (reduce->fold == Fold::Prod) bits = to_bits(1, node.dtype);
    if (reduce->fold == Fold::Max) bits = lowest_bits(node.dtype);
    if (reduce->fold == Fold::Min) bits = highest_bits(node.dtype);
  }
  const bool writes =
      std::holds_alternative<op::Update>(node.op) || std::holds_alternative<op::Scatter>(node.op);
  return writes ? node.sources[0] : constant_bits(bits, node.dtype, node.shape, node.device).node;
}

Value finish(std::shared_ptr<Node> node, Sources sources) {
  const bool is_trivial =
      is_empty(node->shape) ||
      std::ranges::any_of(sources, [](const Value* source) { return is_empty(source->shape()); });
  if (is_floating_point(node->dtype) && autograd::is_recorded(sources)) {
    autograd::Step step = autograd::step_of(*node, sources);
    return autograd::record(is_trivial ? without_elements(*node) : node, sources, std::move(step));
  }
  return {is_trivial ? without_elements(*node) : std::move(node), nullptr};
}

Value apply(graph::Op op, DType dtype, Shape shape, Sources sources,
            std::vector<SymInt> parameters = {}) {
  auto node =
      make_node(std::move(op), dtype, std::move(shape), (*sources.begin())->device(), sources);
  node->parameters = std::move(parameters);
  return finish(std::move(node), sources);
}

bool is_identity(const AffineMap& map, const Shape& shape, const Shape& source) {
  if (!is_same(shape, source)) return false;
  for (std::size_t dim = 0; dim < map.size(); ++dim) {
    if (map[dim].offset != 0 || map[dim].shifted) return false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].max() > 1 && map[dim].steps[axis] != (axis == dim ? 1 : 0)) return false;
    }
  }
  return true;
}

bool stays_within(const graph::AffineRow& row, const Shape& axes, const SymInt& size) {
  SymInt first = row.offset;
  SymInt last = row.offset;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    SymInt& end = row.steps[axis] < 0 ? first : last;
    end = end + row.steps[axis] * (axes[axis] - 1);
  }
  return first.min() >= 0 && graph::is_surely_at_most(last + 1, size);
}

}  // namespace

Value constant_bits(std::uint64_t bits, DType dtype, Shape shape, Device device) {
  if (is_complex(dtype)) {
    const Value re = constant_bits(bits, part_dtype(dtype), std::move(shape), device);
    return complex(re, constant_like(re, 0));
  }
  return {make_node(op::Const{bits}, dtype, std::move(shape), device), nullptr};
}

Value parameter(const Scalar& number, DType dtype, Shape shape, Device device) {
  if (is_complex(dtype)) {
    const Value re = parameter(number, part_dtype(dtype), std::move(shape), device);
    return complex(re, parameter_like(re, number.imaginary_part()));
  }
  const bool is_symbolic = number.integer().is_symbolic();
  auto node = make_node(op::Scalar{}, is_symbolic ? kInt64 : dtype, std::move(shape), device);
  node->parameters = {is_symbolic ? number.integer()
                                  : SymInt(static_cast<std::int64_t>(to_bits(number, dtype)))};
  return cast(finish(std::move(node), {}), dtype);
}

Value iota(const SymInt& size, DType dtype, Device device) {
  const DType counter = dtype == kInt64 || size.max() > INT32_MAX ? kInt64 : kInt32;
  return cast(finish(make_node(op::Iota{}, counter, {size}, device), {}), dtype);
}

Value unary(Alu alu, const Value& x) {
  if (is_complex(x)) return pairs::unary(alu, x);
  return apply(op::Elementwise{alu}, x.dtype(), x.shape(), {&x});
}

Value binary(Alu alu, const Value& a, const Value& b) {
  ensure(a.dtype() == b.dtype() && is_same(a.shape(), b.shape()), "operands are alike");
  if (is_complex(a)) return pairs::binary(alu, a, b);
  const bool compares = alu == Alu::Eq || alu == Alu::Ne || alu == Alu::Lt || alu == Alu::Le;
  return apply(op::Elementwise{alu}, compares ? kBool : a.dtype(), a.shape(), {&a, &b});
}

Value select(const Value& condition, const Value& a, const Value& b) {
  ensure(a.dtype() == b.dtype() && is_same(a.shape(), b.shape()) &&
             is_same(a.shape(), condition.shape()),
         "operands are alike");
  if (is_complex(a)) return pairs::select(condition, a, b);
  return apply(op::Elementwise{Alu::Select}, a.dtype(), a.shape(), {&condition, &a, &b});
}

Value cast(const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(x) || is_complex(dtype)) return pairs::cast(x, dtype);
  return apply(op::Elementwise{Alu::Cast}, dtype, x.shape(), {&x});
}

Value bitcast(const Value& x, DType dtype) {
  const Value bits = x.detached();
  return apply(op::Elementwise{Alu::Bitcast}, dtype, x.shape(), {&bits});
}

Value regroup(const Value& x, const Shape& shape) {
  if (is_same(x.shape(), shape)) return x;
  return is_complex(x) ? pairs::regroup(x, shape) : apply(op::Reshape{}, x.dtype(), shape, {&x});
}

Value view(const Value& x, Shape shape, AffineMap map, std::vector<SymInt> shifts) {
  if (is_identity(map, shape, x.shape())) return x;
  if (is_complex(x)) return pairs::view(x, shape, map, std::move(shifts));
  return apply(op::View{std::move(map)}, x.dtype(), std::move(shape), {&x}, std::move(shifts));
}

Value padded_view(const Value& x, Shape shape, AffineMap map, std::uint64_t fill) {
  if (is_complex(x)) {
    return complex(padded_view(real(x), shape, map, fill), padded_view(imag(x), shape, map));
  }
  for (std::size_t dim = 0; dim < map.size(); ++dim) {
    if (!stays_within(map[dim], shape, x.shape()[dim])) {
      return apply(op::View{std::move(map), true, fill}, x.dtype(), std::move(shape), {&x});
    }
  }
  return view(x, std::move(shape), std::move(map));
}

Value update(const Value& base, const Value& part, AffineMap map, std::vector<SymInt> shifts) {
  if (is_complex(base)) return pairs::update(base, part, map, std::move(shifts));
  return apply(op::Update{std::move(map)}, base.dtype(), base.shape(), {&base, &part},
               std::move(shifts));
}

Value reduce(Fold fold, const Value& x, const Dims& dims) {
  const bool locates = fold == Fold::ArgMax || fold == Fold::ArgMin;
  if (is_complex(x)) return pairs::reduce(fold, x, dims);
  if (dims.empty()) return locates ? constant_bits(0, kInt64, x.shape(), x.device()) : x;
  if (x.dtype() == kBool)
    return cast(reduce(fold, cast(x, kUInt8), dims), locates ? kInt64 : kBool);
  return apply(op::Reduce{fold, dims}, locates ? kInt64 : x.dtype(),
               sizes_at(x.shape(), other_dims(x.rank(), dims)), {&x});
}

Value contract(const Value& a, AffineMap a_map, const Value& b, AffineMap b_map, Shape shape,
               Shape reduced) {
  if (is_complex(a)) return pairs::contract(a, a_map, b, b_map, shape, reduced);
  const DType dtype = widened(a.dtype());
  auto node = make_node(op::Contract{{std::move(a_map), std::move(b_map)}, dtype}, dtype,
                        std::move(shape), a.device(), {&a, &b});
  node->reduced = std::move(reduced);
  return finish(std::move(node), {&a, &b});
}

Value gather(const Value& x, int dim, const Value& index) {
  if (is_complex(x)) return pairs::gather(x, dim, index);
  Shape reached = index.shape();
  reached[dim] = x.shape()[dim];
  const Value source = view(x, reached, graph::identity_map(reached.size()));
  return apply(op::Gather{dim}, x.dtype(), index.shape(), {&source, &index});
}

Value scatter(const Value& base, int dim, const Value& index, const Value& part, bool add) {
  if (is_complex(base)) return pairs::scatter(base, dim, index, part, add);
  return apply(op::Scatter{dim, add}, base.dtype(), base.shape(), {&base, &index, &part});
}

Value copy_to(const Value& x, Device device) {
  if (x.device() == device) return x;
  if (is_complex(x)) return as_complex(copy_to(as_real(x), device));
  return finish(make_node(op::Copy{}, x.dtype(), x.shape(), device, {&x}), {&x});
}

}  // namespace tg::build

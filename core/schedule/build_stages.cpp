// Turns each stored node into a stage, with the nodes that are not stored written out inside it.
#include <algorithm>
#include <numeric>

#include "graph/check.hpp"
#include "schedule/opcodes.hpp"
#include "schedule/schedule.hpp"
#include "schedule/simplify.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::schedule {
namespace {

using graph::Alu;
using graph::Extent;
using graph::FlatGraph;
using graph::FlatNode;
using graph::Fold;
using graph::numel;
namespace op = graph::op;
using Coordinates = std::vector<Index>;

Index size_of(const Extent& extent) {
  // A bound of 0 or 1 would make the variable a constant.
  return extent.is_symbolic()
             ? Index::parameter(extent.parameter, 0, std::max<std::int64_t>(extent.max, 1))
             : extent.max;
}

Index row_major_position(const Coordinates& coordinates, const std::vector<Extent>& shape) {
  Index sum;
  for (std::size_t dim = 0; dim < shape.size(); ++dim)
    sum = sum * shape[dim].max + coordinates[dim];
  return sum.recombined();
}

Coordinates reshaped(const Coordinates& coordinates, const std::vector<Extent>& from,
                     const std::vector<Extent>& to) {
  const Index flat = row_major_position(coordinates, from);
  Coordinates result(to.size());
  std::int64_t stride = 1;
  for (std::size_t dim = to.size(); dim-- > 0;) {
    result[dim] = flat / stride % to[dim].max;
    stride *= to[dim].max;
  }
  return result;
}

/// A shift keeps the row inside `size`, which bounds it.
Index shift_of(int parameter, const graph::AffineRow& row, const std::vector<Extent>& domain,
               std::int64_t size) {
  std::int64_t low = row.offset;
  std::int64_t high = row.offset;
  for (std::size_t dim = 0; dim < domain.size(); ++dim) {
    if (!domain[dim].is_symbolic())
      (row.steps[dim] < 0 ? low : high) += row.steps[dim] * (domain[dim].max - 1);
  }
  return Index::parameter(parameter, -low, size - 1 - high);
}

Coordinates mapped(const graph::AffineMap& map, const Coordinates& point,
                   const std::vector<int>& shifts, const std::vector<Extent>& domain,
                   const std::vector<Extent>& range) {
  Coordinates result;
  auto shift = shifts.begin();
  for (const graph::AffineRow& row : map) {
    Index sum = row.offset;
    for (std::size_t dim = 0; dim < point.size(); ++dim) sum = sum + point[dim] * row.steps[dim];
    if (row.shifted) sum = sum + shift_of(*shift++, row, domain, range[result.size()].max);
    result.push_back(sum.recombined());
  }
  return result;
}

class StageBuilder {
 public:
  StageBuilder(const FlatGraph& graph, const Storage& storage, bool fuse_multiply_add,
               Program& program)
      : graph_(graph),
        storage_(storage),
        fuse_multiply_add_(fuse_multiply_add),
        program_(program) {}

  void add(int node, std::vector<Stage>& stages) {
    known_.clear();
    const FlatNode& flat = graph_[node];
    Stage stage;
    const Coordinates point = add_axes(flat.shape, stage.axes);
    ExprRef stored;
    if (flat.is<op::Reduce>()) {
      stored = reduce(flat, point, stage);
    } else if (flat.is<op::Contract>()) {
      stored = contract(flat, point, stage);
    } else if (flat.is<op::Gather>()) {
      stored = gather(flat, point, stage);
    } else if (flat.is<op::Update, op::Scatter>()) {
      stored = value(flat.sources[0], point);
      stage.sealed = true;
    } else {
      stored = compute(flat, point);
    }
    stage.stores.push_back({node, point, cast(stored, flat.dtype)});
    stages.push_back(std::move(stage));
    if (flat.is<op::Update, op::Scatter>() && numel(graph_[flat.sources[1]].shape) > 0) {
      stages.push_back(overwrite(node));
    }
  }

 private:
  Coordinates add_axes(const std::vector<Extent>& shape, Axes& axes) {
    Coordinates point;
    for (const Extent& extent : shape) {
      Axis axis = program_.new_axis(extent.max);
      point.push_back(axis.index());
      if (extent.is_symbolic()) axis.limits.push_back(size_of(extent));
      if (extent != Extent{}) axes.push_back(std::move(axis));
    }
    return point;
  }

  ExprRef value(int node, const Coordinates& point) {
    const FlatNode& flat = graph_[node];
    // Only padding or a failed lookup reads an empty tensor.
    if (numel(flat.shape) == 0) return constant(flat.dtype, 0);
    for (const auto& [where, expr] : known_[node]) {
      if (where == point) return expr;
    }
    ExprRef expr = storage_.stored[node] ? load(flat.dtype, node, point) : compute(flat, point);
    known_[node].emplace_back(point, expr);
    return expr;
  }

  ExprRef compute(const FlatNode& node, const Coordinates& point) {
    if (const auto* fixed = node.as<op::Const>()) return constant(node.dtype, fixed->bits);
    if (node.is<op::Scalar>()) return make({Expr::Kind::Parameter, node.dtype, node.parameters[0]});
    if (node.is<op::Iota>()) return position(node.dtype, point[0]);
    if (node.is<op::Elementwise>()) return pointwise(node, point);
    const int source = node.sources[0];
    const std::vector<Extent>& shape = graph_[source].shape;
    if (node.is<op::Copy>()) return value(source, point);
    if (node.is<op::Reshape>()) return value(source, reshaped(point, node.shape, shape));

    const auto& view = std::get<op::View>(node.op);
    const Coordinates inner = mapped(view.map, point, node.parameters, node.shape, shape);
    ExprRef inside;
    for (std::size_t dim = 0; view.padded && dim < shape.size(); ++dim) {
      inside = both(inside, within(inner[dim], size_of(shape[dim])));
    }
    return where(inside, value(source, inner), view.fill);
  }

  /// A product with another user stays rounded, so that x * s - max(x * s) is never above zero.
  bool is_private_product(int node) const {
    return fuse_multiply_add_ && graph_[node].applies(Alu::Mul) && !storage_.stored[node] &&
           storage_.uses[node] == 1 && graph_[node].dtype >= DType::Float32;
  }

  ExprRef pointwise(const FlatNode& node, const Coordinates& point) {
    for (int side = 0; node.applies(Alu::Add) && side < 2; ++side) {
      if (!is_private_product(node.sources[side])) continue;
      const std::vector<int>& factors = graph_[node.sources[side]].sources;
      return apply(TG_OP_MULADD, node.dtype,
                   {value(factors[0], point), value(factors[1], point),
                    value(node.sources[1 - side], point)});
    }
    std::vector<ExprRef> args;
    args.reserve(node.sources.size());
    for (const int source : node.sources) args.push_back(value(source, point));
    return simplified(
        apply(opcode_of(node.as<op::Elementwise>()->alu), node.dtype, std::move(args)));
  }

  ExprRef reduce(const FlatNode& node, const Coordinates& point, Stage& stage) {
    const auto& [fold, dims] = std::get<op::Reduce>(node.op);
    const FlatNode& source = graph_[node.sources[0]];
    std::vector<Extent> folded;
    folded.reserve(dims.size());
    for (const int dim : dims) folded.push_back(source.shape[dim]);
    // The front end refuses the other folds of nothing.
    if (numel(folded) == 0) return constant(DType::Int64, fold == Fold::Prod ? 1 : 0);

    const Coordinates inner = add_axes(folded, stage.reduce_axes);
    Coordinates whole = point;
    for (std::size_t i = 0; i < dims.size(); ++i) whole.insert(whole.begin() + dims[i], inner[i]);
    const DType accumulator =
        sdk::is_half(static_cast<int>(source.dtype)) ? DType::Float32 : source.dtype;
    Reduction reduction{fold, cast(value(node.sources[0], whole), accumulator)};
    if (fold == Fold::ArgMax || fold == Fold::ArgMin) {
      reduction.position = position_among(inner, folded);
    }
    stage.reductions.push_back(reduction);
    return result(reduction.dtype(), 0);
  }

  /// The row-major position at the sizes' present values.
  static ExprRef position_among(const Coordinates& point, const std::vector<Extent>& shape) {
    const DType dtype = numel(shape) <= INT32_MAX ? DType::Int32 : DType::Int64;
    if (shape.empty() ||
        std::none_of(shape.begin() + 1, shape.end(), std::mem_fn(&Extent::is_symbolic))) {
      return position(dtype, row_major_position(point, shape));
    }
    ExprRef sum = position(dtype, point[0]);
    for (std::size_t dim = 1; dim < shape.size(); ++dim) {
      sum = apply(TG_OP_MUL, dtype, {sum, position(dtype, size_of(shape[dim]))});
      sum = apply(TG_OP_ADD, dtype, {sum, position(dtype, point[dim])});
    }
    return sum;
  }

  ExprRef contract(const FlatNode& node, Coordinates point, Stage& stage) {
    const auto& [maps, accumulator] = std::get<op::Contract>(node.op);
    const auto is_empty = [&](int source) { return numel(graph_[source].shape) == 0; };
    if (numel(node.reduced) == 0 || std::ranges::any_of(node.sources, is_empty)) {
      return constant(node.dtype, 0);
    }
    for (Index& inner : add_axes(node.reduced, stage.reduce_axes))
      point.push_back(std::move(inner));
    const Axes axes = stage.all_axes();
    for (int side = 0; side < 2; ++side) {
      const std::vector<Extent>& shape = graph_[node.sources[side]].shape;
      Factor& factor = stage.factors.emplace_back();
      Coordinates own;
      for (const Index& coordinate : mapped(maps[side], point, {}, {}, shape)) {
        const Axis dim = program_.new_axis(shape[own.size()].max);
        const Index size = size_of(shape[own.size()]);
        const bool same_size = std::ranges::any_of(axes, [&](const Axis& axis) {
          return axis.index() == coordinate && axis.limits == std::vector{size};
        });
        factor.dims.push_back({dim.variable, dim.extent, coordinate});
        if (!same_size && within(coordinate, size)) factor.dims.back().bound = size;
        own.push_back(dim.index());
      }
      factor.value = cast(value(node.sources[side], own), accumulator);
    }
    return result(accumulator, 0);
  }

  /// The point with its coordinate `dim` taken from the node `index`.
  Coordinates look_up(int index, Coordinates point, int dim, const Extent& size, Stage& stage) {
    const Axis data = program_.new_axis(std::max<std::int64_t>(size.max, 1));
    stage.lookups.push_back({data.variable, value(index, point), size_of(size)});
    point[dim] = data.index();
    return point;
  }

  ExprRef gather(const FlatNode& node, const Coordinates& point, Stage& stage) {
    const int dim = node.as<op::Gather>()->dim;
    const int source = node.sources[0];
    return value(source, look_up(node.sources[1], point, dim, graph_[source].shape[dim], stage));
  }

  /// The second stage of an Update or a Scatter.
  Stage overwrite(int node) {
    const FlatNode& flat = graph_[node];
    const std::vector<Extent>& shape = graph_[flat.sources.back()].shape;
    Stage stage{.sealed = true};
    const Coordinates point = add_axes(shape, stage.axes);
    Store store{.array = node, .value = value(flat.sources.back(), point)};
    if (const auto* scatter = flat.as<op::Scatter>()) {
      const int dim = scatter->dim;
      store.coordinates = look_up(flat.sources[1], point, dim, flat.shape[dim], stage);
      for (Axis& axis : stage.axes) axis.ordered = point[dim].uses(axis.variable);
      if (scatter->add) {
        store.value = apply(flat.dtype == DType::Bool ? TG_OP_OR : TG_OP_ADD, flat.dtype,
                            {load(flat.dtype, node, store.coordinates), store.value});
      }
    } else {
      store.coordinates =
          mapped(flat.as<op::Update>()->map, point, flat.parameters, shape, flat.shape);
    }
    stage.stores.push_back(std::move(store));
    return stage;
  }

  const FlatGraph& graph_;
  const Storage& storage_;
  bool fuse_multiply_add_;
  Program& program_;
  /// The stage's expressions so far, by node.
  std::unordered_map<int, std::vector<std::pair<Coordinates, ExprRef>>> known_;
};

Array array_of(const FlatNode& node) {
  Array array{.dtype = node.dtype,
              .strides = node.strides,
              .root = node.root,
              .keeps_packed = node.keeps_packed};
  for (const Extent& extent : node.shape) array.shape.push_back(extent.max);
  if (!node.is<op::Input>()) {
    std::vector<int> order(node.shape.size());
    std::iota(order.begin(), order.end(), 0);
    array.lay_out(order);
  }
  return array;
}

}  // namespace

std::vector<Stage> build_stages(const FlatGraph& graph, const Storage& storage,
                                bool fuse_multiply_add, Program& program) {
  program.arrays.resize(graph.size());
  StageBuilder builder(graph, storage, fuse_multiply_add, program);
  std::vector<Stage> stages;
  for (int node = 0; node < std::ssize(graph); ++node) {
    if (!storage.stored[node]) continue;
    program.arrays[node] = array_of(graph[node]);
    if (!graph[node].is<op::Input>() && numel(graph[node].shape) > 0) builder.add(node, stages);
  }
  return stages;
}

}  // namespace tg::schedule

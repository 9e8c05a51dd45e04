#include "tg/tracing.hpp"

#include <array>
#include <unordered_map>

#include "graph/check.hpp"
#include "jit/pure_call.hpp"
#include "runtime/realize.hpp"
#include "tensor/bits.hpp"
#include "tensor/capture.hpp"
#include "tensor/impl.hpp"

namespace tg::tracing {
namespace {

namespace op = graph::op;
using graph::NodeRef;
using graph::Shape;

constexpr std::array alu_names{
    "neg", "abs", "not",  "sqrt", "floor", "ceil", "trunc", "rint", "cast", "bitcast", "exp", "log",
    "sin", "cos", "tanh", "erf",  "add",   "sub",  "mul",   "div",  "rem",  "max",     "min", "and",
    "or",  "xor", "shl",  "shr",  "pow",   "eq",   "ne",    "lt",   "le",   "select"};
static_assert(alu_names.size() == static_cast<std::size_t>(graph::Alu::Select) + 1);

Map public_map(const graph::AffineMap& map, const std::vector<SymInt>& shifts = {}) {
  Map coordinates;
  auto shift = shifts.begin();
  for (const graph::AffineRow& row : map) {
    coordinates.push_back({row.steps, row.shifted ? *shift++ + row.offset : row.offset});
  }
  return coordinates;
}

Shape bounds_of(Shape shape) {
  for (SymInt& size : shape) size = size.max();
  return shape;
}

/// Copies the lazy graph's nodes into a Graph.
class Transcript {
 public:
  void add_input(const NodeRef& node) {
    positions_[node.get()] = append({Kind::Input, node->dtype, node->shape});
  }

  void add_output(const NodeRef& root) {
    for (std::vector<NodeRef> stack{root}; !stack.empty();) {
      const NodeRef node = stack.back();
      const std::size_t height = stack.size();
      if (!positions_.contains(node.get())) {
        if (!runtime::is_stored(*node)) {
          for (const NodeRef& source : node->sources) {
            if (!positions_.contains(source.get())) stack.push_back(source);
          }
        }
        if (stack.size() > height) continue;
        const int position = transcribe(node);
        positions_[node.get()] = position;
      }
      stack.pop_back();
    }
    graph.outputs.push_back(positions_.at(root.get()));
  }

  Graph graph;

 private:
  int append(Node node) {
    graph.nodes.push_back(std::move(node));
    return static_cast<int>(graph.nodes.size()) - 1;
  }

  int transcribe(const NodeRef& from) {
    Node node{Kind::Data, from->dtype, from->shape};
    if (runtime::is_stored(*from)) {
      node.data = wrap(from);
      return append(std::move(node));
    }
    for (const NodeRef& source : from->sources) node.sources.push_back(positions_.at(source.get()));
    if (std::holds_alternative<op::Copy>(from->op)) return node.sources[0];
    if (std::holds_alternative<op::Reshape>(from->op)) return regroup(node.sources[0], node.shape);
    std::visit([&](const auto& op) { describe(op, *from, node); }, from->op);
    return append(std::move(node));
  }

  /// The graph's own Reshape takes symbolic sizes at their bounds.
  int regroup(int source, const Shape& to) {
    const Shape from = graph.nodes[source].shape;
    const DType dtype = graph.nodes[source].dtype;
    const CaptureScope unobserved(nullptr);
    if (graph::element_count(from).is_same(graph::element_count(to))) {
      const auto layout = graph::reshaped(graph::row_major(from), to);
      if (layout && graph::is_row_major(*layout))
        return append({Kind::Reshape, dtype, to, {source}});
    }
    const auto resize = [&](int position, const Shape& shape, bool padded) {
      return append({.kind = Kind::View,
                     .dtype = dtype,
                     .shape = shape,
                     .sources = {position},
                     .padded = padded,
                     .maps = {public_map(graph::identity_map(shape.size()))}});
    };
    const int padded = resize(source, bounds_of(from), true);
    return resize(append({Kind::Reshape, dtype, bounds_of(to), {padded}}), to, false);
  }

  static void describe(const op::Const& op, const graph::Node& /*from*/, Node& node) {
    node.kind = Kind::Fill;
    node.number = from_bits(op.bits, node.dtype);
  }
  static void describe(const op::Scalar& /*op*/, const graph::Node& from, Node& node) {
    const SymInt& bits = from.parameters[0];
    node.kind = Kind::Fill;
    node.number = bits.is_symbolic() ? Scalar(bits) : from_bits(bits.hint(), node.dtype);
  }
  static void describe(const op::Iota& /*op*/, const graph::Node& /*from*/, Node& node) {
    node.kind = Kind::Iota;
  }
  static void describe(const op::Elementwise& op, const graph::Node& /*from*/, Node& node) {
    node.kind = Kind::Elementwise;
    node.op = alu_names[static_cast<std::size_t>(op.alu)];
  }
  static void describe(const op::View& op, const graph::Node& from, Node& node) {
    node.kind = Kind::View;
    node.maps = {public_map(op.map, from.parameters)};
    node.padded = op.padded;
    node.number = from_bits(op.fill, node.dtype);
  }
  static void describe(const op::Update& op, const graph::Node& from, Node& node) {
    node.kind = Kind::Update;
    node.maps = {public_map(op.map, from.parameters)};
  }
  static void describe(const op::Reduce& op, const graph::Node& /*from*/, Node& node) {
    node.kind = Kind::Reduce;
    node.op = name_of(op.fold);
    node.dims = op.dims;
  }
  static void describe(const op::Contract& op, const graph::Node& from, Node& node) {
    node.kind = Kind::Contract;
    node.maps = {public_map(op.maps[0]), public_map(op.maps[1])};
    node.reduced = from.reduced;
  }
  static void describe(const op::Gather& op, const graph::Node& /*from*/, Node& node) {
    node.kind = Kind::Gather;
    node.dims = {op.dim};
  }
  static void describe(const op::Scatter& op, const graph::Node& /*from*/, Node& node) {
    node.kind = Kind::Scatter;
    node.op = op.add ? "add" : "set";
    node.dims = {op.dim};
  }
  template <typename Other>
  static void describe(const Other& /*op*/, const graph::Node& /*from*/, Node& /*node*/) {
    fail("graph_of: the function uses an operation that a graph cannot hold");
  }

  std::unordered_map<const graph::Node*, int> positions_;
};

}  // namespace

Graph graph_of(const Function& function, const std::vector<Tensor>& inputs) {
  // The transcript knows nodes by address, so all of them stay alive.
  const auto [arguments, results] = replay::call_purely(function, inputs);
  Transcript transcript;
  for (const NodeRef& argument : arguments) transcript.add_input(argument);
  for (const NodeRef& result : results) transcript.add_output(result);
  return std::move(transcript.graph);
}

bool is_tracing() { return capture_observer != nullptr; }

SizeOperation operation_of(const SymInt& size) {
  using SymbolKind = graph::Symbol::Kind;
  const graph::Symbol* symbol = size.symbol();
  if (symbol == nullptr || symbol->kind == SymbolKind::Variable) return {};
  const auto& [factor, first] = symbol->terms[0];
  if (symbol->kind == SymbolKind::Sum) {
    if (symbol->terms.size() == 1 && symbol->constant == 0) return {'*', first, factor};
    return {'+', first * factor, size - first * factor};
  }
  if (symbol->kind == SymbolKind::Product) return {'*', first, symbol->terms[1].operand};
  return {symbol->kind == SymbolKind::Quotient ? '/' : '%', first, symbol->terms[1].operand};
}

}  // namespace tg::tracing

#include "tg/tracing.hpp"

#include <array>
#include <unordered_map>

#include "graph/check.hpp"
#include "runtime/realize.hpp"
#include "tensor/bits.hpp"
#include "tensor/capture.hpp"
#include "tensor/impl.hpp"
#include "tg/autograd.hpp"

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
constexpr std::array fold_names{"sum", "prod", "max", "min", "argmax", "argmin"};
static_assert(fold_names.size() == static_cast<std::size_t>(graph::Fold::ArgMin) + 1);

/// Lets through only what a graph can say, and stores what the function captures, so that a walk
/// ends there.
class PurityWatch final : public CaptureObserver {
 public:
  void on_create(const CellRef& cell) override { made_[cell.get()] = cell; }
  void on_read(const CellRef& cell) override {
    if (is_made(cell)) return;
    const NodeRef node = cell->load();
    runtime::realize({&node, 1});
  }
  void on_write(const CellRef& cell) override {
    if (!is_made(cell)) on_unrepeatable("a write to a captured tensor; is a module in training?");
  }
  void on_grad_read(const Tensor& /*owner*/) override {}
  void on_grad_write(const Tensor& owner) override { on_write(owner.impl()->cell); }
  void on_host_read(const char* what) override {
    fail("graph_of: {} is a host read, which a graph cannot hold", what);
  }
  void on_unrepeatable(const char* what) override {
    fail("graph_of: a graph cannot hold {}", what);
  }
  void on_realize(std::span<const NodeRef> /*roots*/) override {}
  SymInt on_draw(const Generator& /*generator*/, std::int64_t key) override {
    on_unrepeatable("a random draw; is a module in training?");
    return key;
  }
  void on_flag(const std::shared_ptr<const std::atomic<bool>>& /*flag*/) override {}
  void on_guard(const graph::Guard& guard) override {
    fail("graph_of: the function depends on whether {} {} {}; give that size bounds that settle it",
         guard.left.str(), guard.relation == graph::Guard::Relation::Equal ? "==" : "<",
         guard.right.str());
  }

 private:
  bool is_made(const CellRef& cell) const {
    const auto made = made_.find(cell.get());
    return made != made_.end() && !made->second.expired();
  }

  std::unordered_map<const Cell*, std::weak_ptr<Cell>> made_;
};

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
    node.op = fold_names[static_cast<std::size_t>(op.fold)];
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

void check_traceable(const Tensor& tensor, const char* role) {
  if (!tensor.defined()) fail("graph_of: {} is an undefined tensor", role);
  if (tensor.is_complex()) fail("graph_of: {} is complex; use view_as_real", role);
}

}  // namespace

Graph graph_of(const Function& function, const std::vector<Tensor>& inputs) {
  const NoGradGuard no_grad;
  Transcript transcript;
  // The transcript knows nodes by address, so all of them stay alive.
  std::vector<NodeRef> arguments, results;
  {
    PurityWatch watch;
    const CaptureScope observed(&watch);
    std::vector<Tensor> stand_ins;
    for (const Tensor& input : inputs) {
      check_traceable(input, "an argument");
      arguments.push_back(std::make_shared<const graph::Node>(
          op::Input{}, input.dtype(), input.sym_sizes(), input.device(), std::vector<NodeRef>()));
      transcript.add_input(arguments.back());
      stand_ins.push_back(wrap(arguments.back()));
    }
    for (const Tensor& result : function(stand_ins)) {
      check_traceable(result, "a result");
      results.push_back(value_of(result));
    }
  }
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

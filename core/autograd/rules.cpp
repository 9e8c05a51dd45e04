#include "autograd/rules.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>

#include "autograd/adjoint.hpp"
#include "graph/check.hpp"

namespace tg::autograd {
namespace {

using namespace build;
namespace op = graph::op;

/// The gradient g of y = f(a, b). In a selection, a is the condition.
struct Terms {
  const Value &g, &a, &b, &y;
};

/// Which of the terms must be saved.
enum Reads : std::uint8_t { Nothing = 0, A = 1, B = 2, Y = 4 };

struct Partial {
  int reads = Nothing;
  Value (*gradient)(Terms) = nullptr;
};

struct Derivative {
  Alu alu;
  std::array<Partial, 3> by_source;
};

/// Equal operands share the gradient.
Value unless_beaten(const Value& g, const Value& beaten, const Value& tied) {
  return select(beaten, 0, select(tied, g * 0.5, g));
}

constexpr Partial unchanged{Nothing, [](Terms t) { return t.g; }};
constexpr Partial negated{Nothing, [](Terms t) { return -t.g; }};
constexpr Partial flat{Nothing, [](Terms t) { return constant_like(t.g, 0); }};
constexpr Partial unless_a_less{A | B,
                                [](Terms t) { return unless_beaten(t.g, t.a < t.b, t.a == t.b); }};
constexpr Partial unless_b_less{A | B,
                                [](Terms t) { return unless_beaten(t.g, t.b < t.a, t.a == t.b); }};

// clang-format off
constexpr auto derivatives = std::to_array<Derivative>({
    {Alu::Cast,   {unchanged}},
    {Alu::Neg,    {negated}},
    {Alu::Floor,  {flat}},
    {Alu::Ceil,   {flat}},
    {Alu::Trunc,  {flat}},
    {Alu::Rint,   {flat}},
    {Alu::Add,    {unchanged, unchanged}},
    {Alu::Sub,    {unchanged, negated}},
    {Alu::Max,    {unless_a_less, unless_b_less}},
    {Alu::Min,    {unless_b_less, unless_a_less}},
    {Alu::Abs,    {{{A, [](Terms t) { return t.g * sign(t.a); }}}}},
    {Alu::Sqrt,   {{{Y, [](Terms t) { return t.g / (2 * t.y); }}}}},
    {Alu::Exp,    {{{Y, [](Terms t) { return t.g * t.y; }}}}},
    {Alu::Log,    {{{A, [](Terms t) { return t.g / t.a; }}}}},
    {Alu::Sin,    {{{A, [](Terms t) { return t.g * unary(Alu::Cos, t.a); }}}}},
    {Alu::Cos,    {{{A, [](Terms t) { return t.g * -unary(Alu::Sin, t.a); }}}}},
    {Alu::Tanh,   {{{Y, [](Terms t) { return t.g * (1 - t.y * t.y); }}}}},
    {Alu::Erf,    {{{A, [](Terms t) {
                       return t.g * (2 * std::numbers::inv_sqrtpi * exp(-(t.a * t.a))); }}}}},
    {Alu::Mul,    {{{B, [](Terms t) { return t.g * t.b; }},
                    {A, [](Terms t) { return t.g * t.a; }}}}},
    {Alu::Div,    {{{B, [](Terms t) { return t.g / t.b; }},
                    {B | Y, [](Terms t) { return -t.g * (t.y / t.b); }}}}},
    {Alu::Pow,    {{{A | B, [](Terms t) {
                       return select(t.b == 0, 0, t.g * (t.b * binary(Alu::Pow, t.a, t.b - 1))); }},
                    {A | B | Y, [](Terms t) {
                       return t.g * select((t.a == 0) & (0 <= t.b), 0, t.y * log(t.a)); }}}}},
    {Alu::Select, {{{},
                    {A, [](Terms t) { return select(t.a, t.g, 0); }},
                    {A, [](Terms t) { return select(t.a, 0, t.g); }}}}},
});
// clang-format on

/// Whether each element has the coordinate along `dim` that `index`, of size 1 there, names.
Value is_picked(const Value& index, const Shape& shape, int dim) {
  // Gathering from 0, 1, 2, ... keeps the check of the index even if the output is never needed.
  Shape source = index.shape();
  source[dim] = shape[dim];
  const Value positions = coordinate(source, dim, index.dtype(), index.device());
  return expand(gather(positions, dim, index), shape) == expand(positions, shape);
}

/// For each element, the product of the others along `dims`. Zeros are set aside and not divided
/// by; the sum of one or two of them stands for their factor, which keeps its own gradient right.
Value product_of_others(const Value& x, const Dims& dims) {
  const auto overall = [&](Fold fold, const Value& terms) {
    return spread(reduce(fold, terms, dims), x.shape(), dims);
  };
  const Value is_zero = x == 0;
  const Value factor = select(is_zero, 1, x), zero = select(is_zero, x, 0);
  const Value other_zeros = overall(Fold::Sum, cast(is_zero, kInt32)) - cast(is_zero, kInt32);
  const Value lone_zero = select(other_zeros == 1, overall(Fold::Sum, zero) - zero, 0);
  return overall(Fold::Prod, factor) / factor * select(other_zeros == 0, 1, lone_zero);
}

/// The rule for each kind of node.
struct Rules {
  const graph::Node& node;
  Sources sources;

  const Value& source(int i) const { return *sources.begin()[i]; }

  Step operator()(const op::Elementwise& op) const {
    const auto derivative = std::ranges::find(derivatives, op.alu, &Derivative::alu);
    ensure(derivative != derivatives.end(), "each function of floats has a derivative");
    int reads = Nothing;
    for (int i = 0; i < std::ssize(sources); ++i) {
      if (source(i).entry) reads |= derivative->by_source[i].reads;
    }
    const DType dtype = source(static_cast<int>(sources.size()) - 1).dtype();
    Step step{[derivative, dtype](Backward& b) {
      b.saved.resize(2);
      for (std::size_t i = 0; i < b.grads.size(); ++i) {
        if (!b.wants[i]) continue;
        const Terms terms{b.grad, b.saved[0], b.saved[1], b.output};
        b.grads[i] = cast(derivative->by_source[i].gradient(terms), dtype);
      }
    }};
    if (reads & (A | B))
      step.saved = {reads & A ? source(0) : Value(), reads & B ? source(1) : Value()};
    step.saves_output = (reads & Y) != 0;
    return step;
  }

  Step operator()(const op::Reshape&) const {
    return {[shape = source(0).shape()](Backward& b) { b.grads[0] = regroup(b.grad, shape); }};
  }

  Step operator()(const op::View& op) const {
    return {[shape = source(0).shape(), map = op.map, shifts = node.parameters](Backward& b) {
      b.grads[0] = view_adjoint(b.grad, shape, map, shifts, std::exchange(b.earlier, {}));
    }};
  }

  Step operator()(const op::Update& op) const {
    return {[shape = source(1).shape(), map = op.map, shifts = node.parameters](Backward& b) {
      const Value part = view(b.grad, shape, map, shifts);
      if (b.wants[0]) b.grads[0] = update(b.grad, constant_like(part, 0), map, shifts);
      b.grads[1] = part;
    }};
  }

  Step operator()(const op::Reduce& op) const {
    if (op.fold == Fold::Sum) {
      return {[shape = source(0).shape(), dims = op.dims](Backward& b) {
        b.grads[0] = spread(b.grad, shape, dims);
      }};
    }
    if (op.fold == Fold::Prod) {
      const auto rule = [dims = op.dims](Backward& b) {
        const Value others = product_of_others(widen(b.saved[0]), dims);
        b.grads[0] = spread(b.grad, others.shape(), dims) * cast(others, b.grad.dtype());
      };
      return {rule, {source(0)}};
    }
    const auto share_among_equals = [dims = op.dims](Backward& b) {
      const Value& x = b.saved[0];
      const Value is_best = (x == spread(b.output, x.shape(), dims)) | is_nan(x);
      const Value share = widen(b.grad) / sum(cast(is_best, widened(x.dtype())), dims);
      b.grads[0] = select(is_best, spread(cast(share, x.dtype()), x.shape(), dims), 0);
    };
    return {share_among_equals, {source(0)}, true};
  }

  Step operator()(const op::Contract& op) const {
    Shape axes = node.shape;
    axes.insert(axes.end(), node.reduced.begin(), node.reduced.end());
    const std::array shapes{source(0).shape(), source(1).shape()};
    const auto rule = [axes, shapes, maps = op.maps](Backward& b) {
      for (const int side : {0, 1}) {
        if (!b.wants[side]) continue;
        const Value& other = b.saved[side];
        const Value grad = contraction_adjoint(cast(b.grad, other.dtype()), axes, shapes[side],
                                               maps[side], other, maps[1 - side]);
        b.grads[side] = cast(grad, other.dtype());
      }
    };
    return {rule, {source(0).entry ? source(1) : Value(), source(1).entry ? source(0) : Value()}};
  }

  Step operator()(const op::Gather& op) const {
    const auto rule = [shape = source(0).shape(), dim = op.dim](Backward& b) {
      const Value& index = b.saved[0];
      const Value zeros = constant(0, b.grad.dtype(), shape, b.grad.device());
      // Several lookups in one table share one dense gradient.
      if (const Value earlier = std::exchange(b.earlier, {}); earlier.defined()) {
        b.grads[0] = scatter(earlier, dim, index, b.grad, true);
        return;
      }
      // With one pick from each row nothing adds up, and a selection fuses where a scatter cannot.
      b.grads[0] = graph::is_unit(index.shape()[dim])
                       ? select(is_picked(index, shape, dim), expand(b.grad, shape), zeros)
                       : scatter(zeros, dim, index, b.grad, true);
    };
    return {rule, {source(1)}};
  }

  Step operator()(const op::Scatter& op) const {
    const auto rule = [op](Backward& b) {
      const Value& index = b.saved[0];
      b.grads[2] = gather(b.grad, op.dim, index);
      b.grads[0] =
          op.add ? b.grad : scatter(b.grad, op.dim, index, constant_like(b.grads[2], 0), false);
    };
    return {rule, {source(1)}};
  }

  Step operator()(const op::Copy&) const {
    return {[device = source(0).device()](Backward& b) { b.grads[0] = copy_to(b.grad, device); }};
  }

  /// The rest have no sources, so they are never recorded.
  template <typename Op>
  Step operator()(const Op&) const {
    return {};
  }
};

}  // namespace

Step step_of(const graph::Node& node, Sources sources) {
  return std::visit(Rules{node, sources}, node.op);
}

}  // namespace tg::autograd

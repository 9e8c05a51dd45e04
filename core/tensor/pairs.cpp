#include "tensor/pairs.hpp"

#include <utility>

#include "autograd/tape.hpp"
#include "graph/check.hpp"
#include "tensor/real_functions.hpp"

namespace tg::build {
namespace {

using autograd::Backward;
using autograd::record;

Shape with_pair(Shape shape) {
  shape.emplace_back(2);
  return shape;
}

AffineMap with_pair(AffineMap map, std::size_t axes) {
  for (graph::AffineRow& row : map) row.steps.push_back(0);
  map.push_back(graph::axis_row(axes + 1, axes));
  return map;
}

/// x for both parts of each pair.
Value twice(const Value& x) { return spread(x, with_pair(x.shape()), {x.rank()}); }

Value part_of(const Value& z, int which) {
  AffineMap map = graph::identity_map(z.rank());
  map.push_back({graph::Strides(z.rank()), which});
  return view(as_real(z), z.shape(), std::move(map));
}

[[noreturn]] void refuse_order() {
  fail("this operation is not defined for complex numbers; use real(), imag() or abs()");
}

Value complex_product(const Value& a, const Value& b) {
  const Value p = real(a), q = imag(a), r = real(b), s = imag(b);
  return complex(p * r - q * s, p * s + q * r);
}

/// The divisor is scaled first, so that its square neither overflows nor vanishes.
Value complex_quotient(const Value& a, const Value& b) {
  const Value p = real(a), q = imag(a);
  const Value largest = binary(Alu::Max, abs(real(b)), abs(imag(b))).detached();
  const Value is_zero = largest == 0;
  const Value scale = select(is_zero, 1, largest);
  const Value r = real(b) / scale, s = imag(b) / scale;
  const Value norm = (r * r + s * s) * scale;
  const Value along = select(is_zero, 1, r);
  return complex((p * along + q * s) / norm, (q * along - p * s) / norm);
}

Value complex_root(const Value& z) {
  const Value a = real(z.detached()), b = imag(z.detached());
  const Value large = sqrt(0.5 * magnitude(z.detached()) + 0.5 * abs(a));
  const Value small = select(large == 0, 0, abs(b) / (2 * large));
  const Value root =
      complex(select(a < 0, small, large), copy_sign(select(a < 0, large, small), b));
  const auto rule = [](Backward& g) { g.grads[0] = g.grad / conj(g.output + g.output); };
  return record(root.node, {&z}, {rule, {}, true});
}

/// In terms of tanh and cosh alone, which do not overflow against each other.
Value complex_tanh(const Value& z) {
  const Value t = unary(Alu::Tanh, real(z)), c = cosh(real(z));
  const Value sine = unary(Alu::Sin, imag(z)), cosine = unary(Alu::Cos, imag(z));
  const Value norm = cosine * cosine + (t * sine) * (t * sine);
  const Value inverse = 1 / c;
  return complex(t / norm, sine * cosine * inverse * inverse / norm);
}

Value complex_power(const Value& base, const Value& exponent) {
  const Value is_zero = base == 0;
  const Value power = exp(exponent * log(select(is_zero, 1, base)));
  return select(is_zero & (exponent != 0), 0, power);
}

}  // namespace

Value as_real(const Value& z) {
  return record(z.node->sources[0], {&z}, {[](Backward& b) { b.grads[0] = as_complex(b.grad); }});
}

Value as_complex(const Value& pairs) {
  auto node =
      std::make_shared<const graph::Node>(graph::op::Pairs{}, complex_dtype(pairs.dtype()),
                                          Shape(pairs.shape().begin(), pairs.shape().end() - 1),
                                          pairs.device(), std::vector{pairs.node});
  return record(std::move(node), {&pairs}, {[](Backward& b) { b.grads[0] = as_real(b.grad); }});
}

graph::NodeRef storable(const Value& x) { return is_complex(x) ? x.node->sources[0] : x.node; }

graph::Layout as_real(const graph::Layout& layout) {
  graph::Layout floats{with_pair(layout.sizes), layout.strides, 2 * layout.offset};
  for (std::int64_t& stride : floats.strides) stride *= 2;
  floats.strides.push_back(1);
  return floats;
}

Value real(const Value& z) { return part_of(z, 0); }
Value imag(const Value& z) { return part_of(z, 1); }
Value conj(const Value& z) { return is_complex(z) ? complex(real(z), -imag(z)) : z; }

Value complex(const Value& re, const Value& im) {
  const Value which = coordinate(with_pair(re.shape()), re.rank(), kInt32, re.device());
  const Value z = as_complex(select(which == 0, twice(re.detached()), twice(im.detached())));
  const auto rule = [](Backward& b) { b.grads = {real(b.grad), imag(b.grad)}; };
  return record(z.node, {&re, &im}, {rule});
}

Value magnitude(const Value& z) {
  const auto rule = [](Backward& b) {
    const Value share = b.grad / select(b.output == 0, 1, b.output);
    b.grads[0] = as_complex(as_real(b.saved[0]) * twice(share));
  };
  return record(hypot(real(z.detached()), imag(z.detached())).node, {&z}, {rule, {z}, true});
}

Value pairs::unary(Alu alu, const Value& z) {
  const Value a = real(z), b = imag(z);
  const auto of = build::unary;
  switch (alu) {
    case Alu::Neg: return as_complex(-as_real(z));
    case Alu::Sqrt: return complex_root(z);
    case Alu::Tanh: return complex_tanh(z);
    case Alu::Exp:
      return as_complex(as_real(complex(of(Alu::Cos, b), of(Alu::Sin, b))) * twice(exp(a)));
    case Alu::Log: return complex(log(magnitude(z)), atan2(b, a));
    case Alu::Sin: return complex(of(Alu::Sin, a) * cosh(b), of(Alu::Cos, a) * sinh(b));
    case Alu::Cos: return complex(of(Alu::Cos, a) * cosh(b), -of(Alu::Sin, a) * sinh(b));
    default: refuse_order();
  }
}

Value pairs::binary(Alu alu, const Value& a, const Value& b) {
  switch (alu) {
    case Alu::Add:
    case Alu::Sub: return as_complex(build::binary(alu, as_real(a), as_real(b)));
    case Alu::Mul: return complex_product(a, b);
    case Alu::Div: return complex_quotient(a, b);
    case Alu::Pow: return complex_power(a, b);
    case Alu::Eq: return (real(a) == real(b)) & (imag(a) == imag(b));
    case Alu::Ne: return (real(a) != real(b)) | (imag(a) != imag(b));
    default: refuse_order();
  }
}

Value pairs::select(const Value& condition, const Value& a, const Value& b) {
  return as_complex(build::select(twice(condition), as_real(a), as_real(b)));
}

Value pairs::cast(const Value& x, DType dtype) {
  if (dtype == kBool) return x != 0;
  if (!is_complex(dtype)) return build::cast(real(x), dtype);
  if (is_complex(x)) return as_complex(build::cast(as_real(x), part_dtype(dtype)));
  const Value re = build::cast(x, part_dtype(dtype));
  return complex(re, constant_like(re, 0));
}

Value pairs::regroup(const Value& z, const Shape& shape) {
  return as_complex(build::regroup(as_real(z), with_pair(shape)));
}

Value pairs::view(const Value& z, const Shape& shape, const AffineMap& map,
                  std::vector<SymInt> shifts) {
  return as_complex(
      build::view(as_real(z), with_pair(shape), with_pair(map, shape.size()), std::move(shifts)));
}

Value pairs::update(const Value& base, const Value& part, const AffineMap& map,
                    std::vector<SymInt> shifts) {
  return as_complex(
      build::update(as_real(base), as_real(part), with_pair(map, part.rank()), std::move(shifts)));
}

Value pairs::reduce(Fold fold, const Value& z, const Dims& dims) {
  if (fold != Fold::Sum) refuse_order();
  return as_complex(sum(as_real(z), dims));
}

Value pairs::contract(const Value& a, const AffineMap& a_map, const Value& b,
                      const AffineMap& b_map, const Shape& shape, const Shape& reduced) {
  const auto times = [&](const Value& x, const Value& y) {
    return build::contract(x, a_map, y, b_map, shape, reduced);
  };
  const Value p = real(a), q = imag(a), r = real(b), s = imag(b);
  return complex(times(p, r) - times(q, s), times(p, s) + times(q, r));
}

Value pairs::gather(const Value& z, int dim, const Value& index) {
  return as_complex(build::gather(as_real(z), dim, twice(index)));
}

Value pairs::scatter(const Value& base, int dim, const Value& index, const Value& part, bool add) {
  return as_complex(build::scatter(as_real(base), dim, twice(index), as_real(part), add));
}

}  // namespace tg::build

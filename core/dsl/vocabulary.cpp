// The operations that TBE has names for.
#include <algorithm>

#include "dsl/term.hpp"
#include "tensor/checks.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg::dsl {
namespace {

/// Beyond this, sums and products of steps could overflow, so an index is computed as a number.
constexpr std::int64_t largest_step = std::int64_t{1} << 30;

/// Operands from `first_alike` on have one dtype.
Expr elementwise(const char* op, const std::vector<Expr>& operands,
                 const std::function<Tensor(const Tensors&)>& apply,
                 std::optional<Affine> affine = {}, std::size_t first_alike = 0) {
  const Axes axes = all_axes(operands);
  const Expr& widest = *std::ranges::max_element(
      operands, {}, [](const Expr& operand) { return operand.shape().size(); });
  if (!axes.empty() && !widest.shape().empty())
    fail("{}: an element meets a tensor of {}; index that", op, graph::to_string(widest.shape()));
  std::vector<Axes> own;
  for (const Expr& operand : operands) {
    if (own.size() >= first_alike && operand.dtype() != operands.back().dtype()) {
      fail("{}: the dtypes {} and {} differ; use cast_to", op, to_string(operand.dtype()),
           to_string(operands.back().dtype()));
    }
    own.push_back(operand.term()->axes);
    if (operand.shape().empty()) continue;
    if (!graph::is_same(operand.shape(), widest.shape())) {
      fail("{}: the shapes {} and {} differ; use broadcast", op, graph::to_string(widest.shape()),
           graph::to_string(operand.shape()));
    }
    if (operand.format() != widest.format()) {
      fail("{}: the formats {} and {} differ", op, to_string(widest.format()),
           to_string(operand.format()));
    }
  }
  const auto recipe = [axes, own, apply](Tensors sources, const Setting& setting) {
    for (std::size_t i = 0; !axes.empty() && i < sources.size(); ++i)
      sources[i] = over_axes(sources[i], own[i], axes, setting);
    return apply(sources);
  };
  return finish({operands, recipe, widest.format(), axes, std::move(affine)});
}

Expr binary(const char* op, const Expr& a, const Expr& b,
            Tensor (*apply)(const Operand&, const Operand&), std::optional<Affine> affine = {}) {
  return elementwise(
      op, {a, b}, [apply](const Tensors& x) { return apply(x[0], x[1]); }, std::move(affine));
}

Expr of_floats(const char* op, const Expr& x, Tensor (Tensor::*apply)() const) {
  check_floating(op, x.dtype());
  return elementwise(op, {x}, [apply](const Tensors& all) { return (all[0].*apply)(); });
}

/// a + b * factor.
std::optional<Affine> combined(std::optional<Affine> a, const std::optional<Affine>& b,
                               std::int64_t factor) {
  if (!a || !b) return std::nullopt;
  const auto is_small = [](std::int64_t n) { return n >= -largest_step && n <= largest_step; };
  const auto add = [&](std::int64_t& total, std::int64_t part) {
    return is_small(total) && is_small(part) && is_small(factor) &&
           is_small(total += part * factor);
  };
  for (const auto& [axis, step] : b->steps) {
    if (!add(a->steps[axis], step)) return std::nullopt;
  }
  return add(a->offset, b->offset) ? a : std::nullopt;
}

std::optional<Affine> product_of(const std::optional<Affine>& a, const std::optional<Affine>& b) {
  if (b && b->steps.empty()) return combined(Affine{}, a, b->offset);
  return a && a->steps.empty() ? combined(Affine{}, b, a->offset) : std::nullopt;
}

/// The matrices of a FRACTAL_NZ tensor, with their padding.
Tensor unblocked(const Tensor& x) {
  graph::Shape shape(x.sym_sizes().begin(), x.sym_sizes().end() - 4);
  shape.insert(shape.end(), {x.sym_size(-3) * x.sym_size(-2), x.sym_size(-4) * x.sym_size(-1)});
  return from_format(x, Format::FRACTAL_NZ, shape);
}

}  // namespace

Expr vadd(const Expr& a, const Expr& b) {
  return binary("vadd", a, b, add, combined(a.term()->affine, b.term()->affine, 1));
}
Expr vsub(const Expr& a, const Expr& b) {
  return binary("vsub", a, b, sub, combined(a.term()->affine, b.term()->affine, -1));
}
Expr vmul(const Expr& a, const Expr& b) {
  return binary("vmul", a, b, mul, product_of(a.term()->affine, b.term()->affine));
}
Expr vdiv(const Expr& a, const Expr& b) {
  return is_floating_point(a.dtype()) ? binary("vdiv", a, b, div)
                                      : binary("vdiv", a, b, floor_divide);
}
Expr vmod(const Expr& a, const Expr& b) { return binary("vmod", a, b, remainder); }
Expr vmax(const Expr& a, const Expr& b) { return binary("vmax", a, b, maximum); }
Expr vmin(const Expr& a, const Expr& b) { return binary("vmin", a, b, minimum); }

Expr vneg(const Expr& x) {
  return elementwise(
      "vneg", {x}, [](const Tensors& all) { return -all[0]; },
      combined(Affine{}, x.term()->affine, -1));
}
Expr vabs(const Expr& x) {
  return elementwise("vabs", {x}, [](const Tensors& all) { return all[0].abs(); });
}
Expr vexp(const Expr& x) { return of_floats("vexp", x, &Tensor::exp); }
Expr vlog(const Expr& x) { return of_floats("vlog", x, &Tensor::log); }
Expr vrec(const Expr& x) { return of_floats("vrec", x, &Tensor::reciprocal); }
Expr vsqrt(const Expr& x) { return of_floats("vsqrt", x, &Tensor::sqrt); }

Expr vcmp(const Expr& a, const Expr& b, std::string_view operation) {
  using Comparison = std::pair<std::string_view, Tensor (*)(const Operand&, const Operand&)>;
  for (const auto& [name, compare] :
       {Comparison{"eq", eq}, {"ne", ne}, {"lt", lt}, {"le", le}, {"gt", gt}, {"ge", ge}}) {
    if (name == operation) return binary("vcmp", a, b, compare);
  }
  fail("vcmp: the operation is eq, ne, lt, le, gt or ge; not '{:.20}'", operation);
}

Expr vsel(const Expr& condition, const Expr& a, const Expr& b) {
  check_mask("vsel", condition.term()->model);
  return elementwise(
      "vsel", {condition, a, b}, [](const Tensors& x) { return where(x[0], x[1], x[2]); }, {}, 1);
}

Expr cast_to(const Expr& x, DType dtype) {
  refuse_complex("cast_to", dtype);
  if (x.dtype() == dtype) return x;
  return elementwise("cast_to", {x}, [dtype](const Tensors& all) { return all[0].to(dtype); });
}

std::vector<SymInt> broadcast_shapes(const SymIntArrayRef& a, const SymIntArrayRef& b) {
  return tg::broadcast_shapes("broadcast_shapes", a, b);
}

Expr broadcast(const Expr& x, const SymIntArrayRef& shape) {
  require_whole("broadcast", {x});
  check_broadcasts_to("broadcast", x.shape(), shape);
  const auto recipe = [shape](const Tensors& all, const Setting& setting) {
    return all[0].expand(setting.bound(shape));
  };
  return finish({{x}, recipe, shape.size() == x.shape().size() ? x.format() : Format::ND});
}

Expr matmul(const Expr& a, const Expr& b, bool trans_a, bool trans_b) {
  require_whole("matmul", {a, b});
  const bool is_blocked = a.format() == Format::FRACTAL_NZ;
  if (a.format() != b.format() || (!is_blocked && a.format() != Format::ND)) {
    fail("matmul: the formats are {} and {}, not both ND or both FRACTAL_NZ", to_string(a.format()),
         to_string(b.format()));
  }
  const auto recipe = [=](const Tensors& all, const Setting& /*setting*/) {
    const auto matrices = [&](const Tensor& x, bool turned) {
      const Tensor plain = is_blocked ? unblocked(x) : x;
      return turned ? plain.mT() : plain;
    };
    Tensor left = matrices(all[0], trans_a);
    Tensor right = matrices(all[1], trans_b);
    if (!is_blocked) return left.matmul(right);
    // Rows and columns may be padded to blocks of different sizes.
    const std::int64_t gap = left.size(-1) - right.size(-2);
    if (std::abs(gap) < std::max(all[0].size(-2), all[0].size(-1))) {
      const std::int64_t depth = std::min(left.size(-1), right.size(-2));
      left = left.narrow(-1, 0, depth);
      right = right.narrow(-2, 0, depth);
    }
    return to_format(left.matmul(right), Format::FRACTAL_NZ, {all[0].size(-2), all[0].size(-1)});
  };
  return finish({{a, b}, recipe, a.format()});
}

Expr conv(const Expr& images, const Expr& filters, const ConvOptions& options) {
  require_whole("conv", {images, filters});
  const bool is_blocked = images.format() == Format::NC1HWC0;
  if (filters.format() != Format::ND || (!is_blocked && images.format() != Format::ND)) {
    fail("conv: the images must be ND or NC1HWC0 and the filters ND, not {} and {}",
         to_string(images.format()), to_string(filters.format()));
  }
  const auto recipe = [=](const Tensors& all, const Setting& /*setting*/) {
    Tensor x = all[0];
    if (is_blocked) {
      x = from_format(
          x, Format::NC1HWC0,
          {x.sym_size(0), all[1].sym_size(1) * options.groups, x.sym_size(2), x.sym_size(3)});
    }
    const Tensor y =
        conv2d(x, all[1], {}, options.stride, options.padding, options.dilation, options.groups);
    return is_blocked ? to_format(y, Format::NC1HWC0, {.c0 = all[0].size(-1)}) : y;
  };
  return finish({{images, filters}, recipe, images.format()});
}

}  // namespace tg::dsl

#include <cmath>

#include "autograd/tape.hpp"
#include "tensor/autocast.hpp"
#include "tensor/checks.hpp"
#include "tensor/operands.hpp"
#include "tensor/pairs.hpp"

namespace tg {

using autograd::Backward;
using autograd::record;
using build::cast;
using build::Dims;
using build::spread;
using graph::Fold;
using graph::Shape;

Value build::mean(const Value& x, const Dims& dims) {
  const Value total = sum(x, dims);
  return total / size_like(total, graph::element_count(sizes_at(x.shape(), dims)));
}

Value build::extreme_at(Fold fold, const Value& x, const Dims& dims, const Value& position) {
  const Shape window = sizes_at(x.shape(), dims);
  const SymInt count = graph::element_count(window);
  const auto rule = [shape = x.shape(), dims, window, count](Backward& b) {
    const Value& chosen = b.saved[0];
    const Value places = regroup(iota(count, chosen.dtype(), chosen.device()), window);
    const Dims others = other_dims(static_cast<int>(shape.size()), dims);
    const Value is_chosen = spread(chosen, shape, dims) == spread(places, shape, others);
    b.grads[0] = select(is_chosen, spread(b.grad, shape, dims), 0);
  };
  // The position waits in memory until the backward pass, so it is kept narrow.
  const DType narrow = count.max() <= INT32_MAX ? kInt32 : kInt64;
  const Value saved = cast(position, count.max() <= UINT8_MAX ? kUInt8 : narrow);
  return record(reduce(fold, x.detached(), dims).node, {&x}, {rule, {saved}});
}

namespace {

/// x less the greatest of its row, so that exp cannot overflow.
Value below_peak(const Value& x, const Dims& dims) {
  return x - spread(build::reduce(Fold::Max, x, dims), x.shape(), dims);
}

Value softmax_rows(const Value& x, const Dims& dims) {
  const Value e = build::exp(below_peak(x.detached(), dims));
  const Value y = e * spread(1 / build::sum(e, dims), x.shape(), dims);
  const auto rule = [dims](Backward& b) {
    const Value overlap = build::sum(b.grad * b.output, dims);
    b.grads[0] = b.output * (b.grad - spread(overlap, b.grad.shape(), dims));
  };
  return record(y.node, {&x}, {rule, {}, true});
}

/// The dimensions that one call reduces.
struct Reduced {
  Reduced(const char* op, const Tensor& self, const IntArrayRef& dim, bool keepdim)
      : op(op),
        dtype(self.dtype()),
        shape(self.sym_sizes()),
        dims(wrap_dims(op, dim, self.dim())),
        keepdim(keepdim) {}

  /// Refuses what has no greatest element.
  void check_ordered() const {
    refuse_complex(op, dtype);
    for (const int dim : dims) {
      if (shape[dim] == 0) {
        fail("{}: dimension {} of {} has no elements", op, dim, graph::to_string(shape));
      }
    }
  }

  Tensor finish(const Value& result) const {
    if (!keepdim) return wrap(result);
    Shape kept = shape;
    for (const int dim : dims) kept[dim] = 1;
    return wrap(spread(result, kept, dims));
  }

  const char* op;
  DType dtype;
  const Shape& shape;
  Dims dims;
  bool keepdim;
};

Tensor extreme(Fold fold, const Tensor& self, const Reduced& reduced) {
  reduced.check_ordered();
  return reduced.finish(build::reduce(fold, load(self), reduced.dims));
}

std::tuple<Tensor, Tensor> extreme_and_index(Fold fold, const Tensor& self,
                                             const Reduced& reduced) {
  reduced.check_ordered();
  const Value x = load(self);
  const Value index =
      build::reduce(fold == Fold::Max ? Fold::ArgMax : Fold::ArgMin, x, reduced.dims);
  return {reduced.finish(build::extreme_at(fold, x, reduced.dims, index)), reduced.finish(index)};
}

Tensor index_of_extreme(const char* op, Fold fold, const Tensor& self,
                        std::optional<std::int64_t> dim, bool keepdim) {
  const Reduced reduced(op, self, dim ? IntArrayRef(*dim) : IntArrayRef(), keepdim);
  reduced.check_ordered();
  if (dim) return reduced.finish(build::reduce(fold, load(self), reduced.dims));
  return reduced.finish(build::reduce(fold, build::reshape(load(self), {self.sym_numel()}), {0}));
}

Tensor truth(Fold fold, const Tensor& self, const Reduced& reduced) {
  const Value result = build::reduce(fold, cast(load(self), kBool), reduced.dims);
  return reduced.finish(self.dtype() == kUInt8 ? cast(result, kUInt8) : result);
}

Tensor normalise_rows(const char* op, const Tensor& self, std::int64_t dim,
                      Value (*function)(const Value&, const Dims&)) {
  check_floating(op, self.dtype());
  const Dims dims = wrap_dims(op, dim, self.dim());
  return wrap(cast(function(build::widen(load(self)), dims), self.dtype()));
}

Value variance(const Tensor& self, const Reduced& reduced, bool unbiased) {
  check_differentiable(reduced.op, self.dtype());
  const Value x = build::widen(load(self));
  const Value centred = x - spread(build::mean(x, reduced.dims), x.shape(), reduced.dims);
  const Value squares =
      build::sum(cast(centred * build::conj(centred), build::part_dtype(x.dtype())), reduced.dims);
  SymInt freedom = graph::element_count(build::sizes_at(x.shape(), reduced.dims));
  if (unbiased && freedom > 0) freedom = freedom - 1;
  return squares / build::size_like(squares, freedom);
}

/// x to the power 1 / p, with a gradient of 0 at 0.
Value flat_root(const Value& x, double p) {
  const Value base = x.detached();
  const Value root = p == 2 ? build::sqrt(base)
                            : build::binary(graph::Alu::Pow, base, build::constant_like(x, 1 / p));
  const auto rule = [p](Backward& b) {
    const Value is_zero = b.saved[0] == 0;
    b.grads[0] =
        build::select(is_zero, 0, b.grad * b.output / (p * build::select(is_zero, 1, b.saved[0])));
  };
  return record(root.node, {&x}, {rule, {x}, true});
}

Value vector_norm(const Value& x, double p, const Reduced& reduced) {
  if (p == 2 && !build::is_complex(x)) return flat_root(build::sum(x * x, reduced.dims), p);
  const Value size = build::is_complex(x) ? build::magnitude(x) : build::abs(x);
  if (p == 0) return build::sum(build::sign(size), reduced.dims);
  if (p == 1) return build::sum(size, reduced.dims);
  if (std::isinf(p)) return build::reduce(p > 0 ? Fold::Max : Fold::Min, size, reduced.dims);
  // Below 1 the slope at 0 is infinite, and PyTorch takes it for 0.
  const Value base = build::select(size == 0, 0, size);
  const Value powers = build::binary(graph::Alu::Pow, base, build::constant_like(size, p));
  return flat_root(build::sum(powers, reduced.dims), p);
}

}  // namespace

Value build::log_softmax(const Value& x, const Dims& dims) {
  const Value z = below_peak(x.detached(), dims);
  const Value y = z - spread(log(sum(exp(z), dims)), x.shape(), dims);
  const auto rule = [dims](Backward& b) {
    b.grads[0] = b.grad - exp(b.output) * spread(sum(b.grad, dims), b.grad.shape(), dims);
  };
  return record(y.node, {&x}, {rule, {}, true});
}

Tensor Tensor::sum(const IntArrayRef& dim, bool keepdim, std::optional<DType> dtype) const {
  const Reduced reduced("sum", *this, dim, keepdim);
  const Value x = cast(load(*this), dtype.value_or(summed_dtype(this->dtype())));
  return reduced.finish(build::reduce(x.dtype() == kBool ? Fold::Max : Fold::Sum, x, reduced.dims));
}

Tensor Tensor::mean(const IntArrayRef& dim, bool keepdim, std::optional<DType> dtype) const {
  const DType result = dtype.value_or(this->dtype());
  check_differentiable("mean", result);
  const Reduced reduced("mean", *this, dim, keepdim);
  const Value x = cast(load(*this), build::widened(result));
  return reduced.finish(cast(build::mean(x, reduced.dims), result));
}

Tensor Tensor::var(const IntArrayRef& dim, bool unbiased, bool keepdim) const {
  const Reduced reduced("var", *this, dim, keepdim);
  return reduced.finish(cast(variance(*this, reduced, unbiased), build::part_dtype(dtype())));
}

Tensor Tensor::std(const IntArrayRef& dim, bool unbiased, bool keepdim) const {
  const Reduced reduced("std", *this, dim, keepdim);
  return reduced.finish(
      cast(flat_root(variance(*this, reduced, unbiased), 2), build::part_dtype(dtype())));
}

Tensor Tensor::prod(const IntArrayRef& dim, bool keepdim, std::optional<DType> dtype) const {
  const Reduced reduced("prod", *this, dim, keepdim);
  const Tensor self = autocast::raised(*this);
  const Value x = cast(load(self), dtype.value_or(summed_dtype(self.dtype())));
  refuse_complex("prod", x.dtype());
  return reduced.finish(
      build::reduce(x.dtype() == kBool ? Fold::Min : Fold::Prod, x, reduced.dims));
}

Tensor Tensor::logsumexp(const IntArrayRef& dim, bool keepdim) const {
  refuse_complex("logsumexp", dtype());
  const Reduced reduced("logsumexp", *this, dim, keepdim);
  const Value x = cast(load(*this), build::widened(floating(dtype())));
  Value peak = build::reduce(Fold::Max, x.detached(), reduced.dims);
  peak = build::select(build::abs(peak) == HUGE_VAL, 0, peak);
  const Value total =
      build::sum(build::exp(x - spread(peak, x.shape(), reduced.dims)), reduced.dims);
  return reduced.finish(cast(build::log(total) + peak, floating(dtype())));
}

Tensor Tensor::norm(double p, const IntArrayRef& dim, bool keepdim) const {
  check_differentiable("norm", dtype());
  const Reduced reduced("norm", *this, dim, keepdim);
  if (std::isinf(p) && graph::element_count(build::sizes_at(sym_sizes(), reduced.dims)) == 0) {
    fail("norm: {} has no elements for a norm of order {}", shape_text(*this), p);
  }
  const Value result = vector_norm(build::widen(load(*this)), p, reduced);
  return reduced.finish(cast(result, build::part_dtype(dtype())));
}

Tensor Tensor::trace() const {
  if (dim() != 2) fail("trace: expected a matrix, but got {}", shape_text(*this));
  return diagonal().sum();
}

Tensor Tensor::amax(const IntArrayRef& dim, bool keepdim) const {
  return extreme(Fold::Max, *this, {"amax", *this, dim, keepdim});
}

Tensor Tensor::amin(const IntArrayRef& dim, bool keepdim) const {
  return extreme(Fold::Min, *this, {"amin", *this, dim, keepdim});
}

std::tuple<Tensor, Tensor> Tensor::max(std::int64_t dim, bool keepdim) const {
  return extreme_and_index(Fold::Max, *this, {"max", *this, dim, keepdim});
}

std::tuple<Tensor, Tensor> Tensor::min(std::int64_t dim, bool keepdim) const {
  return extreme_and_index(Fold::Min, *this, {"min", *this, dim, keepdim});
}

Tensor Tensor::argmax(std::optional<std::int64_t> dim, bool keepdim) const {
  return index_of_extreme("argmax", Fold::ArgMax, *this, dim, keepdim);
}

Tensor Tensor::argmin(std::optional<std::int64_t> dim, bool keepdim) const {
  return index_of_extreme("argmin", Fold::ArgMin, *this, dim, keepdim);
}

Tensor Tensor::any(const IntArrayRef& dim, bool keepdim) const {
  return truth(Fold::Max, *this, {"any", *this, dim, keepdim});
}

Tensor Tensor::all(const IntArrayRef& dim, bool keepdim) const {
  return truth(Fold::Min, *this, {"all", *this, dim, keepdim});
}

Tensor Tensor::softmax(std::int64_t dim) const {
  return normalise_rows("softmax", *this, dim, softmax_rows);
}

Tensor Tensor::log_softmax(std::int64_t dim) const {
  return normalise_rows("log_softmax", *this, dim, build::log_softmax);
}

}  // namespace tg

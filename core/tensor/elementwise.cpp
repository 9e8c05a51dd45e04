// Elementwise operations, with their in-place forms.

#include <cmath>

#include "autograd/tape.hpp"
#include "tensor/checks.hpp"
#include "tensor/operands.hpp"
#include "tensor/pairs.hpp"
#include "tg/ops.hpp"

namespace tg {

using autograd::Backward;
using autograd::record;
using build::binary;
using build::cast;
using build::constant_like;
using build::select;
using build::unary;
using build::widen;
using graph::Alu;

Value build::sign(const Value& x) {
  if (x.dtype() == kBool) return x;
  const Value result = cast(0 < x, x.dtype()) - cast(x < 0, x.dtype());
  return record(result.node, {&x}, {[](Backward& b) { b.grads[0] = constant_like(b.grad, 0); }});
}

Value build::sigmoid(const Value& x) {
  const auto rule = [](Backward& b) { b.grads[0] = b.grad * conj(b.output * (1 - b.output)); };
  return record((1 / (1 + exp(-x.detached()))).node, {&x}, {rule, {}, true});
}

namespace {

Tensor finish(const Value& value, const Tensor& self) { return wrap_like(value, {&self}); }

Tensor finish(const Value& value, const Operand& a, const Operand& b) {
  return wrap_like(value, {a.tensor(), b.tensor()});
}

Tensor real_function(const Tensor& self, Alu alu) {
  return finish(unary(alu, cast(load(self), floating(self.dtype()))), self);
}

Tensor rounding(const char* op, const Tensor& self, Alu alu) {
  refuse_complex(op, self.dtype());
  refuse_bool(op, self.dtype());
  return finish(self.is_floating_point() ? unary(alu, load(self)) : load(self), self);
}

Value rectify(const char* op, const Tensor& self) {
  refuse_complex(op, self.dtype());
  refuse_bool(op, self.dtype());
  const Value x = load(self);
  const auto rule = [](Backward& b) { b.grads[0] = select(b.output <= 0, 0, b.grad); };
  return record(binary(Alu::Max, x.detached(), constant_like(x, 0)).node, {&x}, {rule, {}, true});
}

Alu for_bools(const char* op, Alu alu) {
  if (alu == Alu::Sub) refuse_bool(op, kBool);
  return alu == Alu::Add || alu == Alu::Max ? Alu::Or : Alu::And;
}

Value arithmetic(const char* op, Alu alu, const Operand& a, const Operand& b) {
  const Common common(op, {&a, &b});
  const DType dtype = alu == Alu::Div ? floating(common.dtype()) : common.dtype();
  if (dtype == kBool) alu = for_bools(op, alu);
  if (alu == Alu::Max || alu == Alu::Min) refuse_complex(op, dtype);
  // A factor that is one number is not rounded to a half type first.
  const auto is_number = [](const Operand& x) { return !x.tensor() || x.tensor()->dim() == 0; };
  const bool scales = (alu == Alu::Mul || alu == Alu::Div) && (is_number(b) || !a.tensor());
  const DType compute = scales ? build::widened(dtype) : dtype;
  const Value x = common.load(a, compute);
  Value result = binary(alu, x, common.load(b, compute));
  return compute == dtype ? result : cast(result, dtype);
}

/// a + alpha * b, or a - alpha * b.
Value add_multiple(const char* op, Alu alu, const Operand& a, const Operand& b,
                   const Scalar& alpha) {
  const Common common(op, {&a, &b});
  if (alpha.type() >= kFloat64 && !build::is_differentiable(common.dtype())) {
    fail("{}: alpha is {}, but must be an integer for {}", op, alpha.to<double>(),
         to_string(common.dtype()));
  }
  const Value x = widen(common.load(a));
  const Value y = widen(common.load(b));
  const Value factor = build::parameter_like(y, alpha);
  if (common.dtype() == kBool) return binary(for_bools(op, alu), x, factor & y);
  return cast(binary(alu, x, factor * y), common.dtype());
}

Tensor bitwise(const char* op, Alu alu, const Operand& a, const Operand& b) {
  const Common common(op, {&a, &b});
  refuse_floating(op, common.dtype());
  const Value x = common.load(a);
  return finish(binary(alu, x, common.load(b)), a, b);
}

Value compare(const char* op, Alu alu, const Operand& a, const Operand& b) {
  const Common common(op, {&a, &b});
  if (alu == Alu::Lt || alu == Alu::Le) refuse_complex(op, common.dtype());
  const DType dtype = common.dtype() == kBool ? kUInt8 : common.dtype();
  const Value x = common.load(a, dtype);
  return binary(alu, x, common.load(b, dtype));
}

/// By repeated squaring. A negative exponent gives 0, unless the base is 1 or -1.
Value integer_power(const Value& base, const Value& exponent, int exponent_bits) {
  Value power = constant_like(base, 1);
  Value square = base;
  for (int bit = 0; bit < exponent_bits; ++bit) {
    power = select(((exponent >> bit) & 1) != 0, power * square, power);
    square = square * square;
  }
  if (!is_signed_integer(base.dtype())) return power;
  return select((exponent < 0) & (base != 1) & (base != -1), 0, power);
}

/// The exponents that PyTorch computes without `pow`. Undefined for the rest.
Value simple_power(const Value& x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return build::sqrt(x);
  if (exponent == -0.5) return 1 / build::sqrt(x);
  if (exponent == -1) return 1 / x;
  if (exponent == -2) return 1 / (x * x);
  return {};
}

Value power(const Operand& base, const Operand& exponent) {
  const Common common("pow", {&base, &exponent});
  refuse_bool("pow", common.dtype());
  const Value x = widen(common.load(base));
  const bool is_known = !exponent.tensor() && !exponent.scalar().integer().is_symbolic() &&
                        exponent.scalar().imaginary_part() == 0;
  const bool is_whole = !build::is_differentiable(x.dtype());
  int bits = static_cast<int>(8 * element_size(x.dtype()));
  if (is_known) {
    const auto number = exponent.scalar().to<double>();
    if (number < 0 && is_whole) {
      fail("pow: an integer cannot be raised to the negative power {}", number);
    }
    if (const Value y = simple_power(x, number); y.defined()) return cast(y, common.dtype());
    if (number >= 0 && number < 256) bits = 8;
  }
  const Value e = widen(common.load(exponent));
  if (is_whole) return integer_power(x, e, bits);
  return cast(binary(Alu::Pow, x, e), common.dtype());
}

Value clamped(const char* op, const Tensor& self, const std::optional<Scalar>& min,
              const std::optional<Scalar>& max) {
  if (!min && !max) fail("{}: at least one of min and max must be given", op);
  const Operand input(self), low(min.value_or(false)), high(max.value_or(false));
  const Common common(op, {&input, &low, &high});
  refuse_bool(op, common.dtype());
  refuse_complex(op, common.dtype());
  const Value x = common.load(input);
  Value y = x.detached();
  if (min) y = binary(Alu::Max, y, common.load(low));
  if (max) y = binary(Alu::Min, y, common.load(high));
  // Unlike that of maximum, the whole gradient passes at a bound.
  const auto rule = [](Backward& b) { b.grads[0] = select(b.saved[0] == b.output, b.grad, 0); };
  return record(y.node, {&x}, {rule, {x}, true});
}

void check_filler(const char* op, const Operand& value, DType dtype) {
  if (!value.tensor()) {
    check_fits(op, value.scalar(), dtype);
  } else if (value.tensor()->dim() != 0) {
    fail("{}: the value must have no dimensions, but is {}", op, shape_text(*value.tensor()));
  }
}

Value fill_where(const char* op, const Tensor& self, const Tensor& mask, const Operand& value) {
  check_mask(op, mask);
  check_filler(op, value, self.dtype());
  const Operand input(self);
  const Common common(op, {&input, &value}, &mask);
  const Value x = common.load(input, self.dtype());
  const Value condition = common.load(mask, kBool);
  return select(condition, common.load(value, self.dtype()), x);
}

/// `value`, as the successor of the elements of `self`, which get a gradient of zero.
Value replacing(const Tensor& self, const Value& value) {
  const Value old{nullptr, history_of(self)};
  Value fitted = build::expand(cast(value, self.dtype()), self.sym_sizes());
  if (!old.entry) return fitted;
  const auto rule = [](Backward& b) { b.grads = {constant_like(b.grad, 0), b.grad}; };
  return record(fitted.node, {&old, &fitted}, {rule});
}

}  // namespace

Tensor Tensor::neg() const {
  refuse_bool("neg", dtype());
  return finish(-load(*this), *this);
}

Tensor Tensor::abs() const {
  refuse_bool("abs", dtype());
  if (is_complex()) return finish(build::magnitude(load(*this)), *this);
  return finish(unary(Alu::Abs, load(*this)), *this);
}

Tensor Tensor::sign() const {
  refuse_complex("sign", dtype());
  return finish(build::sign(load(*this)), *this);
}

Tensor Tensor::floor() const { return rounding("floor", *this, Alu::Floor); }
Tensor Tensor::ceil() const { return rounding("ceil", *this, Alu::Ceil); }
Tensor Tensor::trunc() const { return rounding("trunc", *this, Alu::Trunc); }
Tensor Tensor::round() const { return rounding("round", *this, Alu::Rint); }
Tensor Tensor::square() const { return pow(2); }
Tensor Tensor::sqrt() const { return real_function(*this, Alu::Sqrt); }
Tensor Tensor::exp() const { return real_function(*this, Alu::Exp); }
Tensor Tensor::log() const { return real_function(*this, Alu::Log); }
Tensor Tensor::sin() const { return real_function(*this, Alu::Sin); }
Tensor Tensor::cos() const { return real_function(*this, Alu::Cos); }
Tensor Tensor::tanh() const { return real_function(*this, Alu::Tanh); }
Tensor Tensor::sigmoid() const { return map_floats(*this, build::sigmoid); }
Tensor Tensor::relu() const { return finish(rectify("relu", *this), *this); }
Tensor Tensor::isnan() const { return ne(*this); }

Tensor Tensor::erf() const {
  refuse_complex("erf", dtype());
  return real_function(*this, Alu::Erf);
}

Tensor Tensor::reciprocal() const {
  return map_floats(*this, [](const Value& x) { return 1 / x; });
}

Tensor Tensor::rsqrt() const {
  return map_floats(*this, [](const Value& x) { return 1 / build::sqrt(x); });
}

Tensor Tensor::logical_not() const {
  return finish(unary(Alu::Not, cast(load(*this), kBool)), *this);
}

Tensor Tensor::bitwise_not() const {
  refuse_floating("bitwise_not", dtype());
  return finish(unary(Alu::Not, load(*this)), *this);
}

TG_BINARY(add, finish(arithmetic("add", Alu::Add, self, other), self, other))
TG_BINARY(sub, finish(arithmetic("sub", Alu::Sub, self, other), self, other))
TG_BINARY(mul, finish(arithmetic("mul", Alu::Mul, self, other), self, other))
TG_BINARY(div, finish(arithmetic("div", Alu::Div, self, other), self, other))
TG_BINARY(maximum, finish(arithmetic("maximum", Alu::Max, self, other), self, other))
TG_BINARY(minimum, finish(arithmetic("minimum", Alu::Min, self, other), self, other))
TG_BINARY(bitwise_and, bitwise("bitwise_and", Alu::And, self, other))
TG_BINARY(bitwise_or, bitwise("bitwise_or", Alu::Or, self, other))
TG_BINARY(bitwise_xor, bitwise("bitwise_xor", Alu::Xor, self, other))
TG_BINARY(eq, finish(compare("eq", Alu::Eq, self, other), self, other))
TG_BINARY(ne, finish(compare("ne", Alu::Ne, self, other), self, other))
TG_BINARY(lt, finish(compare("lt", Alu::Lt, self, other), self, other))
TG_BINARY(le, finish(compare("le", Alu::Le, self, other), self, other))
TG_BINARY(gt, finish(compare("gt", Alu::Lt, other, self), self, other))
TG_BINARY(ge, finish(compare("ge", Alu::Le, other, self), self, other))

Tensor pow(const Operand& self, const Operand& exponent) {
  return finish(power(self, exponent), self, exponent);
}

Tensor Tensor::pow(const Operand& exponent) const { return tg::pow(*this, exponent); }

Tensor Tensor::add(const Operand& other, const Scalar& alpha) const {
  return finish(add_multiple("add", Alu::Add, *this, other, alpha), *this, other);
}

Tensor Tensor::sub(const Operand& other, const Scalar& alpha) const {
  return finish(add_multiple("sub", Alu::Sub, *this, other, alpha), *this, other);
}

Tensor Tensor::clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max) const {
  return finish(clamped("clamp", *this, min, max), *this);
}

Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value) const {
  return wrap(fill_where("masked_fill", *this, mask, value));
}

Tensor where(const Tensor& condition, const Operand& self, const Operand& other) {
  check_mask("where", condition);
  const Common common("where", {&self, &other}, &condition);
  const Value mask = common.load(condition, kBool);
  const Value a = common.load(self);
  return wrap_like(select(mask, a, common.load(other)),
                   {&condition, self.tensor(), other.tensor()});
}

Tensor Tensor::to(const TensorOptions& options) const {
  const DType new_dtype = options.dtype_opt().value_or(dtype());
  const Device new_device = options.device_opt().value_or(device());
  if (new_dtype == dtype() && new_device == device()) return *this;
  return finish(cast(build::copy_to(load(*this), new_device), new_dtype), *this);
}

Tensor Tensor::clone() const { return finish(load(*this), *this); }
Tensor Tensor::contiguous() const { return is_contiguous() ? *this : wrap(load(*this)); }

const Tensor& Tensor::copy_(const Tensor& src) const {
  check_broadcasts_to("copy_", src.sym_sizes(), sym_sizes());
  return write_result("copy_", *this,
                      [&] { return replacing(*this, build::copy_to(load(src), device())); });
}

const Tensor& Tensor::fill_(const Operand& value) const {
  check_filler("fill_", value, dtype());
  if (value.tensor()) return copy_(*value.tensor());
  return write_result("fill_", *this, [&] {
    return replacing(*this, build::parameter(value.scalar(), dtype(), sym_sizes(), device()));
  });
}

const Tensor& Tensor::zero_() const {
  return write_result("zero_", *this, [&] {
    return replacing(*this, build::constant(0, dtype(), sym_sizes(), device()));
  });
}

const Tensor& Tensor::shared() const {
  if (impl().use_count() == 1 && impl_->cell.use_count() == 1) {
    fail(
        "assignment: the left side is a temporary copy, so nothing would see the write; to write "
        "by a tensor of indices, use index_put_()");
  }
  return *this;
}

Tensor& Tensor::operator=(const Operand& value) && {
  shared();
  if (value.tensor()) {
    Tensor source = *value.tensor();
    while (source.dim() > dim() && source.sym_size(0) == 1) source = source.squeeze(0);
    copy_(source);
  } else {
    fill_(value);
  }
  return *this;
}

const Tensor& Tensor::add_(const Operand& other) const {
  return write_result("add_", *this, [&] { return arithmetic("add_", Alu::Add, *this, other); });
}

const Tensor& Tensor::sub_(const Operand& other) const {
  return write_result("sub_", *this, [&] { return arithmetic("sub_", Alu::Sub, *this, other); });
}

const Tensor& Tensor::mul_(const Operand& other) const {
  return write_result("mul_", *this, [&] { return arithmetic("mul_", Alu::Mul, *this, other); });
}

const Tensor& Tensor::div_(const Operand& other) const {
  return write_result("div_", *this, [&] { return arithmetic("div_", Alu::Div, *this, other); });
}

const Tensor& Tensor::add_(const Operand& other, const Scalar& alpha) const {
  return write_result("add_", *this,
                      [&] { return add_multiple("add_", Alu::Add, *this, other, alpha); });
}

const Tensor& Tensor::sub_(const Operand& other, const Scalar& alpha) const {
  return write_result("sub_", *this,
                      [&] { return add_multiple("sub_", Alu::Sub, *this, other, alpha); });
}

const Tensor& Tensor::relu_() const {
  return write_result("relu_", *this, [&] { return rectify("relu_", *this); });
}

const Tensor& Tensor::clamp_(const std::optional<Scalar>& min,
                             const std::optional<Scalar>& max) const {
  return write_result("clamp_", *this, [&] { return clamped("clamp_", *this, min, max); });
}

const Tensor& Tensor::masked_fill_(const Tensor& mask, const Operand& value) const {
  return write_result("masked_fill_", *this,
                      [&] { return fill_where("masked_fill_", *this, mask, value); });
}

}  // namespace tg

#include "ops/operator.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

/// A scale or a zero point, of the whole tensor or of each index along an axis.
Tensor lined_up(const Tensor& given, std::int64_t axis, std::int64_t rank) {
  if (given.sym_numel() == 1) return given.reshape({});
  return given.dim() == 1 ? along(given, axis, rank) : given;
}

/// The same for QuantizeLinear and DequantizeLinear, which may also have one for each block.
Tensor spread_over(const Call& c, const Tensor& given, const Tensor& x) {
  const std::int64_t axis = c.integer("axis", 1), block = c.integer("block_size", 0);
  if (block == 0) return lined_up(given, axis, x.dim());
  return given.repeat_interleave(block, axis).narrow(axis, 0, x.sym_size(axis));
}

/// Rounds to even, adds the zero point if that is defined, and saturates.
Tensor saturated(const Tensor& steps, const Tensor& zero, const ElementType& type) {
  if (is_floating_point(type.dtype)) refuse("it cannot quantise to {}", to_string(type.dtype));
  const int spare = type.narrow_bits == 0 ? 0 : 8 - type.narrow_bits;
  const auto bound = [&](const Scalar& number) { return number.to<std::int64_t>() >> spare; };
  const Tensor whole = widened(steps).round();
  return (zero.defined() ? whole + zero.to(whole.dtype()) : whole)
      .clamp(bound(lowest_of(type.dtype)), bound(highest_of(type.dtype)))
      .to(type.dtype);
}

Tensor quantize(const Call& c) {
  const Tensor x = c[0];
  ElementType type = element_type(c.integer("output_dtype", 0)).value_or(ElementType{kUInt8});
  if (c.has(2)) type = {c.value(2).dtype(), std::max(c.value(2).narrow_bits, type.narrow_bits)};
  const DType precision =
      c.integer("precision", 0) != 0 ? dtype_numbered(c.integer("precision")) : c[1].dtype();
  const Tensor steps = x.to(precision) / spread_over(c, c[1], x).to(precision);
  return saturated(steps, c.has(2) ? spread_over(c, c[2], x) : Tensor(), type);
}

Tensor dequantize(const Call& c) {
  Tensor x = c[0].to(kInt32);
  if (c.has(2)) x = x - spread_over(c, c[2], x).to(kInt32);
  const std::int64_t wanted = c.integer("output_dtype", 0);
  return (x.to(kFloat32) * widened(spread_over(c, c[1], x)))
      .to(wanted != 0 ? dtype_numbered(wanted) : c[1].dtype());
}

Outputs quantize_dynamically(const Call& c) {
  const Tensor x = c[0], low = x.min().clamp_max(0), range = x.max().clamp_min(0) - low;
  const Tensor scale = where(range == 0, 1, range) / 255;
  const Tensor zero = saturated(-low / scale, {}, {kUInt8});
  return {saturated(x / scale, zero, {kUInt8}), scale, zero};
}

/// An input less its zero point, as int32.
Tensor centred(const Call& c, std::size_t input, std::size_t zero, std::int64_t axis) {
  const Tensor x = c[input].to(kInt32);
  return c.has(zero) ? x - lined_up(c[zero], axis, x.dim()).to(kInt32) : x;
}

/// The QLinear operators have each factor's scale at 1 and 4, and the result's at 6.
Tensor requantized(const Call& c, const Tensor& sums, std::int64_t first_axis,
                   std::int64_t second_axis) {
  const auto scale = [&](std::size_t input, std::int64_t axis) {
    return widened(lined_up(c[input], axis, sums.dim()));
  };
  const Tensor factor = scale(1, first_axis) * scale(4, second_axis) / scale(6, first_axis);
  return saturated(sums.to(kFloat32) * factor, lined_up(c[7], first_axis, sums.dim()),
                   {c[7].dtype()});
}

Tensor quantized_product(const Call& c) {
  check_quantized_product(c.node, c.value(7).dtype());
  return requantized(c, centred(c, 0, 2, -2).matmul(centred(c, 3, 5, -1)), -2, -1);
}

}  // namespace

Operators quantized_operators() {
  return {
      {"ConvInteger",
       [](const Call& c) { return convolve(c, centred(c, 0, 2, 1), centred(c, 1, 3, 0), {}); }},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"MatMulInteger",
       [](const Call& c) { return centred(c, 0, 2, -2).matmul(centred(c, 1, 3, -1)); }},
      {"QLinearConv",
       [](const Call& c) {
         const Tensor sums = convolve(c, centred(c, 0, 2, 1), centred(c, 3, 5, 0), c.optional(8));
         return requantized(c, sums, 1, 1);
       }},
      {"QLinearMatMul", quantized_product},
      {"QuantizeLinear", quantize},
  };
}

}  // namespace tg::onnx

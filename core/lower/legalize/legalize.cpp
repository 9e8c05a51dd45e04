#include <algorithm>

#include "graph/check.hpp"
#include "lower/legalize/pass.hpp"
#include "lower/legalize/transcendental.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ir {
namespace {

/// The difference between the exponent fields of Float32 and Float16, where Float32 has its own.
constexpr std::uint32_t half_bias_gap = (127 - 15) << 23;
constexpr std::uint32_t half_infinity = 0x7C00;

Expr decode_float16(Expr bits) {
  const Expr magnitude = bits & 0x7FFF;
  const Expr normal = (magnitude << 13) + half_bias_gap;
  const Expr denormal = magnitude.bitcast(DType::Int32).cast(DType::Float32) * 0x1p-24;
  const Expr large = select(magnitude < half_infinity, normal, normal + half_bias_gap);
  return select(magnitude < 0x400, denormal.bitcast(DType::UInt32), large) | ((bits >> 15) << 31);
}

/// Drops the low `count` bits, to the nearest and ties to even.
Expr round_off(Expr bits, int count) {
  return (bits + ((1U << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Expr encode_float16(Expr x) {
  const Expr magnitude = abs(x);
  const Expr normal = round_off(magnitude.bitcast(DType::UInt32) - half_bias_gap, 13);
  // Floats near one half are as far apart as Float16's denormals.
  const Expr denormal = (magnitude + 0.5).bitcast(DType::UInt32) & 0x7FF;
  const Expr number = select(magnitude < 0x1p-14, denormal, normal.apply(TG_OP_MIN, half_infinity));
  return select(differs(x, x), 0x7E00, number) | ((x.bitcast(DType::UInt32) >> 31) << 15);
}

Expr encode_bfloat16(Expr x) {
  return select(differs(x, x), 0x7FC0, round_off(x.bitcast(DType::UInt32), 16));
}

bool is_emulated(const tg_target& target, int dtype) {
  return sdk::is_half(dtype) && !sdk::has_dtype(target, dtype);
}

/// Writes out the functions that the target lacks. A half type that it lacks is held as its bits,
/// in a UInt16.
class FloatPass final : public LegalizePass {
 public:
  using LegalizePass::LegalizePass;

 private:
  Value rewrite(const tg_inst& inst) override {
    const bool emulated = is_emulated(target_, inst.dtype);
    if (inst.op == TG_OP_IOTA && emulated)
      return narrow(builder_.iota(DType::Float32, inst.lanes), inst.dtype);
    const bool computes =
        sdk::is_arithmetic(inst.op) && inst.op != TG_OP_SELECT && inst.op != TG_OP_BITCAST;
    if (computes && (!sdk::has_op(target_, inst.op) || emulated ||
                     is_emulated(target_, original(inst, 0).dtype))) {
      return narrow(compute_wide(inst), inst.dtype);
    }
    return copy(inst, emulated ? +TG_U16 : +inst.dtype);
  }

  /// The instruction with Float32 for each half type.
  Value compute_wide(const tg_inst& inst) {
    const Value a = widen(inst, 0);
    const Value b = widen(inst, 1);
    if (inst.op == TG_OP_CAST) {
      return builder_.cast(a, static_cast<DType>(sdk::is_half(inst.dtype) ? +TG_F32 : +inst.dtype));
    }
    if (sdk::has_op(target_, inst.op)) return builder_.apply(inst.op, a, b, widen(inst, 2));
    return expand_function(builder_, target_, inst.op, a, b);
  }

  Value widen(const tg_inst& inst, int slot) {
    const Expr x = operand(inst, slot);
    if (!x.value) return {};
    const int dtype = original(inst, slot).dtype;
    if (!sdk::is_half(dtype)) return x.value;
    if (!is_emulated(target_, dtype)) return x.cast(DType::Float32).value;
    const Expr bits = x.cast(DType::UInt32);
    return (dtype == TG_F16 ? decode_float16(bits) : bits << 16).bitcast(DType::Float32).value;
  }

  Value narrow(Value value, int dtype) {
    if (!is_emulated(target_, dtype)) return builder_.cast(value, static_cast<DType>(dtype));
    const Expr x{&builder_, value};
    return (dtype == TG_F16 ? encode_float16(x) : encode_bfloat16(x)).cast(DType::UInt16).value;
  }
};

bool is_missing_float(const tg_inst& inst, const tg_target& target) {
  return !sdk::has_op(target, inst.op) || is_emulated(target, inst.dtype);
}

bool has_any(const Kernel& kernel, const tg_target& target,
             bool (*is_missing)(const tg_inst&, const tg_target&)) {
  return std::ranges::any_of(kernel.insts,
                             [&](const tg_inst& inst) { return is_missing(inst, target); });
}

}  // namespace

bool lacks_integers(const Kernel& kernel, const tg_target& target) {
  return has_any(kernel, target, is_missing_narrow) || has_any(kernel, target, is_missing_wide) ||
         (!sdk::has_dtype(target, TG_U16) &&
          std::ranges::any_of(kernel.insts, sdk::is_half, &tg_inst::dtype));
}

Kernel legalize(const Kernel& kernel, const tg_target& target) {
  if (!sdk::has_dtype(target, TG_F64) &&
      std::ranges::count(kernel.insts, TG_F64, &tg_inst::dtype) > 0)
    fail("this device has no float64, which the kernel {} needs; convert to float32 first",
         kernel.name);
  Kernel legal =
      has_any(kernel, target, is_missing_float) ? FloatPass(kernel, target).run() : kernel;
  if (has_any(legal, target, is_missing_narrow)) legal = legalize_narrow(legal, target);
  if (has_any(legal, target, is_missing_wide)) legal = legalize_wide(legal, target);
  return legal;
}

}  // namespace tg::ir

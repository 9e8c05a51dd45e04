#include <algorithm>

#include "lower/ir.hpp"
#include "lower/transcendental.hpp"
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

/// Copies a kernel. A half type that the target lacks is held as its bits, in a UInt16.
class Legalizer {
 public:
  Legalizer(const Kernel& kernel, const tg_target& target) : kernel_(kernel), target_(target) {}

  Kernel run() {
    for (const tg_inst& inst : kernel_.insts) values_.push_back(rewrite(inst));
    Kernel legal = builder_.finish(kernel_.name);
    legal.binding_access = kernel_.binding_access;
    legal.scalar_count = kernel_.scalar_count;
    legal.group_size = kernel_.group_size;
    return legal;
  }

 private:
  Value rewrite(const tg_inst& inst) {
    if (inst.op == TG_OP_SHUFFLE) {
      const auto picks = std::span(kernel_.table).subspan(inst.imm, inst.lanes);
      return builder_.shuffle(values_.at(inst.args[0]), values_.at(inst.args[1]), picks);
    }
    if (inst.op == TG_OP_IOTA && is_emulated(target_, inst.dtype)) {
      return narrow(builder_.iota(DType::Float32, inst.lanes), inst.dtype);
    }
    const bool computes =
        sdk::is_arithmetic(inst.op) && inst.op != TG_OP_SELECT && inst.op != TG_OP_BITCAST;
    if (computes && (!sdk::has_op(target_, inst.op) || is_emulated(target_, inst.dtype) ||
                     is_emulated(target_, kernel_.insts.at(inst.args[0]).dtype))) {
      return narrow(compute_wide(inst), inst.dtype);
    }
    tg_inst copy = inst;
    if (is_emulated(target_, copy.dtype)) copy.dtype = TG_U16;
    for (std::uint32_t& operand : copy.args) {
      if (operand != TG_NO_VALUE) operand = values_.at(operand).id;
    }
    return builder_.append(copy);
  }

  /// The instruction with Float32 for each half type.
  Value compute_wide(const tg_inst& inst) {
    const Value a = widen(inst.args[0]);
    const Value b = widen(inst.args[1]);
    if (inst.op == TG_OP_CAST) {
      return builder_.cast(a, static_cast<DType>(sdk::is_half(inst.dtype) ? +TG_F32 : +inst.dtype));
    }
    if (sdk::has_op(target_, inst.op)) return builder_.apply(inst.op, a, b, widen(inst.args[2]));
    return expand_function(builder_, target_, inst.op, a, b);
  }

  Value widen(std::uint32_t operand) {
    if (operand == TG_NO_VALUE) return {};
    const int dtype = kernel_.insts.at(operand).dtype;
    const Expr x{&builder_, values_.at(operand)};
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

  const Kernel& kernel_;
  const tg_target& target_;
  Builder builder_;
  /// What each instruction of the kernel became.
  std::vector<Value> values_;
};

}  // namespace

Kernel legalize(const Kernel& kernel, const tg_target& target) {
  const auto is_legal = [&](const tg_inst& inst) {
    return sdk::has_op(target, inst.op) && !is_emulated(target, inst.dtype);
  };
  return std::ranges::all_of(kernel.insts, is_legal) ? kernel : Legalizer(kernel, target).run();
}

}  // namespace tg::ir

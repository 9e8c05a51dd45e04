// The emitter's arithmetic. Nothing here yields poison or traps, whatever the operands.
#include <cmath>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/llvm_emitter.hpp"

namespace tg::sdk {
namespace {

[[noreturn]] void refuse(const tg_inst& inst) {
  throw Failure(TG_INVALID_ARGUMENT, "cannot compile " + std::string(op_info(inst.op).name) +
                                         " of " + std::string(dtype_name(inst.dtype)));
}

int widened(int dtype) { return is_half(dtype) ? TG_F32 : dtype; }

std::string half_type(int dtype, int lanes) {
  const std::string element = dtype == TG_F16 ? "half" : "bfloat";
  return lanes == 1 ? element : "<" + std::to_string(lanes) + " x " + element + ">";
}

}  // namespace

LlvmValue LlvmEmitter::binary(std::string_view operation, const LlvmValue& a, const LlvmValue& b) {
  return emit(a.type, {operation, a.typed(), ",", b.name});
}

LlvmValue LlvmEmitter::compare(std::string_view test, const LlvmValue& a, const LlvmValue& b,
                               int lanes) {
  return emit(type_of(TG_BOOL, lanes), {test, a.typed(), ",", b.name});
}

LlvmValue LlvmEmitter::select(const LlvmValue& condition, const LlvmValue& yes,
                              const LlvmValue& no) {
  return emit(yes.type, {"select", condition.typed(), ",", yes.typed(), ",", no.typed()});
}

LlvmValue LlvmEmitter::arithmetic(const tg_inst& inst, Operands operands) {
  const int dtype = source(inst, 0).dtype;
  if (inst.op == TG_OP_SELECT) return select(operands[0], operands[1], operands[2]);
  if (inst.op == TG_OP_BITCAST)
    return convert("bitcast", operands[0], type_of(inst.dtype, inst.lanes));
  if (is_half(dtype)) {
    for (LlvmValue& operand : operands) {
      operand = convert("fpext", convert("bitcast", operand, half_type(dtype, inst.lanes)),
                        type_of(TG_F32, inst.lanes));
    }
  }
  tg_inst wide = inst;
  wide.dtype = widened(inst.dtype);
  LlvmValue result;
  if (!emit_own(wide, operands, result)) {
    result = inst.op == TG_OP_CAST ? cast(operands[0], widened(dtype), wide.dtype, inst.lanes)
             : is_float(dtype)     ? float_arithmetic(inst, operands)
                                   : integer_arithmetic(inst, dtype, operands);
  }
  if (!is_half(inst.dtype)) return result;
  return convert("bitcast", convert("fptrunc", result, half_type(inst.dtype, inst.lanes)),
                 type_of(inst.dtype, inst.lanes));
}

LlvmValue LlvmEmitter::float_arithmetic(const tg_inst& inst, const Operands& operands) {
  const LlvmValue& a = operands.front();
  const LlvmValue& b = operands.back();
  switch (inst.op) {
    case TG_OP_NEG: return emit(a.type, {"fneg", a.typed()});
    case TG_OP_ABS: return call(a.type, "@llvm.fabs", operands);
    case TG_OP_SQRT: return call(a.type, "@llvm.sqrt", operands);
    case TG_OP_FLOOR: return call(a.type, "@llvm.floor", operands);
    case TG_OP_CEIL: return call(a.type, "@llvm.ceil", operands);
    case TG_OP_TRUNC: return call(a.type, "@llvm.trunc", operands);
    case TG_OP_RINT: return call(a.type, "@llvm.rint", operands);
    case TG_OP_ADD: return binary("fadd", a, b);
    case TG_OP_SUB: return binary("fsub", a, b);
    case TG_OP_MUL: return binary("fmul", a, b);
    case TG_OP_DIV: return binary("fdiv", a, b);
    case TG_OP_MAX:
    case TG_OP_MIN: return float_extreme(inst, a, b);
    case TG_OP_EQ: return compare("fcmp oeq", a, b, inst.lanes);
    case TG_OP_NE: return compare("fcmp une", a, b, inst.lanes);
    case TG_OP_LT: return compare("fcmp olt", a, b, inst.lanes);
    case TG_OP_LE: return compare("fcmp ole", a, b, inst.lanes);
    case TG_OP_MULADD:
      if ((target_.flags & TG_TARGET_FMA) != 0) return call(a.type, "@llvm.fma", operands);
      return binary("fadd", binary("fmul", a, operands[1]), operands[2]);
    default: refuse(inst);
  }
}

/// llvm.maximum also orders the zeros, which takes x86 five instructions. This takes two, or one
/// beside a constant: `a > b ? a : b` already keeps a NaN in b.
LlvmValue LlvmEmitter::float_extreme(const tg_inst& inst, LlvmValue a, LlvmValue b) {
  const auto is_number = [&](int slot) {
    const tg_inst* operand = &source(inst, slot);
    if (operand->op == TG_OP_SPLAT) operand = &source(*operand, 0);
    return operand->op == TG_OP_CONST && !std::isnan(float_from_bits(inst.dtype, operand->imm));
  };
  if (is_number(1)) std::swap(a, b);
  LlvmValue extreme =
      select(compare(inst.op == TG_OP_MAX ? "fcmp ogt" : "fcmp olt", a, b, inst.lanes), a, b);
  if (is_number(0) || is_number(1)) return extreme;
  return select(compare("fcmp ord", a, a, inst.lanes), extreme, a);
}

LlvmValue LlvmEmitter::integer_arithmetic(const tg_inst& inst, int dtype,
                                          const Operands& operands) {
  const LlvmValue& a = operands.front();
  const LlvmValue& b = operands.back();
  const bool has_sign = is_signed(dtype);
  const auto shift = [&](std::string_view operation) {
    return binary(operation, a, binary("and", b, constant(dtype, inst.lanes, bit_size(dtype) - 1)));
  };
  switch (inst.op) {
    case TG_OP_NEG: return binary("sub", constant(dtype, inst.lanes, 0), a);
    case TG_OP_ABS: return has_sign ? call(a.type, "@llvm.abs", {a, {"i1", "false"}}) : a;
    case TG_OP_NOT: return binary("xor", a, constant(dtype, inst.lanes, ~std::uint64_t{0}));
    case TG_OP_ADD: return binary("add", a, b);
    case TG_OP_SUB: return binary("sub", a, b);
    case TG_OP_MUL: return binary("mul", a, b);
    case TG_OP_DIV:
    case TG_OP_REM: return divide(inst, a, b);
    case TG_OP_MAX: return call(a.type, has_sign ? "@llvm.smax" : "@llvm.umax", operands);
    case TG_OP_MIN: return call(a.type, has_sign ? "@llvm.smin" : "@llvm.umin", operands);
    case TG_OP_AND: return binary("and", a, b);
    case TG_OP_OR: return binary("or", a, b);
    case TG_OP_XOR: return binary("xor", a, b);
    case TG_OP_SHL: return shift("shl");
    case TG_OP_SHR: return shift(has_sign ? "ashr" : "lshr");
    case TG_OP_EQ: return compare("icmp eq", a, b, inst.lanes);
    case TG_OP_NE: return compare("icmp ne", a, b, inst.lanes);
    case TG_OP_LT: return compare(has_sign ? "icmp slt" : "icmp ult", a, b, inst.lanes);
    case TG_OP_LE: return compare(has_sign ? "icmp sle" : "icmp ule", a, b, inst.lanes);
    default: refuse(inst);
  }
}

/// The divisors that could trap, 0 and -1, become 1. With a constant, LLVM folds all this away.
LlvmValue LlvmEmitter::divide(const tg_inst& inst, const LlvmValue& a, const LlvmValue& b) {
  const bool has_sign = is_signed(inst.dtype);
  const LlvmValue one = constant(inst.dtype, inst.lanes, 1);
  const LlvmValue traps = compare("icmp ule", has_sign ? binary("add", b, one) : b,
                                  constant(inst.dtype, inst.lanes, has_sign ? 1 : 0), inst.lanes);
  const LlvmValue divisor = select(traps, one, b);
  if (inst.op == TG_OP_REM) return binary(has_sign ? "srem" : "urem", a, divisor);
  const LlvmValue quotient = binary(has_sign ? "sdiv" : "udiv", a, divisor);
  return select(traps, binary("mul", a, b), quotient);
}

LlvmValue LlvmEmitter::cast(const LlvmValue& value, int from, int to, int lanes) {
  const std::string type = type_of(to, lanes);
  const bool narrows = bit_size(to) < bit_size(from);
  if (to == TG_BOOL) {
    return compare(is_float(from) ? "fcmp une" : "icmp ne", value, constant(from, lanes, 0), lanes);
  }
  if (!is_float(from)) {
    if (is_float(to)) return convert(is_signed(from) ? "sitofp" : "uitofp", value, type);
    return convert(narrows ? "trunc" : is_signed(from) ? "sext" : "zext", value, type);
  }
  if (is_float(to)) return convert(narrows ? "fptrunc" : "fpext", value, type);
  // By way of a wider signed type, so that -1.0 wraps to 255 as it does in PyTorch.
  const std::string whole = type_of(to < TG_U32 || to == TG_I32 ? TG_I32 : TG_I64, lanes);
  LlvmValue result = convert("fptosi", value, whole);
  if (to == TG_U64) {
    const LlvmValue negative = compare("fcmp olt", value, constant(from, lanes, 0), lanes);
    result = select(negative, result, convert("fptoui", value, whole));
  }
  return convert("trunc", emit(whole, {"freeze", result.typed()}), type);
}

}  // namespace tg::sdk

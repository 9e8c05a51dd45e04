#include "vector_unit.hpp"

#include <algorithm>

#include "tg/sdk/kernel.hpp"

namespace tg::ascend {
namespace {

constexpr bool is_byte(int dtype) { return dtype == TG_U8 || dtype == TG_I8; }
constexpr bool is_word(int dtype) { return dtype == TG_U32 || dtype == TG_I32; }
constexpr bool fits_half(int dtype) { return is_byte(dtype) || dtype == TG_F16; }

/// The signed integer of a dtype's size.
constexpr int bits_dtype(int dtype) { return sdk::byte_size(dtype) == 2 ? TG_I16 : TG_I32; }

std::string_view rounding_of(int from, int to) {
  if (from == TG_F32 && sdk::is_integer(to)) return "TRUNC";
  return to == TG_BF16 || from == TG_I64 ? "RINT" : "NONE";
}

}  // namespace

std::string_view instruction_of(int op) {
  constexpr std::array names{"Add", "Sub", "Mul", "Div", "", "Max", "Min"};
  return names.at(op - TG_OP_ADD);
}

Tile Tile::as(int other) const {
  if (other == dtype) return *this;
  if (is_scalar)
    return {fmt::format("tg_bits<{}>({})", scalar_dialect().types[other], text), other, true};
  if (text.starts_with('@'))
    return {text.substr(0, text.rfind('_') + 1).append(sdk::dtype_name(other)), other};
  return {fmt::format("{}.ReinterpretCast<{}>()", text, element_type(other)), other};
}

Tile VectorUnit::temporary(int dtype) {
  lane_bytes_ = std::max(lane_bytes_, sdk::byte_size(dtype));
  return {fmt::format("@{}@_{}", temporaries_++, sdk::dtype_name(dtype)), dtype};
}

Tile VectorUnit::constant(int dtype, double value) {
  if (!sdk::is_float(dtype)) {
    return {fmt::format("({}){}", element_type(dtype), static_cast<std::int64_t>(value)), dtype,
            true};
  }
  const int bits = bits_dtype(dtype);
  return Tile{fmt::format("({}){:#x}", element_type(bits), sdk::float_to_bits(dtype, value)), bits,
              true}
      .as(dtype);
}

Tile VectorUnit::call(std::string_view name, int dtype, const std::string& arguments) {
  Tile result = temporary(dtype);
  add_line(code, "{}({}, {});", name, result.text, arguments);
  return result;
}

Tile VectorUnit::spread(const Tile& value) {
  if (!value.is_scalar) return value;
  const int dtype = value.dtype;
  if (dtype == TG_BOOL || is_byte(dtype))
    return cast({fmt::format("(half)(float)(int32_t){}", value.text), TG_F16, true}, dtype);
  require(sdk::byte_size(dtype) <= 4);
  const int held = dtype == TG_BF16 ? TG_U16 : dtype;
  return call("Duplicate", held, value.text + ", n").as(dtype);
}

Tile VectorUnit::convert(const Tile& value, int dtype) {
  const int from = value.dtype;
  if (from == dtype) return spread(value);
  if (from == TG_BOOL) {
    return convert(select(value, constant(choice_dtype(), 1), constant(choice_dtype(), 0)), dtype);
  }
  if (dtype == TG_BOOL) return compare(TG_OP_NE, value, constant(from, 0));
  if (!holds(core_.casts[from], dtype)) {
    const int between = is_byte(from) || (is_byte(dtype) && from == TG_F32) ? TG_F16 : TG_F32;
    if (between != from && between != dtype) return convert(convert(value, between), dtype);
    require(false);
  }
  return call(
      "Cast", dtype,
      fmt::format("{}, RoundMode::CAST_{}, n", spread(value).text, rounding_of(from, dtype)));
}

/// The instruction saturates where the opcode wraps, and rounds on the way to a byte.
Tile VectorUnit::cast(const Tile& value, int dtype) {
  const int from = value.dtype;
  if (sdk::is_integer(from) && sdk::is_integer(dtype)) {
    if (sdk::byte_size(from) == sdk::byte_size(dtype)) return spread(value).as(dtype);
    require(sdk::byte_size(from) < sdk::byte_size(dtype) &&
            (!is_word(from) || holds(core_.casts[from], dtype)));
  }
  require(!is_byte(dtype) || !sdk::is_float(from) || value.is_scalar);
  return convert(value, dtype);
}

int VectorUnit::working_dtype(int dtype, std::uint64_t set) {
  if (holds(set, dtype)) return dtype;
  if (is_byte(dtype) && holds(set, TG_F16)) return TG_F16;
  require(sdk::byte_size(dtype) <= 2 && holds(set, TG_F32));
  return TG_F32;
}

Tile VectorUnit::arithmetic(int op, Tile a, Tile b) {
  const int dtype = a.dtype;
  const bool wraps = sdk::is_integer(dtype) && op != TG_OP_MAX && op != TG_OP_MIN;
  const int working =
      wraps ? bits_dtype(dtype)
            : working_dtype(dtype, op == TG_OP_DIV ? core_.division : core_.arithmetic);
  if (wraps) {
    require(op != TG_OP_DIV && holds(core_.arithmetic, working) &&
            sdk::byte_size(working) == sdk::byte_size(dtype));
    a = a.as(working);
    b = b.as(working);
  }
  const bool commutes = op == TG_OP_ADD || op == TG_OP_MUL;
  if (commutes && a.is_scalar) std::swap(a, b);
  const bool takes_scalar =
      commutes && b.is_scalar && b.dtype == working && holds(core_.with_scalar, working);
  a = convert(a, working);
  if (!takes_scalar) b = convert(b, working);
  const Tile result = call(std::string(instruction_of(op)) + (takes_scalar ? "s" : ""), working,
                           fmt::format("{}, {}, n", a.text, b.text));
  return wraps ? result.as(dtype) : convert(result, dtype);
}

Tile VectorUnit::unary(int op, const Tile& a) {
  const int dtype = a.dtype;
  if (op == TG_OP_NEG) return arithmetic(TG_OP_MUL, a, constant(dtype, -1));
  if (!sdk::is_float(dtype))
    return sdk::is_signed(dtype) ? arithmetic(TG_OP_MAX, a, unary(TG_OP_NEG, a)) : spread(a);
  if (op == TG_OP_ABS || op == TG_OP_SQRT) {
    const int working = working_dtype(dtype, op == TG_OP_ABS ? core_.abs : core_.division);
    return convert(
        call(op == TG_OP_ABS ? "Abs" : "Sqrt", working, convert(a, working).text + ", n"), dtype);
  }
  constexpr std::array modes{"FLOOR", "CEIL", "TRUNC", "RINT"};
  require(holds(core_.casts[TG_F32], TG_F32));
  return convert(call("Cast", TG_F32,
                      fmt::format("{}, RoundMode::CAST_{}, n", convert(a, TG_F32).text,
                                  modes.at(op - TG_OP_FLOOR))),
                 dtype);
}

/// The instructions have only 16-bit types, and there is none for XOR.
Tile VectorUnit::bitwise(int op, const Tile& a, const Tile& b) {
  if (op == TG_OP_XOR) {
    const Tile either = bitwise(TG_OP_OR, a, b);
    return bitwise(TG_OP_AND, either, bitwise(TG_OP_NOT, bitwise(TG_OP_AND, a, b)));
  }
  std::string arguments = spread(a).as(TG_U16).text + ", ";
  if (op != TG_OP_NOT) arguments += spread(b).as(TG_U16).text + ", ";
  lane_bytes_ = std::max(lane_bytes_, sdk::byte_size(a.dtype));
  arguments += a.dtype != TG_BOOL    ? fmt::format("(n * {} + 1) / 2", sdk::byte_size(a.dtype))
               : core_.selects_tiles ? "TILE / 16"
                                     : "TILE / 4";
  return call(op == TG_OP_NOT   ? "Not"
              : op == TG_OP_AND ? "And"
                                : "Or",
              TG_U16, arguments)
      .as(a.dtype);
}

Tile VectorUnit::shift(int op, const Tile& a, const Tile& amount) {
  require(amount.is_scalar && holds(core_.shift, a.dtype));
  return call(op == TG_OP_SHL ? "ShiftLeft" : "ShiftRight", a.dtype,
              fmt::format("{}, ({})({} & {}), n", spread(a).text, element_type(a.dtype),
                          amount.text, sdk::bit_size(a.dtype) - 1));
}

Tile VectorUnit::compare(int op, const Tile& a, const Tile& b) {
  if (a.dtype == TG_BOOL) {
    const Tile differs = bitwise(TG_OP_XOR, a, b);
    return op == TG_OP_NE ? differs : bitwise(TG_OP_NOT, differs);
  }
  if (is_word(a.dtype)) return compare_words(op, a, b);
  // This is true of a NaN whatever the instruction's NE makes of one.
  if (op == TG_OP_NE) return bitwise(TG_OP_NOT, compare(TG_OP_EQ, a, b));
  const int working = choice_dtype();
  require(working == TG_F32 ? sdk::byte_size(a.dtype) <= 4 : fits_half(a.dtype));
  const Tile left = convert(a, working);
  return call("tg_compare", TG_BOOL,
              fmt::format("{}, {}, CMPMODE::{}, n", left.text, convert(b, working).text,
                          op == TG_OP_EQ   ? "EQ"
                          : op == TG_OP_LT ? "LT"
                                           : "LE"));
}

/// No float holds every integer of 32 bits, but only zero converts to zero.
Tile VectorUnit::compare_words(int op, Tile a, Tile b) {
  const bool orders = op == TG_OP_LT || op == TG_OP_LE;
  for (Tile* operand : {&a, &b}) {
    const bool needs_sign = orders && operand->dtype == TG_U32;
    *operand = operand->as(TG_I32);
    if (needs_sign) *operand = arithmetic(TG_OP_ADD, *operand, constant(TG_I32, INT32_MIN));
  }
  const Tile gap =
      arithmetic(TG_OP_SUB, orders ? arithmetic(TG_OP_MIN, a, b) : a, op == TG_OP_LE ? a : b);
  return compare(op == TG_OP_EQ || op == TG_OP_LE ? TG_OP_EQ : TG_OP_NE, convert(gap, TG_F32),
                 constant(TG_F32, 0));
}

Tile VectorUnit::select(const Tile& mask, const Tile& a, const Tile& b) {
  const int dtype = a.dtype, working = choice_dtype();
  if (dtype == TG_BOOL) {
    const Tile taken = bitwise(TG_OP_AND, mask, a);
    return bitwise(TG_OP_OR, taken, bitwise(TG_OP_AND, bitwise(TG_OP_NOT, mask), b));
  }
  const bool moves_bits = sdk::byte_size(dtype) == sdk::byte_size(working);
  require(sdk::byte_size(dtype) <= sdk::byte_size(working));
  std::string arguments = spread(mask).text;
  for (const Tile* value : {&a, &b})
    arguments += ", " + (moves_bits ? spread(*value).as(working) : convert(*value, working)).text;
  const Tile result = call("tg_select", working, arguments + ", n");
  return moves_bits ? result.as(dtype) : convert(result, dtype);
}

Tile VectorUnit::apply(int op, int dtype, const Operands& operands) {
  const auto& [a, b, c] = operands;
  switch (op) {
    case TG_OP_CAST: return cast(spread(a), dtype);
    case TG_OP_BITCAST: return spread(a).as(dtype);
    case TG_OP_SELECT: return select(a, b, c);
    case TG_OP_NOT:
    case TG_OP_AND:
    case TG_OP_OR:
    case TG_OP_XOR: return bitwise(op, a, b);
    case TG_OP_SHL:
    case TG_OP_SHR: return shift(op, a, b);
    case TG_OP_MULADD: {
      const auto wide = [&](const Tile& x) { return x.dtype == TG_F32 ? x : convert(x, TG_F32); };
      const Tile left = wide(a);
      const Tile product = arithmetic(TG_OP_MUL, left, wide(b));
      return convert(arithmetic(TG_OP_ADD, product, wide(c)), dtype);
    }
    default: break;
  }
  if (sdk::is_comparison(op)) return compare(op, a, b);
  if (op >= TG_OP_NEG && op <= TG_OP_RINT) return unary(op, a);
  if (op >= TG_OP_ADD && op <= TG_OP_MIN && op != TG_OP_REM) return arithmetic(op, a, b);
  require(false);
  return temporary(dtype);
}

bool VectorUnit::can_apply(const Core& core, int op, int dtype, const Operands& operands) {
  VectorUnit trial(core);
  trial.apply(op, dtype, operands);
  return !trial.has_failed();
}

}  // namespace tg::ascend

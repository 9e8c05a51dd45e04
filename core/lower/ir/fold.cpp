#include "lower/ir/fold.hpp"

#include "graph/check.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::ir {

std::int64_t fold_integers(int opcode, int dtype, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const bool is_signed = sdk::is_signed(dtype);
  const bool less = is_signed ? a < b : x < y;
  const std::uint64_t shift = y % sdk::bit_size(dtype);
  const auto wrap = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  switch (opcode) {
    case TG_OP_NEG: return wrap(0 - x);
    case TG_OP_ABS: return is_signed && a < 0 ? wrap(0 - x) : a;
    case TG_OP_NOT: return ~a;
    case TG_OP_ADD: return wrap(x + y);
    case TG_OP_SUB: return wrap(x - y);
    case TG_OP_MUL: return wrap(x * y);
    case TG_OP_DIV:
      if (b == 0) return 0;
      if (!is_signed) return wrap(x / y);
      return b == -1 ? wrap(0 - x) : a / b;
    case TG_OP_REM:
      if (b == 0) return 0;
      if (!is_signed) return wrap(x % y);
      return b == -1 ? 0 : a % b;
    case TG_OP_MAX: return less ? b : a;
    case TG_OP_MIN: return less ? a : b;
    case TG_OP_AND: return a & b;
    case TG_OP_OR: return a | b;
    case TG_OP_XOR: return a ^ b;
    case TG_OP_SHL: return wrap(x << shift);
    case TG_OP_SHR: return is_signed ? a >> shift : wrap(x >> shift);
    case TG_OP_EQ: return a == b;
    case TG_OP_NE: return a != b;
    case TG_OP_LT: return less;
    case TG_OP_LE: return less || a == b;
    default:
      fail("internal error in tg, please report it: {} of {}", sdk::op_info(opcode).name,
           sdk::dtype_name(dtype));
  }
}

}  // namespace tg::ir

#pragma once

#include <cstdint>

namespace tg::ir {

/// An arithmetic opcode on integer or Bool constants of `dtype`. The result is not yet wrapped.
std::int64_t fold_integers(int opcode, int dtype, std::int64_t a, std::int64_t b);

}  // namespace tg::ir

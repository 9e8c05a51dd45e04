#pragma once

#include <cstdint>

namespace tg::ref {

/// One lane: the value's bits, and zeros above them.
using Word = std::uint64_t;

/// An arithmetic instruction with its operands at hand.
struct Operation {
  int op;
  int lanes;
  int operand_dtype;
  int result_dtype;
  /// Whether MULADD rounds once.
  bool fused;
  const Word* a;
  const Word* b;
  const Word* c;
  Word* result;
};

void compute(const Operation& operation);

/// CAST.
Word convert(Word value, int from, int to);

}  // namespace tg::ref

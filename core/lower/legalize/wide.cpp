// A 64-bit integer is held as two UInt32, and lies in memory as two.
#include <map>

#include "graph/check.hpp"
#include "lower/legalize/pass.hpp"
#include "lower/legalize/word_pair.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ir {
namespace {

/// The lower word stands for the value, and the upper is kept here.
class WidePass final : public LegalizePass {
 public:
  using LegalizePass::LegalizePass;

 private:
  bool is_wide(const tg_inst& inst) const { return is_missing_wide(inst, target_); }
  bool has_wide(const tg_inst& inst, int slot) const {
    return inst.args[slot] != TG_NO_VALUE && is_wide(original(inst, slot));
  }

  WordPair pair(const tg_inst& inst, int slot) {
    const Expr low = operand(inst, slot);
    return {low, has_wide(inst, slot) ? low.with(upper_.at(&original(inst, slot))) : low};
  }

  Value rewrite(const tg_inst& inst) override {
    if (!is_wide(inst)) return has_wide(inst, 0) ? consume(inst) : copy(inst, inst.dtype);
    if (sdk::is_memory(inst.op)) {
      tg_inst words = inst;
      if (inst.op != TG_OP_BUFFER) words.imm *= 2;
      return copy(words, TG_U32);
    }
    const WordPair result = produce(inst);
    upper_[&inst] = builder_.splat(result.high.value, inst.lanes);
    return builder_.splat(result.low.value, inst.lanes);
  }

  /// The instruction on the lower words, and again on the upper ones.
  WordPair on_each_word(const tg_inst& inst) {
    std::array<Value, 4> lows;
    std::array<Value, 4> highs;
    for (int slot = 0; slot < 4; ++slot) {
      lows[slot] = pair(inst, slot).low.value;
      highs[slot] = pair(inst, slot).high.value;
    }
    const auto emit = [&](const std::array<Value, 4>& words) -> Expr {
      if (sdk::is_arithmetic(inst.op))
        return {&builder_, builder_.apply(inst.op, words[0], words[1], words[2])};
      if (inst.op == TG_OP_SPLAT) return {&builder_, words[0]};
      return {&builder_, copy(inst, is_wide(inst) ? +TG_U32 : +inst.dtype, words)};
    };
    return {emit(lows), emit(highs)};
  }

  WordPair produce(const tg_inst& inst) {
    const auto of = [&](Value value) { return Expr{&builder_, value}; };
    switch (inst.op) {
      case TG_OP_CONST:
        return {of(builder_.constant_bits(DType::UInt32, inst.imm)),
                of(builder_.constant_bits(DType::UInt32, inst.imm >> 32))};
      case TG_OP_SCALAR:
        return {of(copy(inst, TG_U32)),
                of(copy({.op = TG_OP_SCALAR_HIGH, .lanes = 1, .imm = inst.imm}, TG_U32, {}))};
      case TG_OP_IOTA: return WordPair::extend(of(copy(inst, TG_U32)));
      case TG_OP_LOAD: {
        const Expr at = element_indices(inst) * 2;
        const auto load = [&](Expr word) {
          return of(builder_.load(operand(inst, 0).value, word.value, inst.lanes,
                                  operand(inst, 2).value));
        };
        return {load(at), load(at + 1)};
      }
      case TG_OP_CAST:
      case TG_OP_BITCAST:
        if (has_wide(inst, 0)) return pair(inst, 0);
        return sdk::is_float(original(inst, 0).dtype) ? WordPair::truncate_float(operand(inst, 0))
                                                      : WordPair::extend(operand(inst, 0));
      default: return compute(inst);
    }
  }

  WordPair compute(const tg_inst& inst) {
    const bool is_signed = sdk::is_signed(inst.dtype);
    const WordPair a = pair(inst, 0);
    const WordPair b = pair(inst, 1);
    switch (inst.op) {
      case TG_OP_NEG: return -a;
      case TG_OP_ABS: return is_signed ? a.negated_if(a.is_negative()) : a;
      case TG_OP_ADD: return a + b;
      case TG_OP_SUB: return a - b;
      case TG_OP_MUL: return a * b;
      case TG_OP_DIV: return a.quotient(b, is_signed);
      case TG_OP_REM: return a.remainder(b, is_signed);
      case TG_OP_MAX: return WordPair::choose(a.is_less(b, is_signed), b, a);
      case TG_OP_MIN: return WordPair::choose(a.is_less(b, is_signed), a, b);
      case TG_OP_SHL: return a.shift_left(b.low);
      case TG_OP_SHR: return a.shift_right(b.low, is_signed);
      default:
        ensure(inst.op > TG_OP_LOCAL_ID && inst.op != TG_OP_LOOP && inst.op < TG_OP_FRAGMENT_FILL,
               "ids, counters and folds have a type of the Target's");
        return on_each_word(inst);
    }
  }

  /// An instruction whose first operand is wide, and whose value is not.
  Value consume(const tg_inst& inst) {
    if (inst.op == TG_OP_PREFETCH) return {};
    if (inst.op == TG_OP_STORE) {
      const Value memory = operand(inst, 0).value;
      const Expr at = element_indices(inst) * 2;
      builder_.store(memory, at.value, pair(inst, 2).low.value, operand(inst, 3).value);
      builder_.store(memory, (at + 1).value, pair(inst, 2).high.value, operand(inst, 3).value);
      return {};
    }
    const bool is_signed = sdk::is_signed(original(inst, 0).dtype);
    const WordPair a = pair(inst, 0);
    const WordPair b = pair(inst, 1);
    switch (inst.op) {
      case TG_OP_CAST: {
        const Expr word = sdk::is_float(inst.dtype) ? a.to_float(is_signed)
                          : inst.dtype == TG_BOOL   ? a.low | a.high
                                                    : a.low;
        return word.cast(static_cast<DType>(inst.dtype)).value;
      }
      case TG_OP_EQ: return (equals(a.low, b.low) & equals(a.high, b.high)).value;
      case TG_OP_NE: return (differs(a.low, b.low) | differs(a.high, b.high)).value;
      case TG_OP_LT: return a.is_less(b, is_signed).value;
      case TG_OP_LE: return b.is_less(a, is_signed).apply(TG_OP_NOT).value;
      default: return on_each_word(inst).low.value;
    }
  }

  std::map<const tg_inst*, Value> upper_;
};

}  // namespace

bool is_missing_wide(const tg_inst& inst, const tg_target& target) {
  return (inst.dtype == TG_I64 || inst.dtype == TG_U64) && !sdk::has_dtype(target, inst.dtype);
}

Kernel legalize_wide(const Kernel& kernel, const tg_target& target) {
  return WidePass(kernel, target).run();
}

}  // namespace tg::ir

// A narrow integer is held as the Int32 or UInt32 of the same value.
#include <set>

#include "lower/legalize/pass.hpp"
#include "tg/sdk/alignment.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ir {
namespace {

bool lacks_narrow(const tg_target& target, int dtype) {
  return dtype >= TG_U8 && dtype <= TG_I16 && !sdk::has_dtype(target, dtype);
}

DType holder_of(int dtype) { return sdk::is_signed(dtype) ? DType::Int32 : DType::UInt32; }

/// The value of the dtype that is in the low bits of `x`.
Expr wrap_to(int dtype, Expr x) {
  if (dtype == TG_BOOL) return differs(x & 0xFF, 0);
  x = x.cast(holder_of(dtype));
  const int unused = 32 - sdk::bit_size(dtype);
  return sdk::is_signed(dtype) ? (x << unused) >> unused : x & (UINT32_MAX >> unused);
}

class NarrowPass final : public LegalizePass {
 public:
  using LegalizePass::LegalizePass;

 private:
  Value rewrite(const tg_inst& inst) override {
    if (sdk::is_memory(inst.op) && is_missing_narrow(inst, target_)) return declare(inst);
    if (inst.op == TG_OP_LOAD || inst.op == TG_OP_STORE || inst.op == TG_OP_PREFETCH) {
      if (is_missing_narrow(original(inst, 0), target_)) return access(inst);
    }
    if (!lacks_narrow(target_, inst.dtype)) return copy(inst, inst.dtype);
    const DType holder = holder_of(inst.dtype);
    const Expr a = operand(inst, 0);
    const auto wrapped = [&](Expr x) { return wrap_to(inst.dtype, x).value; };
    switch (inst.op) {
      case TG_OP_CONST:
        return builder_.integer(holder, sdk::integer_from_bits(inst.dtype, inst.imm));
      case TG_OP_CAST:
      case TG_OP_BITCAST: return wrapped(a.cast(DType::Int32));
      case TG_OP_SHL:
      case TG_OP_SHR:
        return wrapped(a.apply(inst.op, operand(inst, 1) & (sdk::bit_size(inst.dtype) - 1)));
      case TG_OP_SCALAR:
      case TG_OP_NEG:
      case TG_OP_ABS:
      case TG_OP_NOT:
      case TG_OP_ADD:
      case TG_OP_SUB:
      case TG_OP_MUL:
      case TG_OP_DIV: return wrapped(a.with(copy(inst, static_cast<int>(holder))));
      default: return copy(inst, static_cast<int>(holder));
    }
  }

  /// Whether all PRIVATE, or all SHARED, memory fits with a word for each narrow element.
  bool has_room_to_spread(int opcode) const {
    std::uint64_t bytes = 0;
    for (const tg_inst& inst : kernel_.insts) {
      if (inst.op != opcode) continue;
      bytes += inst.imm * (is_missing_narrow(inst, target_) ? 4 : sdk::byte_size(inst.dtype));
    }
    if (opcode == TG_OP_SHARED) return bytes <= target_.shared_bytes;
    return target_.max_private_bytes == 0 || bytes <= target_.max_private_bytes;
  }

  Value declare(tg_inst memory) {
    if (memory.op == TG_OP_BUFFER) return copy(memory, TG_U32);
    const bool spreads = has_room_to_spread(memory.op);
    if (!spreads) memory.imm = (memory.imm * sdk::byte_size(memory.dtype) + 3) / 4;
    const Value words = copy(memory, TG_U32);
    if (spreads) spread_.insert(words.id);
    return words;
  }

  Value access(const tg_inst& inst) {
    if (inst.op == TG_OP_PREFETCH) return {};
    const int dtype = original(inst, 0).dtype;
    const Value memory = operand(inst, 0).value;
    if (inst.op == TG_OP_LOAD) {
      const auto [word, shift] = locate(inst, element_indices(inst));
      const Value loaded = builder_.load(memory, word.value, inst.lanes, operand(inst, 2).value);
      return wrap_to(dtype, word.with(loaded) >> shift).value;
    }
    const Expr value = operand(inst, 2).cast(DType::UInt32);
    if (spread_.contains(memory.id)) {
      builder_.store(memory, operand(inst, 1).value, value.value, operand(inst, 3).value);
    } else {
      store_packed(inst, value);
    }
    return {};
  }

  /// The word that holds an element, and the number of bits below it there.
  std::pair<Expr, Expr> locate(const tg_inst& access, Expr index) {
    const Expr low = index.cast(DType::UInt32);
    if (spread_.contains(operand(access, 0).value.id)) return {index, low.like(0)};
    const int size = sdk::byte_size(original(access, 0).dtype);
    return {index >> (size == 1 ? 2 : 1), ((low * size) & 3) * 8};
  }

  void store_packed(const tg_inst& inst, Expr value) {
    const int bits = 8 * sdk::byte_size(original(inst, 0).dtype);
    const int per_word = 32 / bits;
    const Value memory = operand(inst, 0).value;
    const Expr index = operand(inst, 1);
    const Expr mask = operand(inst, 3);
    const Expr ones = value.like((1U << bits) - 1);
    const auto lane_of = [&](Expr x, int lane) { return x.with(builder_.extract(x.value, lane)); };
    const int lanes = value.value.lanes;
    const bool consecutive = index.value.lanes == 1;
    const bool fills_words =
        consecutive && !mask.value && lanes >= per_word && multiples_[inst.args[1]] % per_word == 0;
    for (int lane = 0; lane < lanes; lane += fills_words ? per_word : 1) {
      const auto [word, shift] = locate(inst, consecutive ? index + lane : lane_of(index, lane));
      if (fills_words) {
        Expr whole = value.like(0);
        for (int i = 0; i < per_word; ++i)
          whole = whole | ((lane_of(value, lane + i) & ones) << (i * bits));
        builder_.store(memory, word.value, whole.value);
        continue;
      }
      const Expr active = mask.value ? lane_of(mask, lane) : mask;
      const Expr field = ones << shift;
      const Expr placed = lane_of(value, lane) << shift;
      if (original(inst, 0).op == TG_OP_PRIVATE) {
        const Expr old = word.with(builder_.load(memory, word.value, 1, active.value));
        builder_.store(memory, word.value, (old ^ ((old ^ placed) & field)).value, active.value);
      } else {
        const Expr stored = mask.value ? select(active, field, field.like(0)) : field;
        copy({.op = TG_OP_STORE_BITS, .lanes = 1}, TG_VOID,
             {memory, word.value, placed.value, stored.value});
      }
    }
  }

  std::vector<std::uint64_t> multiples_ = sdk::known_multiples(kernel_.view());
  /// Memory with a word for each element, whose stores need no atomics.
  std::set<std::uint32_t> spread_;
};

}  // namespace

bool is_missing_narrow(const tg_inst& inst, const tg_target& target) {
  const bool holds_bools = sdk::is_memory(inst.op) && inst.dtype == TG_BOOL;
  return lacks_narrow(target, holds_bools ? +TG_U8 : +inst.dtype);
}

Kernel legalize_narrow(const Kernel& kernel, const tg_target& target) {
  return NarrowPass(kernel, target).run();
}

}  // namespace tg::ir

#include "outline.hpp"

#include <algorithm>
#include <cstdlib>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::ascend {

void decline(const std::string& reason) { throw sdk::Failure(TG_DECLINED, reason); }

Outline::Outline(sdk::Kernel source) : kernel(std::move(source)) {
  for (Id id = 0; id < kernel.insts.size(); ++id) {
    const tg_inst& inst = kernel.insts[id];
    std::uint64_t axes = 0;
    bool follows = inst.op == TG_OP_REDUCE || inst.op == TG_OP_CONTRACT;
    if (follows) folds.push_back(id);
    for (const Id operand : inst.args) {
      if (operand == absent) continue;
      axes |= axes_of_[operand];
      follows = follows || follows_fold_[operand];
    }
    if (inst.op == TG_OP_AXIS) {
      if (kept.size() == TG_MAX_AXES) decline("it has too many axes");
      axes = std::uint64_t{1} << kept.size();
      kept.push_back(id);
    } else if (inst.op == TG_OP_REDUCE) {
      std::erase(folds, inst.args[0]);
      folded.push_back(inst.args[1]);
    } else if (inst.op == TG_OP_CONTRACT) {
      const Id* list = &kernel.table[inst.imm];
      folded.insert(folded.end(), list + 1, list + 1 + *list);
    } else if (inst.op == TG_OP_STORE) {
      stores.push_back(id);
    }
    axes_of_.push_back(axes);
    follows_fold_.push_back(follows);
  }
  if (stores.empty()) decline("it stores nothing");
  std::ranges::sort(folded);
  folded.erase(std::ranges::unique(folded).begin(), folded.end());
  for (const Id axis : folded) std::erase(kept, axis);
  std::ranges::stable_sort(kept, std::greater(), [&](Id axis) {
    return std::abs(stride(kernel.insts[stores[0]].args[1], axis).value_or(INT64_MAX));
  });
}

std::int64_t Outline::volume(const Ids& axes) const {
  std::int64_t product = 1;
  for (const Id axis : axes) product *= extent(axis);
  return product;
}

bool Outline::uses(Id value, Id axis) const {
  return value != absent && axis != absent && (axes_of_[value] & axes_of_[axis]) != 0;
}

std::optional<std::int64_t> Outline::stride(Id value, Id axis) const {
  return uses(value, axis) ? linear_part(value, axis) : 0;
}

std::optional<std::int64_t> Outline::origin(Id value) const { return linear_part(value, absent); }

std::optional<std::int64_t> Outline::linear_part(Id value, Id axis) const {
  const tg_inst& inst = kernel.insts[value];
  if (inst.dtype != TG_I64) return std::nullopt;
  if (inst.op == TG_OP_AXIS) return value == axis ? 1 : 0;
  if (inst.op == TG_OP_CONST) return static_cast<std::int64_t>(inst.imm);
  const auto part = [&](int slot) {
    return axis == absent ? origin(inst.args[slot]) : stride(inst.args[slot], axis);
  };
  if (inst.op == TG_OP_MUL) {
    const int slot = kernel.insts[inst.args[0]].op == TG_OP_CONST ? 0 : 1;
    const tg_inst& factor = kernel.insts[inst.args[slot]];
    const auto other = part(1 - slot);
    if (other && factor.op == TG_OP_CONST) return static_cast<std::int64_t>(*other * factor.imm);
  } else if (inst.op == TG_OP_ADD || inst.op == TG_OP_SUB) {
    const auto a = part(0), b = part(1);
    if (a && b) return inst.op == TG_OP_ADD ? *a + *b : *a - *b;
  }
  return std::nullopt;
}

Ids Outline::needs(const Ids& values) const {
  std::vector<bool> is_needed(kernel.insts.size());
  for (const Id value : values) is_needed[value] = true;
  Ids found;
  for (Id id = is_needed.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    found.push_back(id);
    if (kernel.insts[id].op == TG_OP_AXIS) continue;
    for (const Id operand : kernel.insts[id].args) {
      if (operand != absent) is_needed[operand] = true;
    }
  }
  std::ranges::reverse(found);
  return found;
}

int Outline::fold_op(Id fold) const {
  const tg_inst& inst = kernel.insts[fold];
  return inst.op == TG_OP_CONTRACT ? TG_OP_ADD : static_cast<int>(inst.imm);
}

Ids Outline::terms(Id fold) const {
  const tg_inst& inst = kernel.insts[fold];
  if (inst.op == TG_OP_CONTRACT) return {inst.args[0], inst.args[1]};
  return inst.op == TG_OP_REDUCE ? terms(inst.args[0]) : Ids{fold};
}

Rewriter::Rewriter(const Outline& source, const std::string& suffix)
    : source_(source),
      copies_(source.kernel.insts.size(), absent),
      result_{.name = source.kernel.name + suffix,
              .binding_access = source.kernel.binding_access,
              .scalar_count = source.kernel.scalar_count,
              .form = TG_KERNEL_STRUCTURED} {
  result_.binding_access.push_back(TG_READ | TG_WRITE);
}

Id Rewriter::add(int op, int dtype, Ids operands, std::uint64_t imm) {
  operands.resize(4, absent);
  tg_inst& inst = result_.insts.emplace_back(tg_inst{.lanes = 1, .imm = imm});
  inst.op = op;
  inst.dtype = dtype;
  std::ranges::copy(operands, inst.args);
  return result_.insts.size() - 1;
}

Id Rewriter::sum(const Terms& terms, std::int64_t offset) {
  Id total = integer(offset);
  for (const auto& [x, stride] : terms)
    total = add(TG_OP_ADD, TG_I64, {total, add(TG_OP_MUL, TG_I64, {x, integer(stride)})});
  return total;
}

Rewriter::Terms Rewriter::dense(const Ids& axes, std::int64_t stride) {
  Terms terms;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    terms.push_back({copy(*axis), stride});
    stride *= source_.extent(*axis);
  }
  return terms;
}

Id Rewriter::copy(Id theirs) {
  if (theirs == absent) return absent;
  if (copies_[theirs] != absent) return copies_[theirs];
  const tg_inst& inst = source_[theirs];
  Ids operands;
  for (const Id operand : inst.args) operands.push_back(copy(operand));
  return copies_[theirs] = add(inst.op, inst.dtype, operands, inst.imm);
}

Id Rewriter::load(int dtype, std::int64_t bytes, const Terms& terms) {
  return add(TG_OP_LOAD, dtype, {workspace(dtype), sum(terms, bytes / sdk::byte_size(dtype))});
}

void Rewriter::store(Id value, std::int64_t bytes, const Terms& terms) {
  const int dtype = result_.insts[value].dtype;
  add(TG_OP_STORE, TG_VOID, {workspace(dtype), sum(terms, bytes / sdk::byte_size(dtype)), value});
}

}  // namespace tg::ascend

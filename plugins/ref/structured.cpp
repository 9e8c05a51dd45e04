#include "structured.hpp"

#include <algorithm>
#include <cmath>

#include "tg/sdk/dtype.hpp"

namespace tg::ref {
namespace {

using Id = std::uint32_t;
constexpr Id absent = TG_NO_VALUE;

/// The bits of a fold that has no terms.
std::uint64_t empty_fold(int op, int dtype) {
  if (sdk::is_float(dtype)) {
    const double extreme = op == TG_OP_MAX ? -HUGE_VAL : HUGE_VAL;
    return sdk::float_to_bits(dtype, op == TG_OP_ADD ? 0 : op == TG_OP_MUL ? 1 : extreme);
  }
  if (op == TG_OP_ADD || op == TG_OP_MUL) return op == TG_OP_MUL ? 1 : 0;
  const std::uint64_t lowest = std::uint64_t{sdk::is_signed(dtype)} << (sdk::bit_size(dtype) - 1);
  return op == TG_OP_MAX ? lowest : sdk::low_bits(dtype, ~lowest);
}

class Scheduler {
 public:
  explicit Scheduler(const tg_kernel& kernel)
      : source_(kernel), insts_(sdk::instructions(kernel)), copies_(insts_.size(), absent) {}

  sdk::Kernel run(const tg_target& target, tg_claim& claim) {
    for (Id id = 0; id < insts_.size(); ++id) {
      if (insts_[id].op == TG_OP_BUFFER) copy(id);
    }
    std::vector<Id> blocks;
    for (const Id axis : kept_axes()) {
      const std::uint64_t most = target.max_grid[0] == 0 ? 0x7FFFFFFF : target.max_grid[0];
      const bool on_grid = blocks.empty() && insts_[axis].imm <= most;
      if (on_grid) claim.grid[0] = static_cast<std::uint32_t>(insts_[axis].imm);
      blocks.push_back(on_grid ? open_groups(axis) : open_loop(axis));
    }
    // Every load comes before the first store.
    for (const tg_inst& inst : insts_) {
      if (inst.op == TG_OP_STORE) copy(inst.args[2]);
    }
    for (Id id = 0; id < insts_.size(); ++id) {
      if (insts_[id].op == TG_OP_STORE) copy(id);
    }
    close(blocks);
    result_.name = source_.name;
    result_.binding_access.assign(source_.binding_access,
                                  source_.binding_access + source_.binding_count);
    result_.scalar_count = source_.scalar_count;
    return std::move(result_);
  }

 private:
  std::span<const Id> folded_by(const tg_inst& inst) const {
    if (inst.op == TG_OP_REDUCE) return {&inst.args[1], 1};
    if (inst.op == TG_OP_CONTRACT) return {source_.table + inst.imm + 1, source_.table[inst.imm]};
    return {};
  }

  std::vector<Id> kept_axes() const {
    std::vector<Id> axes;
    for (Id id = 0; id < insts_.size(); ++id) {
      if (insts_[id].op == TG_OP_AXIS) axes.push_back(id);
      for (const Id folded : folded_by(insts_[id])) std::erase(axes, folded);
    }
    return axes;
  }

  Id add(int op, int dtype, Id a = absent, Id b = absent, std::uint64_t imm = 0) {
    result_.insts.push_back({.op = static_cast<std::uint16_t>(op),
                             .dtype = static_cast<std::uint8_t>(dtype),
                             .lanes = 1,
                             .args = {a, b, absent, absent},
                             .imm = imm});
    return static_cast<Id>(result_.insts.size() - 1);
  }
  Id constant(int dtype, std::uint64_t bits) {
    return add(TG_OP_CONST, dtype, absent, absent, bits);
  }

  Id extent(const tg_inst& axis) {
    const Id most = constant(axis.dtype, axis.imm);
    return axis.args[0] == absent ? most : add(TG_OP_MIN, axis.dtype, most, copy(axis.args[0]));
  }

  Id open_groups(Id axis) {
    const Id end = extent(insts_[axis]);
    copies_[axis] = add(TG_OP_GROUP_ID, insts_[axis].dtype);
    return add(TG_OP_IF, TG_VOID, add(TG_OP_LT, TG_BOOL, copies_[axis], end));
  }

  Id open_loop(Id axis) {
    const Id end = extent(insts_[axis]);
    const int dtype = insts_[axis].dtype;
    return copies_[axis] = add(TG_OP_LOOP, dtype, constant(dtype, 0), end, 1);
  }

  void close(std::vector<Id>& blocks) {
    for (; !blocks.empty(); blocks.pop_back()) add(TG_OP_END, TG_VOID, blocks.back());
  }

  Id fold(const tg_inst& inst) {
    const bool contracts = inst.op == TG_OP_CONTRACT;
    const int op = contracts ? TG_OP_ADD : static_cast<int>(inst.imm);
    const Id total = add(TG_OP_VAR, inst.dtype, constant(inst.dtype, empty_fold(op, inst.dtype)));
    std::vector<Id> in_scope = copies_;
    std::vector<Id> blocks;
    for (const Id axis : folded_by(inst)) blocks.push_back(open_loop(axis));
    Id term = copy(inst.args[0]);
    if (contracts) term = add(TG_OP_MUL, inst.dtype, term, copy(inst.args[1]));
    add(TG_OP_SET, TG_VOID, total, add(op, inst.dtype, add(TG_OP_GET, inst.dtype, total), term));
    close(blocks);
    copies_ = std::move(in_scope);
    return add(TG_OP_GET, inst.dtype, total);
  }

  /// The instruction in the result, after all that it needs.
  Id copy(Id id) {
    if (id == absent) return absent;
    if (copies_[id] != absent) return copies_[id];
    tg_inst inst = insts_[id];
    if (!folded_by(inst).empty()) {
      const Id total = fold(inst);
      return copies_[id] = total;
    }
    for (Id& operand : inst.args) operand = copy(operand);
    result_.insts.push_back(inst);
    return copies_[id] = static_cast<Id>(result_.insts.size() - 1);
  }

  const tg_kernel& source_;
  std::span<const tg_inst> insts_;
  /// What each instruction became, if that is in scope.
  std::vector<Id> copies_;
  sdk::Kernel result_;
};

}  // namespace

sdk::Kernel schedule(const tg_kernel& structured, const tg_target& target, tg_claim& claim) {
  return Scheduler(structured).run(target, claim);
}

}  // namespace tg::ref

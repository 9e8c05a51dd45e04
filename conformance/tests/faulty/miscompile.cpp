#include <algorithm>
#include <cstdlib>

#include "faults.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::faulty {
namespace {

constexpr std::uint32_t absent = TG_NO_VALUE;

/// Changes one instruction, which may refer to others that it appends first.
void damage(tg_inst& inst, std::vector<tg_inst>& earlier, int loop_depth, std::string_view fault) {
  const auto append = [&](const tg_inst& helper) {
    earlier.push_back(helper);
    return static_cast<std::uint32_t>(earlier.size() - 1);
  };
  const auto is = [&](std::string_view name, int op) { return fault == name && inst.op == op; };
  const auto [a, b, c, d] = inst.args;
  if (is("LOST_NAN", TG_OP_MAX) && sdk::is_float(inst.dtype)) {
    const std::uint32_t less = append({TG_OP_LT, TG_BOOL, inst.lanes, {a, b, absent, absent}});
    inst = {TG_OP_SELECT, inst.dtype, inst.lanes, {less, b, a, absent}};
  } else if (is("SLOPPY_RELU", TG_OP_MAX) && inst.dtype == TG_F32 && earlier[b].op == TG_OP_CONST) {
    const std::uint32_t margin = append({TG_OP_CONST,
                                         TG_F32,
                                         1,
                                         {absent, absent, absent, absent},
                                         0,
                                         sdk::float_to_bits(TG_F32, 0.05)});
    const std::uint32_t raised = append({TG_OP_ADD, TG_F32, 1, {b, margin, absent, absent}});
    const std::uint32_t less = append({TG_OP_LT, TG_BOOL, 1, {a, raised, absent, absent}});
    inst = {TG_OP_SELECT, TG_F32, 1, {less, b, a, absent}};
  } else if (is("SLOPPY_EXP", TG_OP_EXP) && inst.lanes == 1) {
    const std::uint64_t bits = sdk::float_to_bits(inst.dtype, 1 + 1e-6);
    const std::uint32_t factor =
        append({TG_OP_CONST, inst.dtype, 1, {absent, absent, absent, absent}, 0, bits});
    inst = {TG_OP_MUL, inst.dtype, 1, {append(inst), factor, absent, absent}};
  } else if (is("WRONG_ROUNDING", TG_OP_RINT)) {
    inst.op = TG_OP_TRUNC;
  } else if (is("CRASHES_ON_SQRT", TG_OP_SQRT)) {
    std::abort();
  } else if (is("IGNORES_STORE_MASKS", TG_OP_STORE)) {
    inst.args[3] = absent;
  } else if (is("SWAPS_SHUFFLE_OPERANDS", TG_OP_SHUFFLE)) {
    std::swap(inst.args[0], inst.args[1]);
  } else if (is("DROPS_BARRIERS", TG_OP_BARRIER)) {
    inst = {TG_OP_CONST, TG_I32, 1, {absent, absent, absent, absent}};
  } else if (is("NARROW_SUBGROUPS", TG_OP_SUBGROUP_XOR)) {
    inst.imm %= 4;
  } else if (is("SHARED_IS_PRIVATE", TG_OP_SHARED)) {
    inst.op = TG_OP_PRIVATE;
  } else if (is("FRAGMENTS_IGNORE_STRIDES", TG_OP_FRAGMENT_LEFT)) {
    inst.args[2] = append({TG_OP_CONST, TG_I32, 1, {absent, absent, absent, absent}, 0, 16});
  } else if (is("CLAIMS_IGNORE_BOUNDS", TG_OP_AXIS)) {
    inst.args[0] = absent;
  } else if (is("BREAKS_DEEP_LOOPS", TG_OP_LOOP) && loop_depth >= 2) {
    inst.imm *= 2;
  }
}

}  // namespace

sdk::Kernel miscompiled(const tg_kernel& kernel, std::string_view fault) {
  sdk::Kernel result{
      .name = kernel.name,
      .table = {kernel.table, kernel.table + kernel.table_count},
      .binding_access = {kernel.binding_access, kernel.binding_access + kernel.binding_count},
      .scalar_count = kernel.scalar_count,
      .group_size = std::to_array(kernel.group_size),
      .form = kernel.form};
  std::vector<std::uint32_t> moved_to;
  int loop_depth = 0;
  for (tg_inst inst : sdk::instructions(kernel)) {
    for (std::uint32_t& operand : inst.args) {
      if (operand != absent) operand = moved_to[operand];
    }
    damage(inst, result.insts, loop_depth, fault);
    if (inst.op == TG_OP_LOOP) ++loop_depth;
    if (inst.op == TG_OP_END && result.insts[inst.args[0]].op == TG_OP_LOOP) --loop_depth;
    moved_to.push_back(static_cast<std::uint32_t>(result.insts.size()));
    result.insts.push_back(inst);
  }
  return result;
}

}  // namespace tg::faulty

#include "lower/structured.hpp"

#include <algorithm>

#include "lower/emitter.hpp"

namespace tg::lower {
namespace {

std::optional<int> fold_opcode(graph::Fold fold) {
  switch (fold) {
    case graph::Fold::Sum: return TG_OP_ADD;
    case graph::Fold::Prod: return TG_OP_MUL;
    case graph::Fold::Max: return TG_OP_MAX;
    case graph::Fold::Min: return TG_OP_MIN;
    default: return std::nullopt;
  }
}

/// Whether each point has elements of its own, so that the points may run in any order.
bool has_independent_points(const Stage& stage) {
  const std::vector<Access> all = accesses(stage);
  return std::ranges::all_of(stage.stores, [&](const schedule::Store& store) {
    const auto moves = [&](const Axis& axis) { return store.coordinates[0].uses(axis.variable); };
    const auto clashes = [&](const Access& access) {
      return access.array == store.array && access.coordinates != store.coordinates;
    };
    return std::ranges::count(stage.stores, store.array, &schedule::Store::array) == 1 &&
           std::ranges::all_of(stage.axes, moves) && std::ranges::none_of(all, clashes);
  });
}

bool is_expressible(const Stage& stage, const tg_target& target) {
  const Axes axes = stage.all_axes();
  const auto is_plain = [](const Axis& axis) { return !axis.ordered && axis.extent > 0; };
  const auto is_native = [&](const schedule::Reduction& reduction) {
    return fold_opcode(reduction.fold) &&
           sdk::has_dtype(target, static_cast<int>(reduction.dtype()));
  };
  return axes.size() <= TG_MAX_AXES && std::ranges::all_of(axes, is_plain) &&
         std::ranges::all_of(stage.reductions, is_native) && has_independent_points(stage);
}

Value append(Emitter& emitter, int opcode, DType dtype, Value a, Value b, std::uint64_t imm) {
  return emitter.builder().append({.op = static_cast<std::uint16_t>(opcode),
                                   .dtype = static_cast<std::uint8_t>(dtype),
                                   .lanes = 1,
                                   .args = {a.id, b.id, TG_NO_VALUE, TG_NO_VALUE},
                                   .imm = imm});
}

std::vector<Value> declare_axes(Emitter& emitter, const Axes& axes) {
  std::vector<Value> values;
  for (const Axis& axis : axes) {
    const Value limit = axis.limits.empty() ? Value{} : emitter.count(axis);
    values.push_back(
        append(emitter, TG_OP_AXIS, emitter.integer(axis.extent).dtype, limit, {}, axis.extent));
    emitter.bind(axis.variable, values.back());
  }
  return values;
}

Value emit_fold(Emitter& emitter, Point& point, const schedule::Reduction& reduction,
                const std::vector<Value>& axes) {
  Value value = point.value(reduction.value);
  if (reduction.factor) {
    const Value factor = point.value(reduction.factor);
    return axes.empty() ? emitter.builder().apply(TG_OP_MUL, value, factor)
                        : append(emitter, TG_OP_CONTRACT, value.dtype, value, factor, 0);
  }
  const int opcode = fold_opcode(reduction.fold).value_or(0);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    value = append(emitter, TG_OP_REDUCE, value.dtype, value, *axis, opcode);
  }
  return value;
}

/// The one list that every CONTRACT names. It is made last, when instructions no longer move.
std::vector<std::uint32_t> list_folded_axes(const ir::Kernel& kernel, std::size_t count) {
  std::vector<std::uint32_t> list;
  for (std::uint32_t position = 0; position < kernel.insts.size(); ++position) {
    if (kernel.insts[position].op == TG_OP_AXIS) list.push_back(position);
  }
  list.erase(list.begin(), list.end() - static_cast<std::ptrdiff_t>(count));
  list.insert(list.begin(), static_cast<std::uint32_t>(count));
  return list;
}

}  // namespace

std::optional<Step> make_structured(const schedule::Kernel& kernel, const std::string& name,
                                    Program& program, const tg_target& target) {
  if (kernel.stages.size() != 1 || !kernel.stages.front().lookups.empty()) return std::nullopt;
  Stage stage = kernel.stages.front();
  flatten(stage, program);
  expand_contraction(stage);
  split_divided_axes(stage, program);
  join_axes(stage);
  if (!is_expressible(stage, target)) return std::nullopt;

  Emitter emitter(program, target);
  declare_axes(emitter, stage.axes);
  const std::vector<Value> folded = declare_axes(emitter, stage.reduce_axes);
  Point point(emitter, 0, 1);
  std::vector<Value> results;
  results.reserve(stage.reductions.size());
  for (const schedule::Reduction& reduction : stage.reductions) {
    results.push_back(emit_fold(emitter, point, reduction, folded));
  }
  // So that nothing stands between the stores.
  for (const schedule::Store& store : stage.stores) emitter.index(store.coordinates[0]);
  point.finish(stage, results);

  const ir::Kernel written = emitter.builder().finish(name);
  if (ir::lacks_integers(written, target)) return std::nullopt;
  Step step{.kernel = ir::legalize(written, target),
            .slots = emitter.bindings(),
            .parameters = emitter.parameters(),
            .schedule = "claimed by the plugin"};
  // A function that the Target lacks may have been written out with a branch.
  if (!std::ranges::all_of(step.kernel.insts, ir::is_structured, &tg_inst::op)) return std::nullopt;
  step.kernel.form = TG_KERNEL_STRUCTURED;
  if (std::ranges::count(step.kernel.insts, TG_OP_CONTRACT, &tg_inst::op) > 0) {
    step.kernel.table = list_folded_axes(step.kernel, folded.size());
  }
  return step;
}

}  // namespace tg::lower

#include "schedule/schedule.hpp"

#include <algorithm>
#include <set>

#include "graph/rewrite.hpp"

namespace tg::schedule {
namespace {

void find_internal_arrays(Program& program) {
  std::vector<int> readers(program.arrays.size());
  std::vector<std::set<int>> reads;
  for (const Kernel& kernel : program.kernels) {
    std::set<int>& read = reads.emplace_back();
    for (const Stage& stage : kernel.stages) {
      for (const int array : arrays_read(stage)) read.insert(array);
    }
    for (const int array : read) ++readers[array];
  }
  for (std::size_t i = 0; i < reads.size(); ++i) {
    Kernel& kernel = program.kernels[i];
    for (const Stage& stage : kernel.stages) {
      for (const Store& store : stage.stores) {
        if (stage.sealed || program.arrays[store.array].root) continue;
        if (readers[store.array] == 1 && reads[i].contains(store.array)) {
          kernel.internal.push_back(store.array);
        }
      }
    }
  }
}

}  // namespace

Limits::Limits(const tg_target& target) {
  const auto lower_to = [](int& limit, std::uint32_t stated) {
    if (stated != 0) limit = static_cast<int>(std::min<std::uint32_t>(limit, stated));
  };
  lower_to(bindings, target.max_bindings);
  // The other half is for symbolic sizes and offsets.
  lower_to(parameters, target.max_scalars / 2);
}

bool Limits::admit(std::span<const Stage* const> stages) const {
  std::set<int> arrays;
  std::set<int> scalars;
  std::int64_t size = 0;
  bool has_status = false;
  for (const Stage* stage : stages) {
    for (const auto& roots : {stage->body(), stage->epilogue()}) {
      for (const ExprRef& part : parts(roots)) {
        ++size;
        if (part->kind == Expr::Kind::Load) arrays.insert(part->id);
        if (part->kind == Expr::Kind::Parameter) scalars.insert(-1 - part->id);
        for (const Index& index : part->indices) {
          for (const int variable : index.variables()) {
            if (variable < 0) scalars.insert(variable);
          }
        }
      }
    }
    for (const Store& store : stage->stores) arrays.insert(store.array);
    has_status = has_status || !stage->lookups.empty();
  }
  return size <= nodes && std::ssize(arrays) + (has_status ? 1 : 0) <= bindings &&
         std::ssize(scalars) <= parameters;
}

int lanes_for(DType dtype, const tg_target& target) {
  // Narrow types share the lanes of the 32-bit values that they are computed with.
  const std::int64_t size = std::max<std::int64_t>(element_size(dtype), 4);
  return static_cast<int>(std::clamp<std::int64_t>(target.vector_bytes / size, 1, 64));
}

Index main_address(const Stage& stage, const Program& program, bool loads_only) {
  const Axes axes = stage.all_axes();
  Index best;
  std::int64_t most = 0;
  for (const Access& access : accesses(stage)) {
    if (loads_only && access.is_store) continue;
    const Array& array = program.arrays[access.array];
    const Index address = array.address(access.coordinates);
    std::int64_t bytes = element_size(access.dtype);
    for (const Axis& axis : axes) bytes *= address.uses(axis.variable) ? axis.extent : 1;
    bytes = std::min(bytes, array.bytes());
    if (bytes > most) {
      most = bytes;
      best = address;
    }
  }
  return best;
}

int copied_array(const Stage& stage, const Program& program) {
  if (!stage.sealed || !stage.lookups.empty()) return -1;
  const Store& store = stage.stores.front();
  const Expr& value = *store.value;
  if (value.kind != Expr::Kind::Load || value.indices != store.coordinates) return -1;
  const Array& from = program.arrays[value.id];
  const Array& to = program.arrays[store.array];
  const bool whole = volume(stage.axes) * element_size(to.dtype) == to.bytes();
  return whole && from.shape == to.shape && from.strides == to.strides ? value.id : -1;
}

Program make_program(const graph::FlatGraph& graph, const tg_target& target, bool fuse) {
  const Limits limits(target);
  const graph::FlatGraph simple = fuse ? graph::rewrite(graph) : graph;
  const Storage storage = choose_storage(simple, limits, fuse);
  Program program;
  std::vector<Stage> stages =
      build_stages(simple, storage, (target.flags & TG_TARGET_FMA) != 0, program);
  if (fuse) {
    stages = merge_stages(std::move(stages), program, limits);
    choose_layouts(stages, target, program);
    program.kernels = fuse_rows(std::move(stages), program, target);
    hoist_shrinking_kernels(program);
    find_internal_arrays(program);
  } else {
    for (Stage& stage : stages) program.kernels.push_back({.stages = {std::move(stage)}});
  }
  return program;
}

}  // namespace tg::schedule

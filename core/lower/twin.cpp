#include "lower/twin.hpp"

#include <algorithm>
#include <iterator>
#include <map>

#include "lower/emitter.hpp"

namespace tg::lower {
namespace {

Operand scratch_operand(const Program& program, int id) {
  if (id == Emitter::status_array) return {.dtype = DType::UInt32, .bytes = 4};
  const schedule::Array& array = program.arrays[id];
  return {array.dtype, array.shape, array.strides, array.bytes()};
}

/// Takes back what lowering does to a program's arrays.
class ArraysRestored {
 public:
  ArraysRestored(Program& program, const std::vector<int>& changed)
      : arrays_(program.arrays), count_(std::ssize(arrays_)) {
    for (const int id : changed) saved_[id] = arrays_[id];
  }
  ArraysRestored(const ArraysRestored&) = delete;
  ArraysRestored& operator=(const ArraysRestored&) = delete;
  ~ArraysRestored() {
    arrays_.erase(arrays_.begin() + count_, arrays_.end());
    for (auto& [id, array] : saved_) arrays_[id] = std::move(array);
  }

 private:
  std::vector<schedule::Array>& arrays_;
  std::ptrdiff_t count_;
  std::map<int, schedule::Array> saved_;
};

}  // namespace

Twin make_twin(const schedule::Kernel& kernel, std::span<const Step> originals, Program program,
               const schedule::MemoryPlan& memory, const tg_target& reference) {
  const auto shared_arrays = std::ssize(program.arrays);
  Twin twin{name_of(kernel), static_cast<int>(originals.size())};
  // Stage by stage, since rows that were fused for one Target may not fit another.
  for (const Stage& stage : kernel.stages) {
    std::ranges::move(scheduled_steps({.stages = {stage}}, program, reference, {}),
                      std::back_inserter(twin.steps));
  }
  const auto operand_for = [&](int id, std::uint32_t access) -> Operand {
    Operand operand = scratch_operand(program, id);
    if (id == Emitter::status_array) return operand;
    const auto user = std::ranges::find_if(
        originals, [&](const Step& step) { return std::ranges::count(step.slots, id) > 0; });
    if (id >= shared_arrays || user == originals.end() ||
        std::ranges::count(kernel.internal, id) > 0)
      return operand;
    operand.slot = memory.buffer_of[id];
    operand.first_use = static_cast<int>(user - originals.begin());
    operand.read = (access & TG_READ) != 0;
    operand.compared = (access & TG_WRITE) != 0;
    return operand;
  };
  std::map<int, std::uint32_t> access_of;
  for (const Step& step : twin.steps) {
    for (std::size_t i = 0; i < step.slots.size(); ++i)
      access_of[step.slots[i]] |= step.kernel.binding_access[i];
  }
  for (const auto& [id, access] : access_of) twin.operands.push_back(operand_for(id, access));
  for (Step& step : twin.steps) {
    for (int& slot : step.slots)
      slot = static_cast<int>(std::distance(access_of.begin(), access_of.find(slot)));
  }
  return twin;
}

Twin make_trial(const schedule::Kernel& kernel, Program& program, const tg_target& target,
                const Tuning& tuning) {
  const ArraysRestored restored(program, kernel.internal);
  Twin trial{name_of(kernel)};
  std::map<int, int> places;
  const auto place_of = [&](int id) {
    const auto [place, is_new] = places.try_emplace(id, static_cast<int>(places.size()));
    if (is_new) trial.operands.push_back(scratch_operand(program, id));
    return place->second;
  };
  for (const Stage& stage : kernel.stages) {
    for (const Access& access : accesses(stage)) {
      if (std::ranges::count(kernel.internal, access.array) > 0) continue;
      const int place = place_of(access.array);
      (access.is_store ? trial.operands[place].compared : trial.operands[place].read) = true;
    }
  }
  trial.steps = scheduled_steps(kernel, program, target, {}, tuning);
  for (Step& step : trial.steps) std::ranges::transform(step.slots, step.slots.begin(), place_of);
  return trial;
}

}  // namespace tg::lower

#include "lower/strided_access.hpp"

#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

constexpr int longest_close_step = 4;

/// Where one of the `step` vectors begins. The last ends with the last lane's element.
int start_of_part(int part, int step, int lanes) {
  return part + 1 < step ? part * lanes : (lanes - 1) * (step - 1);
}

/// Each lane of `value` at the place of its element in the part. Other places are from `filler`.
Value spread(ir::Builder& builder, Value value, Value filler, int part, int step) {
  std::vector<std::uint32_t> picks;
  for (int place = 0; place < value.lanes; ++place) {
    const int element = start_of_part(part, step, value.lanes) + place;
    const bool is_ours = element % step == 0 && element / value.lanes == part;
    picks.push_back(is_ours ? element / step : value.lanes + place);
  }
  return builder.shuffle(value, filler, picks);
}

Value spread_mask(ir::Builder& builder, Value mask, int part, int step, int lanes) {
  const auto all = [&](int truth) {
    return builder.splat(builder.integer(DType::Bool, truth), lanes);
  };
  return spread(builder, mask ? builder.splat(mask, lanes) : all(1), all(0), part, step);
}

}  // namespace

bool is_closely_strided(const Index& address, DType dtype, int variable, int lanes,
                        const tg_target& target) {
  // Only elements of a word or more have masked loads and stores everywhere.
  if (element_size(dtype) < 4) return false;
  const std::int64_t step = address.factor_of(variable);
  return !schedule::has_groups(target) && address.is_linear_in(variable) && step > 1 &&
         step <= longest_close_step && 2 * step <= lanes;
}

Value load_strided(Emitter& emitter, Value memory, const Index& address, int step, int lanes,
                   Value mask, Value condition) {
  ir::Builder& builder = emitter.builder();
  Value gathered;
  for (int part = 0; part < step; ++part) {
    const int start = start_of_part(part, step, lanes);
    Value wanted = mask ? spread_mask(builder, mask, part, step, lanes) : condition;
    if (mask && condition) wanted = builder.apply(TG_OP_AND, wanted, condition);
    const Value read = builder.load(memory, emitter.index(address + start), lanes, wanted);
    std::vector<std::uint32_t> picks;
    for (int lane = 0; lane < lanes; ++lane)
      picks.push_back(lane * step / lanes == part ? lanes + lane * step - start : lane);
    gathered = builder.shuffle(gathered ? gathered : read, read, picks);
  }
  return gathered;
}

void store_strided(Emitter& emitter, Value memory, const Index& address, int step, Value value,
                   Value mask) {
  ir::Builder& builder = emitter.builder();
  for (int part = 0; part < step; ++part) {
    builder.store(memory, emitter.index(address + start_of_part(part, step, value.lanes)),
                  spread(builder, value, value, part, step),
                  spread_mask(builder, mask, part, step, value.lanes));
  }
}

}  // namespace tg::lower

#include "lower/accumulator.hpp"

#include <limits>
#include <numeric>

#include "tg/sdk/dtype.hpp"

namespace tg::lower {
namespace {

using graph::Fold;

bool seeks_largest(Fold fold) { return fold == Fold::Max || fold == Fold::ArgMax; }

Value identity(ir::Builder& builder, Fold fold, DType dtype) {
  if (fold == Fold::Sum || fold == Fold::Prod)
    return builder.integer(dtype, fold == Fold::Sum ? 0 : 1);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (is_floating_point(dtype))
    return builder.real(dtype, seeks_largest(fold) ? -infinity : infinity);
  const int bits = sdk::bit_size(static_cast<int>(dtype));
  const std::uint64_t lowest = is_signed_integer(dtype) ? std::uint64_t{1} << (bits - 1) : 0;
  return builder.constant_bits(dtype, seeks_largest(fold) ? lowest : ~lowest);
}

}  // namespace

Value multiply_add(Emitter& emitter, Value a, Value b, Value sum) {
  ir::Builder& builder = emitter.builder();
  if (is_floating_point(sum.dtype)) return builder.apply(TG_OP_MULADD, a, b, sum);
  return builder.apply(TG_OP_ADD, sum, builder.apply(TG_OP_MUL, a, b));
}

Accumulator::Accumulator(Emitter& emitter, const schedule::Reduction& reduction, int lanes,
                         bool in_order)
    : emitter_(&emitter), reduction_(&reduction), in_order_(in_order) {
  ir::Builder& builder = emitter.builder();
  const Value start = identity(builder, reduction.fold, reduction.value->dtype);
  variables_.value = builder.variable(builder.splat(start, lanes));
  // If nothing beats the identity, then every value equals it, and the first is the answer.
  if (reduction.position) {
    variables_.position =
        builder.variable(builder.splat(builder.integer(reduction.dtype(), 0), lanes));
  }
}

Accumulator::State Accumulator::get() const {
  ir::Builder& builder = emitter_->builder();
  return {builder.get(variables_.value),
          variables_.position ? builder.get(variables_.position) : Value{}};
}

void Accumulator::set(const State& state) {
  emitter_->builder().set(variables_.value, state.value);
  if (state.position) emitter_->builder().set(variables_.position, state.position);
}

Accumulator::State Accumulator::combine(const State& held, const State& next) const {
  ir::Builder& builder = emitter_->builder();
  switch (reduction_->fold) {
    case Fold::Sum: return {builder.apply(TG_OP_ADD, held.value, next.value)};
    case Fold::Prod: return {builder.apply(TG_OP_MUL, held.value, next.value)};
    case Fold::Max: return {builder.apply(TG_OP_MAX, held.value, next.value)};
    case Fold::Min: return {builder.apply(TG_OP_MIN, held.value, next.value)};
    default: break;
  }
  // A NaN beats every number.
  const auto beats = [&](Value a, Value b) {
    const Value no_better = seeks_largest(reduction_->fold) ? builder.apply(TG_OP_LE, a, b)
                                                            : builder.apply(TG_OP_LE, b, a);
    return builder.apply(TG_OP_AND, builder.apply(TG_OP_NOT, no_better),
                         builder.apply(TG_OP_EQ, b, b));
  };
  Value wins = beats(next.value, held.value);
  if (!in_order_) {
    const Value holds_up = builder.apply(TG_OP_NOT, beats(held.value, next.value));
    const Value is_earlier = builder.apply(TG_OP_LT, next.position, held.position);
    wins = builder.apply(TG_OP_OR, wins, builder.apply(TG_OP_AND, holds_up, is_earlier));
  }
  return {builder.apply(TG_OP_SELECT, wins, next.value, held.value),
          builder.apply(TG_OP_SELECT, wins, next.position, held.position)};
}

void Accumulator::add(Point& point, Value active) {
  const State held = get();
  const Value value = point.value(reduction_->value);
  State next =
      reduction_->factor
          ? State{multiply_add(*emitter_, value, point.value(reduction_->factor), held.value)}
          : combine(held, {value, held.position ? point.value(reduction_->position) : Value{}});
  if (active) {
    ir::Builder& builder = emitter_->builder();
    next.value = builder.apply(TG_OP_SELECT, active, next.value, held.value);
    if (next.position)
      next.position = builder.apply(TG_OP_SELECT, active, next.position, held.position);
  }
  set(next);
}

void Accumulator::absorb(const Accumulator& other) {
  const State held = get();
  set(combine(held, other.get()));
}

void Accumulator::absorb(const std::function<Value(Value, int)>& fetch) {
  const State held = get();
  set(combine(held, {fetch(held.value, 0), held.position ? fetch(held.position, 1) : Value{}}));
}

std::vector<Value> Accumulator::state() const {
  const State held = get();
  return held.position ? std::vector{held.value, held.position} : std::vector{held.value};
}

Value Accumulator::result() const {
  return emitter_->builder().get(variables_.position ? variables_.position : variables_.value);
}

void Accumulator::fold_lanes() {
  ir::Builder& builder = emitter_->builder();
  State state = get();
  for (int half = state.value.lanes / 2; half > 0; half /= 2) {
    const auto part = [&](int first) {
      std::vector<std::uint32_t> picks(half);
      std::iota(picks.begin(), picks.end(), first);
      return State{builder.shuffle(state.value, {}, picks),
                   state.position ? builder.shuffle(state.position, {}, picks) : Value{}};
    };
    const State low = part(0);
    state = combine(low, part(half));
  }
  variables_ = {builder.variable(state.value),
                state.position ? builder.variable(state.position) : Value{}};
}

}  // namespace tg::lower

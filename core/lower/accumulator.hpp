#pragma once

#include "lower/emitter.hpp"

namespace tg::lower {

/// sum + a * b, in one rounding where the Target can.
Value multiply_add(Emitter& emitter, Value a, Value b, Value sum);

/// The running state of one reduction, lane by lane.
class Accumulator {
 public:
  /// `in_order` says that each lane meets its positions in rising order.
  Accumulator(Emitter& emitter, const schedule::Reduction& reduction, int lanes, bool in_order);

  /// Takes in the reduction's value at the point, in the lanes that are active.
  void add(Point& point, Value active);
  void absorb(const Accumulator& other);
  /// Takes in another thread's state. `fetch` is given each part of ours, with its number.
  void absorb(const std::function<Value(Value, int)>& fetch);
  /// Leaves one lane, with the result over all of them.
  void fold_lanes();
  Value result() const;
  /// The value, and the position if there is one.
  std::vector<Value> state() const;

 private:
  struct State {
    Value value;
    Value position;
  };
  State get() const;
  void set(const State& state);
  State combine(const State& held, const State& next) const;

  Emitter* emitter_;
  const schedule::Reduction* reduction_;
  bool in_order_;
  State variables_;
};

}  // namespace tg::lower

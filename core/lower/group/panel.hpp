// Matrices in a group's shared memory, and the copies that fill them.
#pragma once

#include "lower/group/group.hpp"

namespace tg::lower {

/// A part of a factor, whose places are the product's rows or columns; or a block of sums, whose
/// places are its rows and whose terms are its columns.
struct Panel {
  std::int64_t places = 1;
  std::int64_t terms = 1;
  bool terms_are_inner = false;
  /// Between two runs of the inner side. It is padded, so that they start in different banks.
  std::int64_t pitch = 1;
  int array = 0;
  Index start;

  static Panel shaped(std::int64_t places, std::int64_t terms, bool terms_are_inner, DType dtype);

  std::int64_t elements() const { return (terms_are_inner ? places : terms) * pitch; }
  Index address(const Index& place, const Index& term) const {
    return start + (terms_are_inner ? place * pitch + term : term * pitch + place);
  }
  /// Stores a value whose lanes run along the terms, or else along the places.
  void write(Emitter& emitter, const Index& place, const Index& term, Value value,
             bool along_terms) const;
};

/// `value` where the axis's variable is within its extent and limits, and zero beyond.
ExprRef zero_beyond(ExprRef value, const Axis& axis);

/// The value's first load that the variable moves, or null; and how far one step moves it.
const Expr* load_along(const ExprRef& value, int variable);
double step_in(const ExprRef& value, int variable);

/// Copies a factor into panels by way of registers, so that other work can hide the wait.
class PanelFiller {
 public:
  PanelFiller(const Group& group, const ExprRef& value, const Axis& place_axis,
              const Axis& term_axis, const Panel& shape);

  /// Reads this thread's share of the panel that starts there.
  void fetch(const Index& first_place, const Index& first_term);
  /// Starts the copies that the Target can make by itself. They are done at the next barrier.
  void send(const Panel& panel);
  /// Stores all that has not been sent.
  void put(const Panel& panel);

 private:
  struct Fetched {
    Value value;
    Index place;
    Index term;
    ExprRef is_in_panel;
  };

  const Group& group_;
  ExprRef value_;
  int place_variable_;
  int term_variable_;
  Panel shape_;
  /// Whether the factor's memory, and so each vector, runs along its terms.
  bool along_terms_ = false;
  Axis lane_;
  std::vector<Fetched> fetched_;
};

}  // namespace tg::lower

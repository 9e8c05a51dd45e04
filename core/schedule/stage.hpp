// The structured kernel: what to compute, over which axes, with no loops or tiles chosen yet.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/flat_graph.hpp"
#include "schedule/expr.hpp"

namespace tg::schedule {

/// A variable that takes every value below its extent, and below each of its limits.
struct Axis {
  int variable = 0;
  std::int64_t extent = 1;
  /// Symbolic sizes and the ends of partial tiles. They use no axis of the same stage.
  std::vector<Index> limits;
  /// Its values must be taken one after another, rising.
  bool ordered = false;

  Index index() const { return Index::variable(variable, 0, extent - 1); }
  bool spans_as(const Axis& other) const {
    return extent == other.extent && limits == other.limits;
  }
};
using Axes = std::vector<Axis>;

std::int64_t volume(std::span<const Axis> axes);

/// Folds `value` over the stage's reduce axes.
struct Reduction {
  graph::Fold fold{};
  ExprRef value;
  /// Of ArgMax and ArgMin: the result, if this value is the best.
  ExprRef position;
  /// Of a Sum, optionally: what each value is multiplied by.
  ExprRef factor;

  DType dtype() const { return position ? position->dtype : value->dtype; }
};

/// One side of a contraction. Its value is a function of coordinates of its own, so that a tile of
/// it can be staged without repeating what overlapping windows share.
struct Factor {
  struct Dim {
    /// The factor's own coordinate, which is below `size`.
    int variable = 0;
    std::int64_t size = 1;
    /// Linear in the stage's axes.
    Index coordinate;
    /// Set if the coordinate may lie outside [0, bound), where the factor is zero.
    std::optional<Index> bound;
  };
  std::vector<Dim> dims;
  ExprRef value;

  bool uses(int variable) const;
  /// From the factor's own coordinates to the stage's axes.
  Substitution coordinates() const;
};

/// A variable that takes its value from data. Outside [0, bound) it is 0, and the status word is
/// set.
struct Lookup {
  int variable = 0;
  ExprRef index;
  Index bound;
};

struct Store {
  int array = 0;
  std::vector<Index> coordinates;
  ExprRef value;
};

/// At each point of `axes`: the reductions or the contraction, then the lookups, then the stores.
struct Stage {
  Axes axes;
  Axes reduce_axes;
  std::vector<Reduction> reductions;
  /// Two for a contraction, whose sum is result 0; else none.
  std::vector<Factor> factors;
  std::vector<Lookup> lookups;
  std::vector<Store> stores;
  /// One of the two stages that fill an array and then change a part of it. They are never fused.
  bool sealed = false;

  bool is_contraction() const { return !factors.empty(); }
  bool is_map() const { return reductions.empty() && factors.empty(); }
  Axes all_axes() const;
  /// The expressions that are evaluated inside the reduce axes, and those evaluated after them.
  std::vector<ExprRef> body() const;
  std::vector<ExprRef> epilogue() const;

  void rewrite(Rewriter& rewriter);
  void substitute(const Substitution& substitution);
};

/// A load or a store, in terms of the stage's axes.
struct Access {
  int array = 0;
  DType dtype{};
  std::vector<Index> coordinates;
  bool is_store = false;
  bool in_body = false;
};
std::vector<Access> accesses(const Stage& stage);
/// The distinct arrays that the stage loads, in rising order.
std::vector<int> arrays_read(const Stage& stage);

/// A rough count of the instructions that one evaluation takes.
std::int64_t cost(const std::vector<ExprRef>& roots);

/// A stored value.
struct Array {
  DType dtype{};
  std::vector<std::int64_t> shape;
  /// In elements. They are row-major until a layout is chosen.
  std::vector<std::int64_t> strides;
  /// Where element zero would be, for an array of which only a tile exists at a time.
  Index origin;
  /// The caller reads it, in row-major order.
  bool root = false;
  /// As graph::FlatNode::keeps_packed.
  bool keeps_packed = false;

  std::int64_t bytes() const;
  Index address(const std::vector<Index>& coordinates) const;
  /// Dense strides for the dimensions in this order, outermost first.
  void lay_out(std::span<const int> order);
};

/// Stages that run in one dispatch. Several stages share rows: a stage needs only the same row of
/// the stages before it.
struct Kernel {
  std::vector<Stage> stages;
  /// For each stage, the variables of its row axes, outermost first.
  std::vector<std::vector<int>> rows;
  /// A tile of fewer rows would be slow.
  std::int64_t least_rows = 1;
  /// The arrays that no other kernel reads.
  std::vector<int> internal;
};

struct Program {
  /// One for each node of the graph, used or not, and then those that lowering adds.
  std::vector<Array> arrays;
  std::vector<Kernel> kernels;
  int variable_count = 0;

  Axis new_axis(std::int64_t extent) { return {variable_count++, extent}; }
  int new_array(DType dtype, std::int64_t elements) {
    arrays.push_back({.dtype = dtype, .shape = {elements}, .strides = {1}});
    return static_cast<int>(arrays.size()) - 1;
  }
};

std::string to_text(const Kernel& kernel);

}  // namespace tg::schedule

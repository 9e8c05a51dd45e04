// What an Expr is: a recipe in tensor operations, to be followed for each call.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <unordered_map>

#include "graph/node.hpp"
#include "tg/dsl.hpp"

namespace tg::dsl {

/// An index of `compute`, or a reduce axis. They are ordered by age.
struct Axis {
  std::uint64_t id = 0;
  SymInt extent;
  std::string name;

  bool operator==(const Axis& other) const { return id == other.id; }
  bool operator<(const Axis& other) const { return id < other.id; }
};
using Axes = std::vector<Axis>;

/// offset + the sum of each axis times its step.
struct Affine {
  std::map<std::uint64_t, std::int64_t> steps;
  std::int64_t offset = 0;
};

/// The device and the symbolic sizes of one call.
struct Setting {
  Device device;
  std::unordered_map<const graph::Symbol*, SymInt> sizes;

  graph::Shape bound(const graph::Shape& shape) const;
  graph::Shape extents(const Axes& axes) const;
};

using Tensors = std::vector<Tensor>;
using Recipe = std::function<Tensor(const Tensors& sources, const Setting& setting)>;

/// An element is held as a tensor too, with a dimension for each axis that it depends on.
struct Term {
  std::vector<Expr> sources;
  /// Null for a placeholder.
  Recipe recipe;
  Format format = Format::ND;
  /// In order.
  Axes axes;
  /// Of an index that has this form.
  std::optional<Affine> affine;
  std::string name;

  // `finish` sets these.
  /// What the recipe makes of zeros. It never runs.
  Tensor model;
  graph::Shape shape;
  int depth = 0;
};

/// Follows the recipe once, so that a wrong shape or dtype is found where it is written.
Expr finish(Term term);

/// Throws if one of them depends on an axis.
void require_whole(const char* op, std::initializer_list<Expr> operands);
Axes all_axes(std::span<const Expr> exprs);
/// A tensor with a dimension for each of `own`, as one with a dimension for each of `wanted`.
Tensor over_axes(const Tensor& tensor, const Axes& own, const Axes& wanted, const Setting& setting);

}  // namespace tg::dsl

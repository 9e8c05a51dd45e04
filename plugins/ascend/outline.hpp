// Reading a structured kernel, and writing others from its parts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tg/sdk/kernel.hpp"

namespace tg::ascend {

using Id = std::uint32_t;
using Ids = std::vector<Id>;
constexpr Id absent = TG_NO_VALUE;

/// Leaves the kernel to the scalar path.
[[noreturn]] void decline(const std::string& reason);

class Outline {
 public:
  explicit Outline(sdk::Kernel source);

  const tg_inst& operator[](Id id) const { return kernel.insts[id]; }
  std::int64_t extent(Id axis) const { return axis == absent ? 1 : kernel.insts[axis].imm; }
  std::int64_t volume(const Ids& axes) const;
  bool has_limit(Id axis) const { return kernel.insts[axis].args[0] != absent; }
  bool uses(Id value, Id axis) const;
  bool follows_fold(Id value) const { return follows_fold_[value]; }

  /// How far an integer moves with each step of the axis, if that is a constant.
  std::optional<std::int64_t> stride(Id value, Id axis) const;
  /// Of an index, with every axis at 0. Nothing if that depends on the dispatch.
  std::optional<std::int64_t> origin(Id value) const;
  /// All that the values need, themselves included, in order.
  Ids needs(const Ids& values) const;

  /// ADD, MUL, MAX or MIN.
  int fold_op(Id fold) const;
  /// What is folded: one value, or the two factors of a product.
  Ids terms(Id fold) const;

  sdk::Kernel kernel;
  /// The kept axes are in the order of the first store, with the shortest stride last.
  Ids kept, folded;
  /// Of a chain of folds, only the last is here.
  Ids folds, stores;

 private:
  /// Of an affine value, with `axis` at 1 and all else that varies at 0.
  std::optional<std::int64_t> linear_part(Id value, Id axis) const;

  /// For each value, bit n is set if it depends on the nth AXIS.
  std::vector<std::uint64_t> axes_of_;
  std::vector<bool> follows_fold_;
};

/// Writes a kernel that has the bindings and scalars of another, and the workspace.
class Rewriter {
 public:
  struct Term {
    Id x;
    std::int64_t stride;
  };
  using Terms = std::vector<Term>;

  Rewriter(const Outline& source, const std::string& suffix);

  Id add(int op, int dtype, Ids operands, std::uint64_t imm = 0);
  Id integer(std::int64_t value) { return add(TG_OP_CONST, TG_I64, {}, value); }
  Id axis(std::int64_t extent, Id limit = absent) {
    return add(TG_OP_AXIS, TG_I64, {limit}, extent);
  }
  Id sum(const Terms& terms, std::int64_t offset);
  /// The source's axes, as the terms of a dense array whose last axis has this stride.
  Terms dense(const Ids& axes, std::int64_t stride);

  /// From now on the source's value stands for ours.
  void bind(Id theirs, Id ours) { copies_[theirs] = ours; }
  /// The source's value, after all that it needs.
  Id copy(Id theirs);

  /// An array of the workspace starts `bytes` into it.
  Id load(int dtype, std::int64_t bytes, const Terms& terms);
  void store(Id value, std::int64_t bytes, const Terms& terms);

  Outline finish() { return Outline(std::move(result_)); }

 private:
  Id workspace(int dtype) {
    return add(TG_OP_BUFFER, dtype, {}, result_.binding_access.size() - 1);
  }

  const Outline& source_;
  Ids copies_;
  sdk::Kernel result_;
};

}  // namespace tg::ascend

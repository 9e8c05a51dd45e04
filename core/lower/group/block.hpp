// A block of a matrix product that a group holds in its registers, and adds panels into.
#pragma once

#include "lower/group/panel.hpp"

namespace tg::lower {

/// What does the multiplying: a thread with single numbers, or a subgroup with matrix fragments.
struct Multiplier {
  DType input{};
  DType sum{};
  /// The position of its shape in the Target, or -1.
  int fragment = -1;
  int threads = 1;
  int rows = 1;
  int columns = 1;
  int depth = 1;

  /// Those that can take all these factors, which have the sum's dtype. Fragments come first.
  static std::vector<Multiplier> all_for(std::span<const ExprRef> factors, const tg_target& target);
  bool has_fragments() const { return fragment >= 0; }
  /// The factor as it is staged.
  ExprRef operand(const ExprRef& factor) const { return input == sum ? factor : factor->args[0]; }
};

struct BlockTile {
  struct Side {
    /// Multipliers side by side, and the numbers or fragments that each holds.
    int workers = 1;
    int each = 1;
  };
  Multiplier unit;
  Side down;
  Side across;

  std::int64_t rows() const { return std::int64_t{down.workers} * down.each * unit.rows; }
  std::int64_t columns() const { return std::int64_t{across.workers} * across.each * unit.columns; }
  int threads() const { return down.workers * across.workers * unit.threads; }
  std::int64_t sums_per_thread() const { return ceil_div(rows() * columns(), threads()); }
  Panel left(std::int64_t terms) const {
    return Panel::shaped(rows(), terms, unit.has_fragments(), unit.input);
  }
  Panel right(std::int64_t terms) const {
    return Panel::shaped(columns(), terms, false, unit.input);
  }
  /// The lanes of the vectors that a thread holds along one side.
  int lanes_of(const Side& side, const tg_target& target) const;
  /// The part of the block that holds one fragment, or one square of vectors, of each worker.
  Panel piece(const tg_target& target) const;
  /// One thread's time for one term, in multiply-adds.
  double time_per_term(const tg_target& target) const;
  std::string describe() const;
};

/// The 32-bit registers of one thread.
std::int64_t thread_registers(const tg_target& target);
/// The time of so many groups, if each of their threads takes 1.
double time_of_groups(std::int64_t groups, int threads, const tg_target& target);

class BlockSums {
 public:
  /// The sums start as zeros.
  BlockSums(const Group& group, const BlockTile& tile);

  void add(const Panel& left, const Panel& right);
  void store(const Panel& panel) const;
  /// Runs the epilogue of a stage whose last two axes are the block's. The sums reach it
  /// through a shared array that holds one piece, so that it can store them as any map would.
  void finish(const Stage& stage, int array) const;

 private:
  /// Where one of this worker's vectors or fragments starts. Those of neighbours lie side by side.
  Index row_of(const Index& number) const;
  Index column_of(const Index& number) const;
  Value on_fragments(int opcode, DType dtype, std::array<Value, 4> operands) const;
  void add_numbers(const Panel& left, const Panel& right, const Index& term);
  void add_fragments(const Panel& left, const Panel& right, const Index& term);
  /// Stores the piece at this row and column of pieces, as if it were the one at the other two.
  void store_piece(int row, int column, const Panel& panel, int to_row, int to_column) const;

  const Group& group_;
  Emitter& emitter_;
  ir::Builder& builder_;
  BlockTile tile_;
  int row_lanes_;
  int column_lanes_;
  /// Row by row, each a vector along the columns or a fragment.
  std::vector<Value> sums_;
  int sums_across_;
};

}  // namespace tg::lower

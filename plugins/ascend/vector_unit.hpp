// Spells an opcode as instructions of the vector unit, with casts where the chip lacks its dtype.
#pragma once

#include <array>
#include <string>

#include "source.hpp"

namespace tg::ascend {

/// An expression for the first `n` lanes of a tile, or for a scalar that stands for all of them.
/// In that of a temporary, "@7@" stands for the register that temporary 7 will get.
struct Tile {
  std::string text;
  int dtype = TG_VOID;
  bool is_scalar = false;

  /// The same bytes.
  Tile as(int other) const;
};
using Operands = std::array<Tile, 3>;

class VectorUnit {
 public:
  explicit VectorUnit(const Core& core) : core_(core) {}

  /// Whether the chip can apply the opcode to operands like these.
  static bool can_apply(const Core& core, int op, int dtype, const Operands& operands);
  Tile apply(int op, int dtype, const Operands& operands);

  Tile temporary(int dtype);
  /// Keeps a temporary's register from other use up to here, or from here on.
  void hold(const Tile& tile) { add_line(code, "#{}", tile.text); }
  static Tile constant(int dtype, double value);
  /// A tile even if `value` is a scalar.
  Tile spread(const Tile& value);
  /// Between dtypes that hold the value, or to a float. Through other dtypes if need be.
  Tile convert(const Tile& value, int dtype);

  /// Whether an instruction was spelled that the chip does not have.
  bool has_failed() const { return has_failed_; }
  /// Of the widest temporary.
  int lane_bytes() const { return lane_bytes_; }

  /// Gives each temporary a register, r0, r1 and so on, of the TBuf `scratch`. Returns their
  /// number, and puts their declarations before the code.
  int assign_registers();

  std::string code;

 private:
  void require(bool is_there) { has_failed_ = has_failed_ || !is_there; }
  /// The first dtype in the set that holds every value of `dtype`.
  int working_dtype(int dtype, std::uint64_t set);
  Tile call(std::string_view name, int dtype, const std::string& arguments);

  Tile cast(const Tile& value, int dtype);
  Tile arithmetic(int op, Tile a, Tile b);
  Tile unary(int op, const Tile& a);
  Tile bitwise(int op, const Tile& a, const Tile& b = {});
  Tile shift(int op, const Tile& a, const Tile& amount);
  Tile compare(int op, const Tile& a, const Tile& b);
  Tile compare_words(int op, Tile a, Tile b);
  Tile select(const Tile& mask, const Tile& a, const Tile& b);
  /// Every mask is made from and used on one dtype, so that all have one layout.
  int choice_dtype() const { return holds(core_.choice, TG_F32) ? TG_F32 : TG_F16; }

  const Core& core_;
  int temporaries_ = 0;
  int lane_bytes_ = 4;
  bool has_failed_ = false;
};

/// Add, Sub, Mul, Div, Max or Min.
std::string_view instruction_of(int op);

}  // namespace tg::ascend

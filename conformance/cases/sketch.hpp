#pragma once

#include "suite.hpp"

namespace tg::conformance {

using ir::Expr;
using ir::Value;

/// A kernel builder that knows the Target's index type.
class Sketch : public ir::Builder {
 public:
  explicit Sketch(const Suite& suite) : index_type_(suite.index_type()) {}

  Expr of(Value value) { return {this, value}; }
  Expr index(std::int64_t value) { return of(integer(index_type_, value)); }
  Expr group(int axis) { return of(group_id(index_type_, axis)); }
  Expr local(int axis) { return raw(TG_OP_LOCAL_ID, index_type_, {}, axis); }
  /// Opens a loop from 0.
  Expr count_to(std::int64_t end, std::int64_t step = 1) {
    return of(begin_loop(index(0).value, index(end).value, step));
  }
  Expr read(DType dtype, int binding, Expr at, int lanes = 1) {
    return of(load(buffer(dtype, binding), at.value, lanes));
  }
  void write(int binding, Expr at, Expr value) {
    store(buffer(value.dtype(), binding), at.value, value.value);
  }

  /// A one-lane instruction that the builder has no function for.
  Expr raw(int opcode, DType dtype, std::array<Value, 4> operands = {}, std::uint64_t imm = 0) {
    return of(append({.op = static_cast<std::uint16_t>(opcode),
                      .dtype = static_cast<std::uint8_t>(dtype),
                      .lanes = 1,
                      .args = {operands[0].id, operands[1].id, operands[2].id, operands[3].id},
                      .imm = imm}));
  }

 private:
  DType index_type_;
};

constexpr auto no_value = static_cast<DType>(TG_VOID);

}  // namespace tg::conformance

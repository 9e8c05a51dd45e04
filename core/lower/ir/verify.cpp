#include <algorithm>
#include <bit>

#include "graph/check.hpp"
#include "lower/ir/ir.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ir {
namespace {

bool within(std::uint64_t amount, std::uint64_t limit) { return limit == 0 || amount <= limit; }

bool same_type(const tg_inst& a, const tg_inst& b) {
  return a.dtype == b.dtype && a.lanes == b.lanes;
}

bool has_value(int opcode) {
  constexpr std::array without{TG_OP_STORE, TG_OP_PREFETCH, TG_OP_STORE_BITS,
                               TG_OP_STAGE, TG_OP_SET,      TG_OP_IF,
                               TG_OP_END,   TG_OP_BARRIER,  TG_OP_FRAGMENT_STORE};
  return std::ranges::find(without, opcode) == without.end();
}

/// Whether an arithmetic opcode takes operands of this dtype.
bool takes(int opcode, int dtype) {
  switch (opcode) {
    case TG_OP_EQ:
    case TG_OP_NE: return true;
    case TG_OP_NOT:
    case TG_OP_AND:
    case TG_OP_OR:
    case TG_OP_XOR: return !sdk::is_float(dtype);
    case TG_OP_REM:
    case TG_OP_SHL:
    case TG_OP_SHR: return sdk::is_integer(dtype);
    case TG_OP_SQRT:
    case TG_OP_FLOOR:
    case TG_OP_CEIL:
    case TG_OP_TRUNC:
    case TG_OP_RINT:
    case TG_OP_MULADD: return sdk::is_float(dtype);
    default: return sdk::is_optional(opcode) ? sdk::is_float(dtype) : dtype != TG_BOOL;
  }
}

class Verifier {
 public:
  Verifier(const Kernel& kernel, const tg_target& target)
      : kernel_(kernel), target_(target), in_scope_(kernel.insts.size()) {}

  void run() {
    check_signature(true);
    for (position_ = 0; position_ < kernel_.insts.size(); ++position_) {
      check_shape();
      check_meaning();
      if (kernel_.form == TG_KERNEL_STRUCTURED) follow_axes();
      in_scope_[position_] = true;
      if (!blocks_.empty()) blocks_.back().members.push_back(position_);
    }
    require(blocks_.empty(), "a block is never closed");
    if (kernel_.form == TG_KERNEL_STRUCTURED) check_stores();
  }

  void check_signature(bool judges_group) const {
    require(is_kernel_name(kernel_.name),
            "its name is not a C identifier of at most 63 characters");
    require(within(kernel_.binding_access.size(), target_.max_bindings),
            "it has more bindings than the target allows");
    require(within(kernel_.scalar_count, target_.max_scalars),
            "it has more scalars than the target allows");
    for (const std::uint32_t access : kernel_.binding_access) {
      require(access != 0 && access <= (TG_READ | TG_WRITE), "a binding's access is unknown");
    }
    require(kernel_.form <= TG_KERNEL_STRUCTURED, "its form is unknown");
    std::uint64_t invocations = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const std::uint32_t size = kernel_.group_size[axis];
      invocations *= size;
      const bool fits = within(size, target_.max_group_size[axis]) &&
                        within(invocations, target_.max_group_invocations);
      require(size > 0 && invocations <= UINT32_MAX && (fits || !judges_group),
              "the target does not allow its group size");
    }
    require(kernel_.form == TG_KERNEL_SCHEDULED || invocations == 1,
            "a structured kernel has no groups");
  }

 private:
  /// Bit n stands for a structured kernel's nth AXIS.
  using AxisSet = std::uint64_t;

  struct Block {
    std::uint32_t opener;
    /// How often it runs at least, as far as constants tell.
    double runs;
    std::vector<std::uint32_t> members;
  };

  void require(bool holds, const char* problem) const {
    if (holds) return;
    if (position_ >= kernel_.insts.size()) fail("kernel {} is invalid: {}", kernel_.name, problem);
    fail("kernel {} is invalid at `{}`: {}", kernel_.name, sdk::to_text(kernel_.view(), position_),
         problem);
  }

  const tg_inst& inst() const { return kernel_.insts[position_]; }
  bool has_operand(int slot) const { return inst().args[slot] != TG_NO_VALUE; }
  const tg_inst& operand(int slot) const { return kernel_.insts[inst().args[slot]]; }

  const tg_inst& value(int slot) const {
    const tg_inst& found = operand(slot);
    require(has_value(found.op) && !sdk::is_memory(found.op) && found.op != TG_OP_VAR,
            "an operand is not a value");
    return found;
  }

  /// What holds for every opcode.
  void check_shape() const {
    const sdk::OpInfo& info = sdk::op_info(inst().op);
    if (kernel_.form == TG_KERNEL_SCHEDULED) {
      require(!info.name.empty() && inst().op < TG_OP_AXIS, "no scheduled kernel has this opcode");
    } else {
      require(!info.name.empty() && is_structured(inst().op),
              "no structured kernel has this opcode");
      require(inst().lanes == 1, "it must have one lane");
    }
    require(sdk::has_op(target_, inst().op), "the target lacks this opcode");
    require(inst().reserved == 0 && (info.has_imm || inst().imm == 0), "an unused field is set");
    if (has_value(inst().op)) {
      require(inst().dtype < sdk::dtype_count, "its dtype is unknown");
      require(sdk::has_dtype(target_, inst().dtype), "the target lacks this dtype");
    } else {
      require(inst().dtype == TG_VOID && inst().lanes == 1, "it has no value, so it has no type");
    }
    require(std::has_single_bit(inst().lanes) && inst().lanes <= sdk::max_lanes,
            "lanes are a power of two up to 64");
    require(inst().lanes == 1 || target_.vector_bytes > 0, "the target has no vectors");
    for (int slot = 0; slot < 4; ++slot) {
      if (!has_operand(slot)) {
        require(slot >= info.required_operands, "an operand is missing");
        continue;
      }
      require(slot < info.required_operands + info.optional_operands, "it has too many operands");
      require(inst().args[slot] < position_ && in_scope_[inst().args[slot]],
              "an operand is out of scope");
    }
  }

  void check_meaning() {
    const int opcode = inst().op;
    if (opcode <= TG_OP_SHARED) return check_declaration();
    if (opcode <= TG_OP_PREFETCH) return check_access();
    if (opcode == TG_OP_STORE_BITS) return check_store_bits();
    if (opcode == TG_OP_STAGE) return check_stage();
    if (opcode <= TG_OP_SET) return check_variable();
    if (opcode <= TG_OP_BARRIER) return check_control();
    if (opcode <= TG_OP_EXTRACT) return check_lanes();
    if (opcode <= TG_OP_SCALE) return check_arithmetic();
    if (opcode < TG_OP_AXIS) return check_subgroup();
    if (opcode == TG_OP_AXIS) return check_axis();
    check_fold();
  }

  void check_index_type(const tg_inst& index) const {
    require(index.dtype == TG_I32 || (index.dtype == TG_I64 && target_.index_bits == 64),
            "an index does not have the target's index type");
  }

  void check_declaration() {
    const std::uint64_t imm = inst().imm;
    require(inst().lanes == 1, "it must have one lane");
    require(blocks_.empty() || !sdk::is_memory(inst().op), "memory is declared inside a block");
    require(!sdk::is_memory(inst().op) || inst().dtype != TG_BOOL || sdk::has_dtype(target_, TG_U8),
            "the target has no BOOL in memory");
    switch (inst().op) {
      case TG_OP_CONST:
        return require(imm == sdk::low_bits(inst().dtype, imm), "bits beyond the dtype's are set");
      case TG_OP_SCALAR_HIGH:
        require(!sdk::has_dtype(target_, TG_U64), "the target lacks this opcode");
        require(inst().dtype == TG_U32, "it is not U32");
        [[fallthrough]];
      case TG_OP_SCALAR: return require(imm < kernel_.scalar_count, "there is no such scalar");
      case TG_OP_BUFFER:
        return require(imm < kernel_.binding_access.size(), "there is no such binding");
      case TG_OP_PRIVATE:
        private_bytes_ += declared_bytes();
        return require(within(private_bytes_, target_.max_private_bytes),
                       "it needs more private memory than the target has");
      case TG_OP_SHARED:
        shared_bytes_ += declared_bytes();
        return require(shared_bytes_ <= target_.shared_bytes,
                       "it needs more shared memory than the target has");
      default: check_index_type(inst()); return require(imm < 3, "there are three axes");
    }
  }

  std::uint64_t declared_bytes() const {
    require(inst().imm < (std::uint64_t{1} << 40), "it declares 2^40 elements or more");
    return inst().imm * sdk::byte_size(inst().dtype);
  }

  /// Operands a and b, used for `access`.
  void check_address(std::uint32_t access) const {
    const tg_inst& memory = operand(0);
    require(sdk::is_memory(memory.op), "its first operand is not memory");
    require(memory.op != TG_OP_BUFFER || (kernel_.binding_access[memory.imm] & access) == access,
            "the binding does not allow this access");
    check_index_type(value(1));
  }

  void check_access() const {
    if (inst().op == TG_OP_PREFETCH) {
      check_address(0);
      return require(value(1).lanes == 1, "its index must have one lane");
    }
    const bool loads = inst().op == TG_OP_LOAD;
    check_address(loads ? TG_READ : TG_WRITE);
    const tg_inst& moved = loads ? inst() : value(2);
    require(moved.dtype == operand(0).dtype, "the value's dtype is not the memory's");
    require(value(1).lanes == 1 || value(1).lanes == moved.lanes,
            "the index's lanes are not the value's");
    const int mask = loads ? 2 : 3;
    require(
        !has_operand(mask) || (value(mask).dtype == TG_BOOL && value(mask).lanes == moved.lanes),
        "the mask is not BOOL with the value's lanes");
  }

  void check_store_bits() const {
    require(!sdk::has_dtype(target_, TG_U8) || !sdk::has_dtype(target_, TG_U16),
            "the target lacks this opcode");
    check_address(TG_WRITE);
    require(operand(0).op != TG_OP_PRIVATE && operand(0).dtype == TG_U32,
            "the memory is not a BUFFER or SHARED of U32");
    require(
        value(1).lanes == 1 && same_type(operand(0), value(2)) && same_type(operand(0), value(3)),
        "it does not store one word");
  }

  void check_stage() const {
    check_access();
    const tg_inst& load = value(2);
    require(operand(0).op == TG_OP_SHARED && load.op == TG_OP_LOAD,
            "it does not store a LOAD to SHARED memory");
    const tg_inst& source = kernel_.insts[load.args[0]];
    require(source.op == TG_OP_BUFFER && kernel_.binding_access[source.imm] == TG_READ,
            "its LOAD is not from a binding that is only read");
    require(value(1).lanes == 1 && kernel_.insts[load.args[1]].lanes == 1,
            "its indices must have one lane");
  }

  void check_variable() const {
    if (inst().op == TG_OP_VAR) return require(same_type(inst(), value(0)), "the types differ");
    require(operand(0).op == TG_OP_VAR, "its first operand is not a variable");
    require(same_type(operand(0), inst().op == TG_OP_GET ? inst() : value(1)),
            "the type is not the variable's");
  }

  void check_control() {
    switch (inst().op) {
      case TG_OP_LOOP: return open_loop();
      case TG_OP_IF:
        require(value(0).dtype == TG_BOOL && value(0).lanes == 1,
                "the condition is not a one-lane BOOL");
        return blocks_.push_back({position_, 0, {}});
      case TG_OP_END:
        require(!blocks_.empty() && blocks_.back().opener == inst().args[0],
                "it does not close the innermost block");
        for (const std::uint32_t member : blocks_.back().members) in_scope_[member] = false;
        return blocks_.pop_back();
      default: return require(target_.max_group_invocations != 1, "the target has no groups");
    }
  }

  void open_loop() {
    check_index_type(inst());
    require(inst().lanes == 1 && same_type(inst(), value(0)) && same_type(inst(), value(1)),
            "the bounds and the counter do not have one one-lane type");
    const std::int64_t step = sdk::integer_from_bits(inst().dtype, inst().imm);
    require(step > 0 && static_cast<std::uint64_t>(step) == inst().imm, "its step is out of range");
    const auto bound = [&](int slot) {
      return static_cast<double>(sdk::integer_from_bits(inst().dtype, value(slot).imm));
    };
    double runs = 0;
    if (value(0).op == TG_OP_CONST && value(1).op == TG_OP_CONST) {
      runs = std::max(bound(1) - bound(0), 0.0) / static_cast<double>(step);
    }
    if (!blocks_.empty()) runs *= blocks_.back().runs;
    iterations_ += runs;
    const std::uint64_t limit = target_.max_loop_iterations;
    require(limit == 0 || iterations_ <= static_cast<double>(limit),
            "it loops more often than the target allows");
    blocks_.push_back({position_, runs, {}});
  }

  void check_lanes() const {
    require(target_.vector_bytes > 0, "the target has no vectors");
    if (inst().op == TG_OP_IOTA) return require(inst().dtype != TG_BOOL, "BOOL cannot count");
    const tg_inst& source = value(0);
    require(source.dtype == inst().dtype, "the dtypes differ");
    if (inst().op == TG_OP_SPLAT) return require(source.lanes == 1, "its operand has lanes");
    if (inst().op == TG_OP_EXTRACT) {
      return require(inst().lanes == 1 && inst().imm < source.lanes, "it is not one of the lanes");
    }
    require(same_type(source, value(1)), "the operands' types differ");
    const std::span<const std::uint32_t> table = kernel_.table;
    require(inst().imm <= table.size() && inst().lanes <= table.size() - inst().imm,
            "its picks lie outside the table");
    for (const std::uint32_t pick : table.subspan(inst().imm, inst().lanes)) {
      require(pick < 2U * source.lanes, "it picks a lane that does not exist");
    }
  }

  void check_arithmetic() const {
    const int opcode = inst().op;
    const int count = sdk::op_info(opcode).required_operands;
    for (int slot = 0; slot < count; ++slot) {
      require(value(slot).lanes == inst().lanes, "an operand's lanes are not the result's");
    }
    const int dtype = value(0).dtype;
    if (opcode == TG_OP_CAST) return;
    if (opcode == TG_OP_BITCAST) {
      return require(dtype != TG_BOOL && sdk::bit_size(dtype) == sdk::bit_size(inst().dtype),
                     "the dtypes differ in size, or are BOOL");
    }
    if (opcode == TG_OP_SELECT) {
      require(dtype == TG_BOOL, "the condition is not BOOL");
      return require(same_type(inst(), value(1)) && same_type(inst(), value(2)),
                     "the choices do not have the result's dtype");
    }
    require(takes(opcode, dtype), "the opcode does not take this dtype");
    for (int slot = 1; slot < count; ++slot) {
      require(value(slot).dtype == dtype, "the operands' dtypes differ");
    }
    require(inst().dtype == (sdk::is_comparison(opcode) ? TG_BOOL : dtype),
            "the result has the wrong dtype");
  }

  void check_subgroup() const {
    if (inst().op == TG_OP_SUBGROUP_XOR) {
      require(inst().imm < target_.subgroup_size, "it reaches outside the target's subgroup");
      return require(same_type(inst(), value(0)), "the types differ");
    }
    require(inst().imm < target_.fragment_count && inst().imm < std::size(target_.fragments),
            "the target has no such fragment");
    const tg_fragment& shape = target_.fragments[inst().imm];
    const auto require_type = [&](const tg_inst& part, int dtype) {
      require(part.dtype == dtype && part.lanes == 1, "a type is not the fragment's");
    };
    if (inst().op == TG_OP_FRAGMENT_FILL) {
      require_type(value(0), shape.accumulator_dtype);
      return require_type(inst(), shape.accumulator_dtype);
    }
    if (inst().op == TG_OP_FRAGMENT_MMA) {
      require_type(value(0), shape.input_dtype);
      require_type(value(1), shape.input_dtype);
      require_type(value(2), shape.accumulator_dtype);
      return require_type(inst(), shape.accumulator_dtype);
    }
    const bool stores = inst().op == TG_OP_FRAGMENT_STORE;
    const int dtype = stores ? shape.accumulator_dtype : shape.input_dtype;
    check_address(stores ? TG_WRITE : TG_READ);
    check_index_type(value(stores ? 3 : 2));
    require_type(operand(0), dtype);
    require_type(stores ? value(2) : inst(), dtype);
  }

  void check_axis() const {
    check_index_type(inst());
    require(inst().imm > 0 && inst().imm <= (inst().dtype == TG_I32 ? INT32_MAX : INT64_MAX),
            "its size is out of range");
    require(axis_count_ < TG_MAX_AXES, "there are too many axes");
    if (!has_operand(0)) return;
    require(same_type(inst(), value(0)), "the types differ");
    require(axes_of_[inst().args[0]] == 0, "its limit depends on an axis");
  }

  void check_fold() const {
    require(inst().dtype != TG_BOOL, "the opcode does not take this dtype");
    require(same_type(inst(), value(0)), "the types differ");
    if (inst().op == TG_OP_CONTRACT)
      return require(same_type(inst(), value(1)), "the types differ");
    const std::uint64_t fold = inst().imm;
    require(fold == TG_OP_ADD || fold == TG_OP_MUL || fold == TG_OP_MAX || fold == TG_OP_MIN,
            "it folds with neither ADD, MUL, MAX nor MIN");
  }

  /// The positions that a fold names as its axes.
  std::span<const std::uint32_t> folded_positions() const {
    if (inst().op == TG_OP_REDUCE) return {&inst().args[1], 1};
    const std::span<const std::uint32_t> table = kernel_.table;
    const std::uint64_t at = inst().imm;
    require(at < table.size() && table[at] > 0 && table[at] < table.size() - at,
            "its axes lie outside the table");
    return table.subspan(at + 1, table[at]);
  }

  /// Works out which axes the instruction depends on.
  void follow_axes() {
    AxisSet axes = inst().op == TG_OP_AXIS ? AxisSet{1} << axis_count_++ : 0;
    for (const std::uint32_t source : inst().args) {
      if (source != TG_NO_VALUE) axes |= axes_of_[source];
    }
    if (inst().op == TG_OP_REDUCE || inst().op == TG_OP_CONTRACT) {
      AxisSet named = 0;
      for (const std::uint32_t axis : folded_positions()) {
        require(axis < position_ && kernel_.insts[axis].op == TG_OP_AXIS,
                "it folds over something other than an axis");
        require((named & axes_of_[axis]) == 0, "it folds over an axis twice");
        named |= axes_of_[axis];
      }
      axes &= ~named;
      folded_ |= named;
    }
    axes_of_.push_back(axes);
  }

  void check_stores() {
    const AxisSet all = axis_count_ == 0 ? 0 : ~AxisSet{0} >> (TG_MAX_AXES - axis_count_);
    const AxisSet kept = all & ~folded_;
    require((kept & (kept + 1)) == 0, "a folded axis comes before a kept one");
    std::vector<bool> stored(kernel_.binding_access.size());
    bool storing = false;
    for (position_ = 0; position_ < kernel_.insts.size(); ++position_) {
      require(!storing || inst().op == TG_OP_STORE, "it comes after a store");
      if (inst().op != TG_OP_STORE) continue;
      storing = true;
      require(!has_operand(3), "a structured store has no mask");
      require((axes_of_[position_] & folded_) == 0, "it depends on a folded axis");
      require(axes_of_[inst().args[1]] == kept, "its index does not depend on every kept axis");
      require(!stored[operand(0).imm], "its binding is stored to twice");
      stored[operand(0).imm] = true;
    }
  }

  const Kernel& kernel_;
  const tg_target& target_;
  std::uint32_t position_ = TG_NO_VALUE;
  std::vector<bool> in_scope_;
  std::vector<Block> blocks_;
  std::uint64_t private_bytes_ = 0;
  std::uint64_t shared_bytes_ = 0;
  double iterations_ = 0;
  std::vector<AxisSet> axes_of_;
  AxisSet folded_ = 0;
  int axis_count_ = 0;
};

}  // namespace

bool is_kernel_name(const std::string& name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return !name.empty() && name.size() < 64 && !is_digit(name[0]) &&
         std::ranges::all_of(name, is_allowed);
}

void verify(const Kernel& kernel, const tg_target& target) { Verifier(kernel, target).run(); }

void verify_source_signature(const Kernel& signature, const tg_target& target) {
  // The language may have threads where our kernels get none, as OpenCL C has on a processor. There
  // the plugin judges the group.
  Verifier(signature, target).check_signature(target.max_group_invocations != 1);
}

}  // namespace tg::ir

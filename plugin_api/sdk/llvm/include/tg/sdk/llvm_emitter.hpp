// From a scheduled kernel to the text of LLVM IR, for any machine.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tg/sdk/kernel.hpp"

namespace tg::sdk {

struct LlvmValue {
  std::string type;
  /// A register or a constant. It is empty where there is no value.
  std::string name;

  std::string typed() const { return type + " " + name; }
};

/// A plugin derives from this, to say what only it knows, and puts a function around `body`.
/// A BOOL is an i1, and an F16 or BF16 is its bits in an i16. Where the Target has groups, all
/// memory must be aligned to its binding_alignment, so that vectors can move whole.
class LlvmEmitter {
 public:
  /// `stack_space` is the address space of the machine's stack.
  LlvmEmitter(const tg_target& target, const tg_kernel& kernel, int stack_space = 0);
  virtual ~LlvmEmitter() = default;

  /// The function's blocks, without braces.
  std::string body();

  static std::string type_of(int dtype, int lanes = 1);

 protected:
  /// Gets the first look at each instruction, and returns whether it has emitted it. It must take
  /// SCALAR, ids, memory, BARRIER, subgroups, fragments and the target's optional opcodes. F16
  /// and BF16 arithmetic comes as F32. A fragment may have any type.
  virtual bool emit_own(const tg_inst& inst, const std::vector<LlvmValue>& operands,
                        LlvmValue& result) = 0;

  /// Appends an instruction, whose words are joined by spaces. A type of "void" gives no value.
  LlvmValue emit(const std::string& type, std::initializer_list<std::string_view> words);
  /// Intrinsics need no declaration, and no types in their names.
  LlvmValue call(const std::string& type, std::string_view function,
                 const std::vector<LlvmValue>& arguments);
  LlvmValue convert(std::string_view operation, const LlvmValue& value, const std::string& type);
  LlvmValue extract(const LlvmValue& vector, const std::string& type, int lane);
  LlvmValue insert(const LlvmValue& vector, const LlvmValue& value, int lane);
  /// As SHUFFLE.
  LlvmValue shuffle(int dtype, const LlvmValue& first, const LlvmValue& second,
                    const std::vector<std::uint32_t>& picks);
  /// Reserves stack memory, in the entry block.
  LlvmValue allocate(const std::string& type, int alignment);
  static LlvmValue constant(int dtype, int lanes, std::uint64_t bits);

  /// Whether the Target has groups, and the operand is known to be a multiple of this power of two.
  bool is_multiple(const tg_inst& inst, int slot, std::uint64_t factor) const {
    return !multiples_.empty() && multiples_[inst.args[slot]] >= factor;
  }

  const tg_target& target() const { return target_; }
  const tg_kernel& kernel() const { return kernel_; }

 private:
  using Operands = std::vector<LlvmValue>;

  const tg_inst& source(const tg_inst& inst, int slot) const {
    return kernel_.insts[inst.args[slot]];
  }
  std::string new_name() { return "t" + std::to_string(name_count_++); }

  LlvmValue translate(std::uint32_t position, const Operands& operands);
  LlvmValue splat(const tg_inst& inst, const LlvmValue& value);
  static LlvmValue iota(const tg_inst& inst);

  void begin_block(const std::string& label);
  void branch(const LlvmValue& condition, const std::string& yes, const std::string& no);
  LlvmValue open_loop(std::uint32_t position, const Operands& bounds);
  void close_block(std::uint32_t opener);

  LlvmValue address(const tg_inst& access, const Operands& operands);
  std::string alignment_of(const tg_inst& access) const;
  /// The one-lane condition of a masked access whose lanes move all or not at all; else empty.
  LlvmValue whole_mask(const tg_inst& access, int slot) const;
  /// An access that happens only if the condition holds, or if that is empty.
  LlvmValue load_if(const LlvmValue& condition, const LlvmValue& zero, const LlvmValue& from,
                    const std::string& alignment);
  void store_if(const LlvmValue& condition, const LlvmValue& value, const LlvmValue& to,
                const std::string& alignment);
  /// No GPU moves more lanes at once, and SPIR-V has no type for them.
  bool moves_whole(int lanes) const { return multiples_.empty() || lanes <= 16; }
  LlvmValue lane_address(const tg_inst& access, const Operands& operands, int lane);
  LlvmValue load(const tg_inst& inst, const Operands& operands);
  void store(const tg_inst& inst, const Operands& operands);

  LlvmValue arithmetic(const tg_inst& inst, Operands operands);
  LlvmValue float_arithmetic(const tg_inst& inst, const Operands& operands);
  LlvmValue integer_arithmetic(const tg_inst& inst, int dtype, const Operands& operands);
  LlvmValue float_extreme(const tg_inst& inst, LlvmValue a, LlvmValue b);
  LlvmValue divide(const tg_inst& inst, const LlvmValue& a, const LlvmValue& b);
  LlvmValue cast(const LlvmValue& value, int from, int to, int lanes);
  LlvmValue binary(std::string_view operation, const LlvmValue& a, const LlvmValue& b);
  LlvmValue compare(std::string_view test, const LlvmValue& a, const LlvmValue& b, int lanes);
  LlvmValue select(const LlvmValue& condition, const LlvmValue& yes, const LlvmValue& no);

  const tg_target& target_;
  const tg_kernel& kernel_;
  int stack_space_;
  std::vector<std::uint64_t> multiples_;
  std::vector<LlvmValue> values_;
  std::string allocations_;
  std::string code_;
  std::string block_ = "entry";
  std::uint32_t name_count_ = 0;
};

}  // namespace tg::sdk

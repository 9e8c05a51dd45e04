// What the LLVM IR of GPUs has in common.
#pragma once

#include "tg/sdk/llvm_emitter.hpp"

namespace tg::sdk {

/// For a kernel with a sdk::Signature. Its buffers are in address space 1, and its SHARED arrays
/// are parts of `@shared_memory`, which the plugin declares in address space 3.
class LlvmGpuEmitter : public LlvmEmitter {
 public:
  using LlvmEmitter::LlvmEmitter;

 protected:
  using Values = std::vector<LlvmValue>;
  static constexpr const char* global_pointer = "ptr addrspace(1)";
  static constexpr const char* shared_pointer = "ptr addrspace(3)";

  /// Takes SCALAR, memory, PREFETCH and SUBGROUP_XOR.
  bool emit_own(const tg_inst& inst, const Values& operands, LlvmValue& result) override;
  /// SUBGROUP_XOR of one i32.
  virtual LlvmValue exchange_word(const LlvmValue& word, std::uint32_t mask) = 0;

  /// The function's, without parentheses.
  std::string parameters() const;
  /// Such as "16,4,1".
  std::string group_size_list(std::string_view prefix = "") const;

  static LlvmValue i32(std::int64_t number) { return {"i32", std::to_string(number)}; }
  /// Calls an intrinsic that gives an i32 below `limit`, which lets LLVM simplify indices.
  LlvmValue bounded(const std::string& intrinsic, std::uint32_t limit,
                    std::string_view arguments = "");
  LlvmValue apply(std::string_view operation, const LlvmValue& a, std::int64_t b);
  LlvmValue advance(const LlvmValue& pointer, int dtype, const LlvmValue& count);

  /// A matrix in memory.
  struct Tile {
    int dtype;
    LlvmValue start;
    LlvmValue pitch;
    /// Every row starts at a multiple of so many elements.
    int alignment = 1;
  };
  /// The address of an element. The row and the column are i32.
  LlvmValue element_of(const Tile& tile, const LlvmValue& row, const LlvmValue& column);

 private:
  /// The value that lies in the low bits of an integer.
  LlvmValue from_low_bits(const LlvmValue& word, int dtype);
  LlvmValue exchange(const tg_inst& inst, const LlvmValue& value);
  LlvmValue exchange_lane(const tg_inst& inst, const LlvmValue& value);

  std::uint32_t shared_bytes_ = 0;
};

}  // namespace tg::sdk

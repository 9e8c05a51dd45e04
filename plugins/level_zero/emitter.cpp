// What LLVM IR for SPIR-V has of its own: OpenCL's built-ins for ids, barriers and subgroups.
#include <algorithm>

#include "compiler.hpp"
#include "target.hpp"
#include "tg/sdk/addresses.hpp"
#include "tg/sdk/llvm_gpu_emitter.hpp"

namespace tg::level_zero {
namespace {

using sdk::LlvmValue;

constexpr const char* built_ins = R"(
declare spir_func i64 @_Z12get_group_idj(i32) nounwind willreturn memory(none)
declare spir_func i64 @_Z12get_local_idj(i32) nounwind willreturn memory(none)
declare spir_func void @_Z7barrierj(i32) nounwind convergent
declare spir_func i32 @_Z27intel_sub_group_shuffle_xorjj(i32, i32) nounwind convergent
)";
constexpr int local_fence = 1;

class Emitter : public sdk::LlvmGpuEmitter {
 public:
  using LlvmGpuEmitter::LlvmGpuEmitter;

  std::string module() {
    const auto signature = sdk::Signature::of(target(), kernel());
    // Any other kernel gets the width that the driver finds best.
    const bool exchanges =
        std::ranges::count(sdk::instructions(kernel()), TG_OP_SUBGROUP_XOR, &tg_inst::op) > 0;
    std::string text = built_ins;
    if (signature.shared_bytes > 0) {
      text += "@shared_memory = internal addrspace(3) global [" +
              std::to_string(signature.shared_bytes) + " x i8] undef, align " +
              std::to_string(target().binding_alignment) + "\n";
    }
    return text + "define spir_kernel void @" + signature.entry.data() + "(" + parameters() +
           ") nounwind !reqd_work_group_size !0" +
           (exchanges ? " !intel_reqd_sub_group_size !1" : "") + " {\n" + body() +
           "}\n!0 = !{i32 " + std::to_string(signature.threads()) + ", i32 1, i32 1}\n!1 = !{" +
           i32(subgroup_size).typed() + "}\n";
  }

 private:
  bool emit_own(const tg_inst& inst, const Values& operands, LlvmValue& result) override {
    switch (inst.op) {
      case TG_OP_GROUP_ID:
        result = built_in("i64", "_Z12get_group_idj", i32(static_cast<int>(inst.imm)).typed());
        break;
      case TG_OP_LOCAL_ID: result = local_id(inst.imm); break;
      case TG_OP_BARRIER: built_in("void", "_Z7barrierj", i32(local_fence).typed()); return true;
      case TG_OP_SHUFFLE: result = pick_lanes(inst, operands); return true;
      default: return LlvmGpuEmitter::emit_own(inst, operands, result);
    }
    if (inst.dtype == TG_I32) result = convert("trunc", result, "i32");
    return true;
  }

  LlvmValue built_in(const std::string& type, const std::string& name,
                     const std::string& arguments) {
    return emit(type, {"call spir_func", type, "@" + name, "(", arguments, ")"});
  }

  /// Only along one axis is it specified which invocations form a subgroup.
  LlvmValue local_id(std::uint64_t axis) {
    LlvmValue id = convert("trunc", built_in("i64", "_Z12get_local_idj", "i32 0"), "i32");
    for (std::uint64_t before = 0; before < axis; ++before)
      id = apply("udiv", id, kernel().group_size[before]);
    return convert("zext", apply("urem", id, kernel().group_size[axis]), "i64");
  }

  /// SPIR-V has no vector of one lane, which LLVM's own shuffle may need.
  LlvmValue pick_lanes(const tg_inst& inst, const Values& operands) {
    const int width = kernel().insts[inst.args[0]].lanes;
    LlvmValue result{type_of(inst.dtype, inst.lanes), "poison"};
    for (int lane = 0; lane < inst.lanes; ++lane) {
      const int pick = static_cast<int>(kernel().table[inst.imm + lane]);
      LlvmValue value = operands[pick / width];
      if (width > 1) value = extract(value, type_of(inst.dtype), pick % width);
      result = inst.lanes > 1 ? insert(result, value, lane) : value;
    }
    return result;
  }

  LlvmValue exchange_word(const LlvmValue& word, std::uint32_t mask) override {
    return built_in("i32", "_Z27intel_sub_group_shuffle_xorjj",
                    word.typed() + ", " + i32(mask).typed());
  }
};

}  // namespace

std::string llvm_module(const tg_target& target, const tg_kernel& kernel) {
  return Emitter(target, kernel).module();
}

}  // namespace tg::level_zero

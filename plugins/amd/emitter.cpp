// What LLVM IR for AMDGPU has of its own: ids, barriers, exchanges within a wave, and matrix units.
#include "compiler.hpp"
#include "target.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/llvm_gpu_emitter.hpp"

namespace tg::amd {
namespace {

using sdk::LlvmValue;

constexpr int scratch_space = 5;

/// Without these, a kernel asks the runtime for hidden arguments, some of which need PCIe atomics.
constexpr const char* unused_inputs =
    R"("amdgpu-no-implicitarg-ptr" "amdgpu-no-dispatch-ptr" "amdgpu-no-dispatch-id" )"
    R"("amdgpu-no-queue-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-lds-kernel-id")";

/// Sums in CDNA's second file of registers would be moved about in every round of a loop.
constexpr const char* one_register_file = R"( "amdgpu-agpr-alloc"="0")";

/// A fragment is 16 by 16, and a wave is two or four teams of 16 lanes. A lane's place in its team
/// is its row of a left factor, and its column of a right one and of the sums. The teams share out
/// the other axis in runs; but on RDNA 3 each holds both factors whole, and every other row of
/// sums.
class Emitter : public sdk::LlvmGpuEmitter {
 public:
  Emitter(const tg_target& target, const tg_kernel& kernel)
      : LlvmGpuEmitter(target, kernel, scratch_space),
        chip_(chip_named(target.arch)),
        sums_(256 / static_cast<int>(chip_.wave_size())) {}

  std::string module(const sdk::Signature& signature) {
    const std::string threads = std::to_string(signature.threads());
    return "@shared_memory = internal addrspace(3) global [" +
           std::to_string(signature.shared_bytes) + " x i8] poison, align " +
           std::to_string(memory_alignment) + "\ndefine protected amdgpu_kernel void @" +
           signature.entry.data() + "(" + parameters() + ") nounwind " + unused_inputs +
           one_register_file + R"( "no-jump-tables"="true" "amdgpu-flat-work-group-size"=")" +
           threads + "," + threads + "\" !reqd_work_group_size !0 {\n" + body() + "}\n!0 = !{" +
           group_size_list("i32 ") +
           "}\n!llvm.module.flags = !{!1}\n!1 = !{i32 1, !\"amdhsa_code_object_version\", i32 " +
           std::to_string(100 * chip_.code_object_version) + "}\n";
  }

 private:
  bool emit_own(const tg_inst& inst, const Values& operands, LlvmValue& result) override {
    switch (inst.op) {
      case TG_OP_GROUP_ID: result = id(inst, "workgroup", target().max_grid[inst.imm]); break;
      case TG_OP_LOCAL_ID: result = id(inst, "workitem", kernel().group_size[inst.imm]); break;
      case TG_OP_BARRIER:
        emit("void", {R"(fence syncscope("workgroup") release)"});
        call("void", "@llvm.amdgcn.s.barrier", {});
        emit("void", {R"(fence syncscope("workgroup") acquire)"});
        break;
      case TG_OP_FRAGMENT_FILL:
        result = shuffle(TG_F32, operands[0], operands[0], std::vector<std::uint32_t>(sums_));
        break;
      case TG_OP_FRAGMENT_LEFT:
      case TG_OP_FRAGMENT_RIGHT: result = load_factor(inst, operands); break;
      case TG_OP_FRAGMENT_MMA: result = multiply(inst, operands); break;
      case TG_OP_FRAGMENT_STORE: store_sums(operands); break;
      default: return LlvmGpuEmitter::emit_own(inst, operands, result);
    }
    return true;
  }

  LlvmValue id(const tg_inst& inst, const std::string& kind, std::uint32_t limit) {
    return convert("zext", bounded("@llvm.amdgcn." + kind + ".id." + "xyz"[inst.imm], limit),
                   type_of(inst.dtype));
  }

  /// The position in the wave, as the number of bits that are set below it in a full mask.
  LlvmValue lane() {
    LlvmValue low = bounded("@llvm.amdgcn.mbcnt.lo", chip_.wave_size(), "i32 -1, i32 0");
    if (chip_.wave_size() == 32) return low;
    return bounded("@llvm.amdgcn.mbcnt.hi", chip_.wave_size(), "i32 -1, " + low.typed());
  }

  LlvmValue exchange_word(const LlvmValue& word, std::uint32_t mask) override {
    return call("i32", "@llvm.amdgcn.ds.bpermute",
                {apply("shl", apply("xor", lane(), mask), 2), word});
  }

  /// The tile from this lane's first element on, where teams start `run` elements apart.
  Tile own_part(const Tile& tile, int run, bool is_row) {
    const LlvmValue own = lane();
    const LlvmValue place = apply("and", own, 15);
    const LlvmValue first = apply("mul", apply("lshr", own, 4), run);
    return {tile.dtype, is_row ? element_of(tile, place, first) : element_of(tile, first, place),
            tile.pitch};
  }

  LlvmValue load_factor(const tg_inst& inst, const Values& operands) {
    const bool is_whole = chip_.family == Family::Rdna3;
    const int count = is_whole ? 16 : sums_;
    const bool is_left = inst.op == TG_OP_FRAGMENT_LEFT;
    const Tile part =
        own_part({inst.dtype, advance(operands[0], inst.dtype, operands[1]), operands[2]},
                 is_whole ? 0 : count, is_left);
    const std::string type = type_of(inst.dtype, count);
    if (is_left) {
      return emit(type, {"load", type, ",", part.start.typed(), ", align",
                         std::to_string(std::min(2 * count, 16))});
    }
    LlvmValue column{type, "poison"};
    for (int i = 0; i < count; ++i) {
      column =
          insert(column, emit("i16", {"load i16,", element_of(part, i32(i), i32(0)).typed()}), i);
    }
    return column;
  }

  LlvmValue multiply(const tg_inst& inst, Values operands) {
    const bool is_f16 = target().fragments[inst.imm].input_dtype == TG_F16;
    for (int side = 0; side < 2 && is_f16; ++side) {
      const std::string& bits = operands[side].type;
      operands[side] = convert("bitcast", operands[side], bits.substr(0, bits.find('i')) + "half>");
    }
    std::string intrinsic = is_f16 ? "wmma.f32.16x16x16.f16" : "wmma.f32.16x16x16.bf16";
    if (chip_.family == Family::Cdna) {
      intrinsic = is_f16 ? "mfma.f32.16x16x16f16" : "mfma.f32.16x16x16bf16.1k";
      // No lanes are broadcast or swizzled.
      operands.insert(operands.end(), 3, i32(0));
    }
    return call(operands[2].type, "@llvm.amdgcn." + intrinsic, operands);
  }

  void store_sums(const Values& operands) {
    const bool alternates = chip_.family == Family::Rdna3;
    const Tile part = own_part({TG_F32, advance(operands[0], TG_F32, operands[1]), operands[3]},
                               alternates ? 1 : sums_, false);
    for (int i = 0; i < sums_; ++i) {
      emit("void", {"store", extract(operands[2], "float", i).typed(), ",",
                    element_of(part, i32(alternates ? 2 * i : i), i32(0)).typed()});
    }
  }

  const Chip& chip_;
  /// Of one lane.
  int sums_;
};

}  // namespace

std::string llvm_module(const tg_target& target, const tg_kernel& kernel,
                        const sdk::Signature& signature) {
  return Emitter(target, kernel).module(signature);
}

}  // namespace tg::amd

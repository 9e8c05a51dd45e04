#include "compiler.hpp"

#include <llvm-c/Target.h>

#include <algorithm>
#include <mutex>

#include "blob.hpp"
#include "chip.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/host_memory.hpp"
#include "tg/sdk/llvm_emitter.hpp"

namespace tg::cpu {
namespace {

using sdk::LlvmValue;

/// PRIVATE memory this small lies on the stack, where LLVM may turn it into registers.
constexpr std::uint64_t largest_on_stack = 512;
constexpr std::uint64_t stack_budget = 16 << 10;

/// The kernel is a function with a `noalias` parameter for each binding and each part of the arena.
/// The entry unpacks them.
class Emitter : public sdk::LlvmEmitter {
 public:
  Emitter(const tg_target& target, const tg_kernel& kernel, bool is_x86)
      : LlvmEmitter(target, kernel), is_x86_(is_x86) {}

  std::string module() {
    for (std::uint32_t binding = 0; binding < kernel().binding_count; ++binding) {
      const std::string name = "%data" + std::to_string(binding);
      unpacking_ += name + ".at = getelementptr ptr, ptr %bindings, i64 " + std::to_string(binding);
      add_parameter("ptr noalias", name, "load ptr, ptr " + name + ".at");
    }
    const std::string blocks = body();
    const std::string function =
        std::string("void @tg.kernel.") + kernel().name + "(" + parameters_ + ")";
    return "define internal " + function + " nounwind \"prefer-vector-width\"=\"512\" {\n" +
           blocks + "}\ndefine void @" + entry_name +
           "(ptr %bindings, ptr %scalars, ptr %arena, i64 %group0, i64 %group1, i64 %group2) "
           "nounwind noinline optnone {\n" +
           unpacking_ + "call " + function + "\nret void\n}\n";
  }

  std::uint64_t arena_bytes() const { return arena_bytes_; }

 private:
  bool emit_own(const tg_inst& inst, const std::vector<LlvmValue>& operands,
                LlvmValue& result) override {
    const std::string number = std::to_string(inst.imm);
    switch (inst.op) {
      case TG_OP_SCALAR: result = scalar(inst); return true;
      case TG_OP_GROUP_ID:
        result = convert("trunc", {"i64", "%group" + number}, type_of(inst.dtype));
        return true;
      case TG_OP_LOCAL_ID: result = constant(inst.dtype, 1, 0); return true;
      case TG_OP_BUFFER: result = {"ptr", "%data" + number}; return true;
      case TG_OP_PRIVATE:
        result = private_memory(inst.imm * sdk::byte_size(inst.dtype));
        return true;
      case TG_OP_SCALE: result = scale(inst, operands); return true;
      case TG_OP_MAX:
      case TG_OP_MIN:
        if (is_x86_ || !sdk::is_float(inst.dtype)) return false;
        result = call(operands[0].type, inst.op == TG_OP_MAX ? "@llvm.maximum" : "@llvm.minimum",
                      operands);
        return true;
      default: return false;
    }
  }

  void add_parameter(const std::string& type, const std::string& name, const std::string& source) {
    parameters_ += ", " + type + " " + name;
    unpacking_ += "\n" + name + " = " + source + "\n";
  }

  LlvmValue scalar(const tg_inst& inst) {
    const LlvmValue at =
        emit("ptr", {"getelementptr i64, ptr %scalars, i64", std::to_string(inst.imm)});
    const std::string type = type_of(inst.dtype);
    if (inst.dtype != TG_BOOL) return emit(type, {"load", type, ",", at.typed()});
    return convert("trunc", emit("i8", {"load i8,", at.typed()}), type);
  }

  LlvmValue private_memory(std::uint64_t bytes) {
    constexpr int alignment = sdk::HostMemory::alignment;
    bytes = sdk::round_up(std::max<std::uint64_t>(bytes, 1), alignment);
    if (bytes <= largest_on_stack && stack_bytes_ + bytes <= stack_budget) {
      stack_bytes_ += bytes;
      return allocate("[" + std::to_string(bytes) + " x i8]", alignment);
    }
    const std::string offset = std::to_string(arena_bytes_);
    arena_bytes_ += bytes;
    add_parameter("ptr noalias align 64 dereferenceable(" + std::to_string(bytes) + ")",
                  "%private" + offset, "getelementptr i8, ptr %arena, i64 " + offset);
    return {"ptr", "%private" + offset};
  }

  /// AVX-512's instruction takes whole registers, so operands are cut or repeated to fit.
  LlvmValue scale(const tg_inst& inst, const std::vector<LlvmValue>& operands) {
    const int width = 64 / sdk::byte_size(inst.dtype);
    const auto pick = [&](const LlvmValue& a, const LlvmValue& b, int first, int count,
                          int period) {
      std::vector<std::uint32_t> picks(count);
      for (int lane = 0; lane < count; ++lane) picks[lane] = (first + lane) % period;
      return shuffle(inst.dtype, a, b, picks);
    };
    std::vector<LlvmValue> parts;
    for (int first = 0; first < inst.lanes; first += width) {
      const LlvmValue a = pick(operands[0], operands[0], first, width, inst.lanes);
      const LlvmValue b = pick(operands[1], operands[1], first, width, inst.lanes);
      const LlvmValue every_lane{"i" + std::to_string(width), "-1"};
      const LlvmValue usual_rounding{"i32", "4"};
      parts.push_back(call(a.type,
                           inst.dtype == TG_F32 ? "@llvm.x86.avx512.mask.scalef.ps.512"
                                                : "@llvm.x86.avx512.mask.scalef.pd.512",
                           {a, b, a, every_lane, usual_rounding}));
    }
    for (int lanes = 2 * width; parts.size() > 1; lanes *= 2) {
      for (std::size_t i = 0; i < parts.size(); i += 2) {
        parts[i / 2] = pick(parts[i], parts[i + 1], 0, lanes, lanes);
      }
      parts.resize(parts.size() / 2);
    }
    return pick(parts[0], parts[0], 0, inst.lanes, inst.lanes);
  }

  bool is_x86_;
  std::string parameters_ =
      "ptr noalias %scalars, i64 range(i64 0, 2147483648) %group0, "
      "i64 range(i64 0, 2147483648) %group1, i64 range(i64 0, 2147483648) %group2";
  std::string unpacking_;
  std::uint64_t arena_bytes_ = 0;
  std::uint64_t stack_bytes_ = 0;
};

void start_code_generators() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86Target();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64AsmPrinter();
  });
}

}  // namespace

Description describe_chip(const char* arch, std::uint32_t cores, bool must_run) {
  Chip chip(arch);
  if (must_run) chip.fit_to_host();
  const tg_target target = chip.target(cores);
  return {chip.machine().cpu + ", " + std::to_string(8 * target.vector_bytes) + "-bit vectors",
          target};
}

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const Chip chip(target->arch);
  start_code_generators();
  Emitter emitter(*target, *kernel, chip.is_x86());
  const std::string object = sdk::compile_llvm(chip.machine(), emitter.module(), *output);
  const std::string needs = chip.needs();
  std::string blob;
  sdk::append_bytes(blob, BlobHeader{emitter.arena_bytes(), kernel->binding_count,
                                     kernel->scalar_count, needs.size()});
  sdk::write(output->blob, blob + needs + object);
}

}  // namespace tg::cpu

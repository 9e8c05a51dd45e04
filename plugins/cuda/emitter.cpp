// What LLVM IR for NVPTX has of its own: ids, address spaces, barriers, shuffles and tensor cores.
#include "compiler.hpp"
#include "target.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/llvm_emitter.hpp"

namespace tg::cuda {
namespace {

using sdk::LlvmValue;
using Values = std::vector<LlvmValue>;

constexpr const char* global_pointer = "ptr addrspace(1)";
constexpr const char* shared_pointer = "ptr addrspace(3)";

LlvmValue i32(std::int64_t number) { return {"i32", std::to_string(number)}; }

/// A fragment of 16 by 16 is four quadrants of 8 by 8, column after column. In each, lane l holds
/// row l / 4 at columns l % 4 * 2 and the next, or in a right factor the transpose of that. A
/// factor keeps such a pair in one register.
class Emitter : public sdk::LlvmEmitter {
 public:
  Emitter(const tg_target& target, const tg_kernel& kernel)
      : LlvmEmitter(target, kernel), capability_(chip_named(target.arch).capability) {}

  std::string module(const std::string& entry) {
    std::string parameters;
    const auto add = [&](const std::string& declaration, std::uint32_t number) {
      parameters += (parameters.empty() ? "" : ", ") + declaration + std::to_string(number);
    };
    for (std::uint32_t i = 0; i < kernel().binding_count; ++i) {
      const bool is_written = (kernel().binding_access[i] & TG_WRITE) != 0;
      add(std::string(global_pointer) + (is_written ? "" : " readonly") + " noalias %data", i);
    }
    for (std::uint32_t i = 0; i < kernel().scalar_count; ++i) add("i64 %scalar", i);
    const auto size = [&](int axis) { return std::to_string(kernel().group_size[axis]); };
    return "@shared_memory = external addrspace(3) global [0 x i8], align " +
           std::to_string(memory_alignment) + "\ndefine ptx_kernel void @" + entry + "(" +
           parameters + R"() nounwind "no-jump-tables"="true" "nvvm.reqntid"=")" + size(0) + "," +
           size(1) + "," + size(2) + "\" {\n" + body() + "}\n";
  }

 private:
  bool emit_own(const tg_inst& inst, const Values& operands, LlvmValue& result) override {
    switch (inst.op) {
      case TG_OP_SCALAR: result = scalar(inst); break;
      case TG_OP_GROUP_ID: result = id(inst, "ctaid.", target().max_grid[inst.imm]); break;
      case TG_OP_LOCAL_ID: result = id(inst, "tid.", kernel().group_size[inst.imm]); break;
      case TG_OP_BUFFER: result = {global_pointer, "%data" + std::to_string(inst.imm)}; break;
      case TG_OP_PRIVATE:
        result = allocate("[" + std::to_string(padded_bytes(inst)) + " x i8]", memory_alignment);
        break;
      case TG_OP_SHARED:
        result = advance({shared_pointer, "@shared_memory"}, TG_U8, i32(shared_bytes_));
        shared_bytes_ += padded_bytes(inst);
        break;
      case TG_OP_PREFETCH: break;
      case TG_OP_BARRIER: call("void", "@llvm.nvvm.barrier.cta.sync.aligned.all", {i32(0)}); break;
      case TG_OP_MAX:
      case TG_OP_MIN:
        if (inst.dtype != TG_F32 || capability_ < ampere) return false;
        result = call(operands[0].type, inst.op == TG_OP_MAX ? "@llvm.maximum" : "@llvm.minimum",
                      operands);
        break;
      case TG_OP_SUBGROUP_XOR: result = exchange(inst, operands[0]); break;
      case TG_OP_FRAGMENT_FILL: result = pack(Values(8, operands[0])); break;
      case TG_OP_FRAGMENT_LEFT:
      case TG_OP_FRAGMENT_RIGHT: result = load_factor(inst, operands); break;
      case TG_OP_FRAGMENT_MMA: result = multiply(inst, operands); break;
      case TG_OP_FRAGMENT_STORE: store_sums(inst, operands); break;
      default: return false;
    }
    return true;
  }

  LlvmValue scalar(const tg_inst& inst) {
    const LlvmValue bits = convert("trunc", {"i64", "%scalar" + std::to_string(inst.imm)},
                                   "i" + std::to_string(sdk::bit_size(inst.dtype)));
    return convert("bitcast", bits, type_of(inst.dtype));
  }

  /// Its range lets LLVM simplify the indices that are made of it.
  LlvmValue special_register(const std::string& name, std::uint32_t limit) {
    return emit("i32", {"call range(i32 0,", std::to_string(limit), ") i32",
                        "@llvm.nvvm.read.ptx.sreg." + name, "()"});
  }

  LlvmValue id(const tg_inst& inst, const std::string& kind, std::uint32_t limit) {
    return convert("zext", special_register(kind + "xyz"[inst.imm], limit), type_of(inst.dtype));
  }

  LlvmValue apply(std::string_view operation, const LlvmValue& a, std::int64_t b) {
    return emit(a.type, {operation, a.typed(), ",", std::to_string(b)});
  }

  LlvmValue advance(const LlvmValue& pointer, int dtype, const LlvmValue& count) {
    return emit(pointer.type,
                {"getelementptr", type_of(dtype), ",", pointer.typed(), ",", count.typed()});
  }

  /// A shuffle moves one word.
  LlvmValue exchange(const tg_inst& inst, const LlvmValue& value) {
    const int bits = sdk::bit_size(inst.dtype) * inst.lanes;
    const int count = (bits + 31) / 32;
    const std::string exact = "i" + std::to_string(bits);
    const std::string padded = "i" + std::to_string(32 * count);
    LlvmValue words = convert("bitcast", convert("zext", convert("bitcast", value, exact), padded),
                              "<" + std::to_string(count) + " x i32>");
    for (int i = 0; i < count; ++i) {
      const LlvmValue own = emit("i32", {"extractelement", words.typed(), ",", i32(i).typed()});
      const LlvmValue other =
          call("i32", "@llvm.nvvm.shfl.sync.bfly.i32",
               {i32(-1), own, constant(TG_U32, 1, inst.imm), i32(warp_size - 1)});
      words = emit(words.type,
                   {"insertelement", words.typed(), ",", other.typed(), ",", i32(i).typed()});
    }
    return convert("bitcast", convert("trunc", convert("bitcast", words, padded), exact),
                   value.type);
  }

  // ---- Fragments ----

  static std::string struct_of(const std::string& type, std::size_t count) {
    std::string fields = type;
    for (std::size_t i = 1; i < count; ++i) fields += ", " + type;
    return "{" + fields + "}";
  }

  LlvmValue pack(const Values& registers) {
    LlvmValue whole{struct_of(registers[0].type, registers.size()), "poison"};
    for (std::size_t i = 0; i < registers.size(); ++i) {
      whole = emit(whole.type, {"insertvalue", whole.typed(), ",", registers[i].typed(), ",",
                                std::to_string(i)});
    }
    return whole;
  }

  Values unpack(const LlvmValue& whole, const std::string& type, int first, int count) {
    Values registers;
    for (int i = first; i < first + count; ++i)
      registers.push_back(emit(type, {"extractvalue", whole.typed(), ",", std::to_string(i)}));
    return registers;
  }

  /// A tile in memory.
  struct Tile {
    int dtype;
    LlvmValue start;
    LlvmValue pitch;
  };

  LlvmValue element_of(const Tile& tile, const LlvmValue& row, const LlvmValue& column) {
    const LlvmValue down =
        emit(tile.pitch.type,
             {"mul", convert("zext", row, tile.pitch.type).typed(), ",", tile.pitch.name});
    return advance(advance(tile.start, tile.dtype, down), tile.dtype, column);
  }

  /// The address of the lane's element `number`, of eight.
  LlvmValue own_element(const Tile& tile, int number, bool is_transposed) {
    const LlvmValue lane = special_register("laneid", warp_size);
    LlvmValue row = apply("lshr", lane, 2);
    LlvmValue column = apply("shl", apply("and", lane, 3), 1);
    if (is_transposed) std::swap(row, column);
    const int second = number % 2;
    // The part that is the same in each lane comes last, to become an instruction's offset.
    return element_of({tile.dtype, element_of(tile, row, column), tile.pitch},
                      i32(number / 2 % 2 * 8 + (is_transposed ? second : 0)),
                      i32(number / 4 * 8 + (is_transposed ? 0 : second)));
  }

  LlvmValue load_factor(const tg_inst& inst, const Values& operands) {
    const bool is_right = inst.op == TG_OP_FRAGMENT_RIGHT;
    const Tile tile{inst.dtype, advance(operands[0], inst.dtype, operands[1]), operands[2]};
    if (tile.start.type == shared_pointer && is_multiple(inst, 1, 8) && is_multiple(inst, 2, 8)) {
      // Each lane names one row of a quadrant, which has to be aligned to its 16 bytes.
      const LlvmValue lane = special_register("laneid", warp_size);
      const LlvmValue row =
          element_of(tile, apply("and", lane, 15), apply("shl", apply("lshr", lane, 4), 3));
      return call(struct_of("i32", 4),
                  is_right ? "@llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16"
                           : "@llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16",
                  {row});
    }
    const auto read = [&](int number) {
      const LlvmValue at = own_element(tile, number, is_right);
      return convert("zext", emit("i16", {"load i16,", at.typed()}), "i32");
    };
    Values pairs;
    for (int first = 0; first < 8; first += 2) {
      const LlvmValue low = read(first);
      pairs.push_back(
          emit("i32", {"or", low.typed(), ",", apply("shl", read(first + 1), 16).name}));
    }
    return pack(pairs);
  }

  /// One instruction makes 8 columns. Before Ampere it also takes only 8 terms.
  LlvmValue multiply(const tg_inst& inst, const Values& operands) {
    const bool is_f16 = target().fragments[inst.imm].input_dtype == TG_F16;
    const int depth = capability_ >= ampere ? 2 : 1;
    const std::string intrinsic = "@llvm.nvvm.mma.m16n8k" + std::to_string(8 * depth) +
                                  (is_f16 ? ".row.col.f32.f32" : ".row.col.bf16");
    Values result;
    for (int half = 0; half < 2; ++half) {
      Values sums = unpack(operands[2], "float", 4 * half, 4);
      for (int step = 0; step < 2; step += depth) {
        Values arguments = unpack(operands[0], "i32", 2 * step, 2 * depth);
        for (const LlvmValue& pair : unpack(operands[1], "i32", 2 * half + step, depth))
          arguments.push_back(pair);
        for (LlvmValue& pair : arguments)
          pair = convert("bitcast", pair, is_f16 ? "<2 x half>" : "i32");
        arguments.insert(arguments.end(), sums.begin(), sums.end());
        sums = unpack(call(struct_of("float", 4), intrinsic, arguments), "float", 0, 4);
      }
      result.insert(result.end(), sums.begin(), sums.end());
    }
    return pack(result);
  }

  void store_sums(const tg_inst& inst, const Values& operands) {
    const Tile tile{TG_F32, advance(operands[0], TG_F32, operands[1]), operands[3]};
    const bool has_aligned_pairs = is_multiple(inst, 1, 2) && is_multiple(inst, 3, 2);
    const Values sums = unpack(operands[2], "float", 0, 8);
    for (int i = 0; i < 8; ++i) {
      emit("void", {"store", sums[i].typed(), ",", own_element(tile, i, false).typed(),
                    has_aligned_pairs && i % 2 == 0 ? ", align 8" : ", align 4"});
    }
  }

  int capability_;
  std::uint32_t shared_bytes_ = 0;
};

}  // namespace

std::string llvm_module(const tg_target& target, const tg_kernel& kernel,
                        const std::string& entry) {
  return Emitter(target, kernel).module(entry);
}

}  // namespace tg::cuda

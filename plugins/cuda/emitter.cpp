// What LLVM IR for NVPTX has of its own: ids, address spaces, barriers, shuffles and tensor cores.
#include <algorithm>
#include <map>
#include <numeric>

#include "compiler.hpp"
#include "target.hpp"
#include "tensor_cores.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/llvm_gpu_emitter.hpp"

namespace tg::cuda {
namespace {

using sdk::LlvmValue;

class Emitter : public sdk::LlvmGpuEmitter {
 public:
  Emitter(const tg_target& target, const tg_kernel& kernel)
      : LlvmGpuEmitter(target, kernel), capability_(chip_named(target.arch).capability) {}

  std::string module(const std::string& entry) {
    return "@shared_memory = external addrspace(3) global [0 x i8], align " +
           std::to_string(memory_alignment) + "\ndefine ptx_kernel void @" + entry + "(" +
           parameters() + R"() nounwind "no-jump-tables"="true" "nvvm.reqntid"=")" +
           group_size_list() + "\" {\n" + body() + "}\n";
  }

 private:
  bool emit_own(const tg_inst& inst, const Values& operands, LlvmValue& result) override {
    switch (inst.op) {
      case TG_OP_GROUP_ID: result = id(inst, "ctaid.", target().max_grid[inst.imm]); break;
      case TG_OP_LOCAL_ID: result = id(inst, "tid.", kernel().group_size[inst.imm]); break;
      case TG_OP_LOAD: loads_[&inst] = operands; return false;
      case TG_OP_STAGE: return copy_in_background(inst, operands);
      case TG_OP_BARRIER:
        if (std::ranges::count(sdk::instructions(kernel()), TG_OP_STAGE, &tg_inst::op) > 0)
          call("void", "@llvm.nvvm.cp.async.wait.all", {});
        call("void", "@llvm.nvvm.barrier.cta.sync.aligned.all", {i32(0)});
        break;
      case TG_OP_MAX:
      case TG_OP_MIN:
        if (inst.dtype != TG_F32 || capability_ < ampere) return false;
        result = call(operands[0].type, inst.op == TG_OP_MAX ? "@llvm.maximum" : "@llvm.minimum",
                      operands);
        break;
      case TG_OP_FRAGMENT_FILL: result = pack(Values(8, operands[0])); break;
      case TG_OP_FRAGMENT_LEFT:
      case TG_OP_FRAGMENT_RIGHT: result = load_factor(inst, operands); break;
      case TG_OP_FRAGMENT_MMA: result = multiply(inst, operands); break;
      case TG_OP_FRAGMENT_STORE: store_sums(inst, operands); break;
      default: return LlvmGpuEmitter::emit_own(inst, operands, result);
    }
    return true;
  }

  LlvmValue special_register(const std::string& name, std::uint32_t limit) {
    return bounded("@llvm.nvvm.read.ptx.sreg." + name, limit);
  }

  LlvmValue id(const tg_inst& inst, const std::string& kind, std::uint32_t limit) {
    return convert("zext", special_register(kind + "xyz"[inst.imm], limit), type_of(inst.dtype));
  }

  /// cp.async moves 4, 8 or 16 aligned bytes, or else writes as many zeros.
  bool copy_in_background(const tg_inst& inst, const Values& to) {
    const tg_inst& load = kernel().insts[inst.args[2]];
    const Values& from = loads_.at(&load);
    const int bytes = sdk::byte_size(load.dtype) * load.lanes;
    const bool is_masked = from.size() > 2;
    if (bytes < 4 || bytes > 16 || load.dtype == TG_BOOL || !is_multiple(inst, 1, load.lanes) ||
        !is_multiple(load, 1, load.lanes) ||
        (is_masked && load.lanes > 1 && kernel().insts[load.args[2]].op != TG_OP_SPLAT))
      return false;
    LlvmValue wanted = is_masked ? from[2] : constant(TG_BOOL, 1, 1);
    if (is_masked && load.lanes > 1) wanted = extract(wanted, "i1", 0);
    call("void",
         std::string("@llvm.nvvm.cp.async.") + (bytes == 16 ? "cg" : "ca") + ".shared.global." +
             std::to_string(bytes) + ".s",
         {advance(to[0], load.dtype, to[1]), advance(from[0], load.dtype, from[1]),
          emit("i32", {"select", wanted.typed(), ",", i32(bytes).typed(), ", i32 0"})});
    return true;
  }

  LlvmValue exchange_word(const LlvmValue& word, std::uint32_t mask) override {
    return call("i32", "@llvm.nvvm.shfl.sync.bfly.i32",
                {i32(-1), word, i32(mask), i32(warp_size - 1)});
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

  Tile tile_of(const tg_inst& inst, const Values& operands, int dtype) {
    const int pitch = static_cast<int>(operands.size()) - 1;
    int alignment = static_cast<int>(memory_alignment) / sdk::byte_size(dtype);
    while (!is_multiple(inst, 1, alignment) || !is_multiple(inst, pitch, alignment)) alignment /= 2;
    return {dtype, advance(operands[0], dtype, operands[1]), operands[pitch], alignment};
  }

  TensorCore core_of(const tg_inst& inst) const {
    return tensor_core(capability_, target().fragments[inst.imm]);
  }

  /// The address of each of the lane's elements, followed by its alignment.
  std::vector<std::string> own_elements(Tile tile, const Spread& spread) {
    const LlvmValue lane = special_register("laneid", warp_size);
    LlvmValue row = i32(0);
    LlvmValue column = i32(0);
    int position = 0;
    for (const auto& [rows, columns] : spread.lane_bits) {
      const LlvmValue bit = apply("and", apply("lshr", lane, position++), 1);
      row = emit("i32", {"add", row.typed(), ",", apply("mul", bit, rows).name});
      column = emit("i32", {"add", column.typed(), ",", apply("mul", bit, columns).name});
      tile.alignment = std::gcd(tile.alignment, columns);
    }
    // The part that is the same in each lane comes last, to become an instruction's offset.
    tile.start = element_of(tile, row, column);
    std::vector<std::string> places;
    for (int element = 0; element < spread.elements(); ++element) {
      const auto [rows, columns] = spread.offset_of(element);
      places.push_back(
          element_of(tile, i32(rows), i32(columns)).typed() + ", align " +
          std::to_string(std::gcd(tile.alignment, columns) * sdk::byte_size(tile.dtype)));
    }
    return places;
  }

  LlvmValue load_factor(const tg_inst& inst, const Values& operands) {
    const bool is_right = inst.op == TG_OP_FRAGMENT_RIGHT;
    const TensorCore core = core_of(inst);
    const Tile tile = tile_of(inst, operands, inst.dtype);
    if (core.has_ldmatrix && tile.start.type == shared_pointer && tile.alignment == 8) {
      // Each lane names one row of a quadrant, which has to be aligned to its 16 bytes.
      const LlvmValue lane = special_register("laneid", warp_size);
      const LlvmValue row =
          element_of(tile, apply("and", lane, 15), apply("shl", apply("lshr", lane, 4), 3));
      return call(struct_of("i32", 4),
                  is_right ? "@llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16"
                           : "@llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16",
                  {row});
    }
    const std::vector<std::string> places = own_elements(tile, is_right ? core.right : core.left);
    Values registers;
    for (auto place = places.begin(); place != places.end();) {
      if (inst.dtype == TG_F32) {
        registers.push_back(
            call("i32", "@llvm.nvvm.f2tf32.rna", {emit("float", {"load float,", *place++})}));
        continue;
      }
      LlvmValue pair{"<2 x i16>", "poison"};
      for (const int half : {0, 1}) pair = insert(pair, emit("i16", {"load i16,", *place++}), half);
      registers.push_back(convert("bitcast", pair, "i32"));
    }
    return pack(registers);
  }

  LlvmValue multiply(const tg_inst& inst, const Values& operands) {
    const TensorCore core = core_of(inst);
    const int width = core.widths[2];
    Values sums = unpack(operands[2], "float", 0, core.sums.elements());
    for (const std::array<int, 3>& first : core.instructions) {
      Values arguments;
      for (const int side : {0, 1}) {
        for (const LlvmValue& factors :
             unpack(operands[side], "i32", first[side], core.widths[side]))
          arguments.push_back(convert("bitcast", factors, core.register_type));
      }
      const auto part = sums.begin() + first[2];
      arguments.insert(arguments.end(), part, part + width);
      const LlvmValue result =
          call(struct_of("float", width), "@llvm.nvvm.mma." + core.intrinsic, arguments);
      std::ranges::copy(unpack(result, "float", 0, width), part);
    }
    return pack(sums);
  }

  void store_sums(const tg_inst& inst, const Values& operands) {
    const Spread spread = core_of(inst).sums;
    const Values sums = unpack(operands[2], "float", 0, spread.elements());
    auto sum = sums.begin();
    for (const std::string& place : own_elements(tile_of(inst, operands, TG_F32), spread))
      emit("void", {"store", (sum++)->typed(), ",", place});
  }

  /// The operands of each LOAD.
  std::map<const tg_inst*, Values> loads_;
  int capability_;
};

}  // namespace

std::string llvm_module(const tg_target& target, const tg_kernel& kernel,
                        const std::string& entry) {
  return Emitter(target, kernel).module(entry);
}

}  // namespace tg::cuda

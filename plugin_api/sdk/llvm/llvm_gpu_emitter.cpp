#include "tg/sdk/llvm_gpu_emitter.hpp"

#include "tg/sdk/addresses.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::sdk {

std::string LlvmGpuEmitter::parameters() const {
  std::string list;
  const auto add = [&](const std::string& declaration, std::uint32_t number) {
    list += (list.empty() ? "" : ", ") + declaration + std::to_string(number);
  };
  for (std::uint32_t i = 0; i < kernel().binding_count; ++i) {
    const bool is_written = (kernel().binding_access[i] & TG_WRITE) != 0;
    add(std::string(global_pointer) + (is_written ? "" : " readonly") + " noalias %data", i);
  }
  for (std::uint32_t i = 0; i < kernel().scalar_count; ++i) add("i64 %scalar", i);
  return list;
}

std::string LlvmGpuEmitter::group_size_list(std::string_view prefix) const {
  std::string list;
  for (const std::uint32_t size : kernel().group_size)
    list.append(list.empty() ? "" : ",").append(prefix).append(std::to_string(size));
  return list;
}

bool LlvmGpuEmitter::emit_own(const tg_inst& inst, const Values& operands, LlvmValue& result) {
  const std::uint32_t alignment = target().binding_alignment;
  switch (inst.op) {
    case TG_OP_SCALAR:
      result = from_low_bits({"i64", "%scalar" + std::to_string(inst.imm)}, inst.dtype);
      break;
    case TG_OP_BUFFER: result = {global_pointer, "%data" + std::to_string(inst.imm)}; break;
    case TG_OP_PRIVATE:
      result = allocate("[" + std::to_string(padded_bytes(inst, alignment)) + " x i8]", alignment);
      break;
    case TG_OP_SHARED:
      result = advance({shared_pointer, "@shared_memory"}, TG_U8, i32(shared_bytes_));
      shared_bytes_ += padded_bytes(inst, alignment);
      break;
    case TG_OP_PREFETCH: break;
    case TG_OP_SUBGROUP_XOR: result = exchange(inst, operands[0]); break;
    default: return false;
  }
  return true;
}

LlvmValue LlvmGpuEmitter::from_low_bits(const LlvmValue& word, int dtype) {
  // LLVM's SPIR-V has wrong types for a truncation to i1.
  if (dtype == TG_BOOL) return emit("i1", {"icmp ne", apply("and", word, 1).typed(), ", 0"});
  return convert("bitcast", convert("trunc", word, "i" + std::to_string(bit_size(dtype))),
                 type_of(dtype));
}

LlvmValue LlvmGpuEmitter::bounded(const std::string& intrinsic, std::uint32_t limit,
                                  std::string_view arguments) {
  return emit(
      "i32", {"call range(i32 0,", std::to_string(limit), ") i32", intrinsic, "(", arguments, ")"});
}

LlvmValue LlvmGpuEmitter::apply(std::string_view operation, const LlvmValue& a, std::int64_t b) {
  return emit(a.type, {operation, a.typed(), ",", std::to_string(b)});
}

LlvmValue LlvmGpuEmitter::advance(const LlvmValue& pointer, int dtype, const LlvmValue& count) {
  return emit(pointer.type,
              {"getelementptr", type_of(dtype), ",", pointer.typed(), ",", count.typed()});
}

LlvmValue LlvmGpuEmitter::element_of(const Tile& tile, const LlvmValue& row,
                                     const LlvmValue& column) {
  const LlvmValue down =
      emit(tile.pitch.type,
           {"mul", convert("zext", row, tile.pitch.type).typed(), ",", tile.pitch.name});
  return advance(advance(tile.start, tile.dtype, down), tile.dtype, column);
}

LlvmValue LlvmGpuEmitter::exchange(const tg_inst& inst, const LlvmValue& value) {
  if (inst.lanes == 1) return exchange_lane(inst, value);
  LlvmValue result = value;
  for (int lane = 0; lane < inst.lanes; ++lane)
    result = insert(result, exchange_lane(inst, extract(value, type_of(inst.dtype), lane)), lane);
  return result;
}

LlvmValue LlvmGpuEmitter::exchange_lane(const tg_inst& inst, const LlvmValue& value) {
  if (byte_size(inst.dtype) == 8) {
    LlvmValue words = convert("bitcast", value, "<2 x i32>");
    for (const int half : {0, 1})
      words = insert(words, exchange_word(extract(words, "i32", half), inst.imm), half);
    return convert("bitcast", words, value.type);
  }
  const std::string bits = "i" + std::to_string(bit_size(inst.dtype));
  const LlvmValue word =
      exchange_word(convert("zext", convert("bitcast", value, bits), "i32"), inst.imm);
  return from_low_bits(word, inst.dtype);
}

}  // namespace tg::sdk

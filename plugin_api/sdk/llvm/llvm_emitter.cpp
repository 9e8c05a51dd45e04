#include "tg/sdk/llvm_emitter.hpp"

#include <algorithm>

#include "tg/sdk/alignment.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::sdk {
namespace {

std::string vector_of(const std::string& type, int lanes) {
  return lanes == 1 ? type : "<" + std::to_string(lanes) + " x " + type + ">";
}

std::string list_of(const std::vector<LlvmValue>& values) {
  std::string list;
  for (const LlvmValue& value : values) list += (list.empty() ? "" : ", ") + value.typed();
  return list;
}

int stored_dtype(int dtype) { return dtype == TG_BOOL ? TG_U8 : dtype; }
std::string element_alignment(int dtype) { return "align " + std::to_string(byte_size(dtype)); }
std::string label(std::string_view kind, std::uint32_t position) {
  return std::string(kind) + std::to_string(position);
}

}  // namespace

LlvmEmitter::LlvmEmitter(const tg_target& target, const tg_kernel& kernel, int stack_space)
    : target_(target), kernel_(kernel), stack_space_(stack_space) {
  if (target.max_group_invocations != 1) multiples_ = known_multiples(kernel);
}

std::string LlvmEmitter::type_of(int dtype, int lanes) {
  if (dtype == TG_F32) return vector_of("float", lanes);
  if (dtype == TG_F64) return vector_of("double", lanes);
  return vector_of("i" + std::to_string(bit_size(dtype)), lanes);
}

LlvmValue LlvmEmitter::constant(int dtype, int lanes, std::uint64_t bits) {
  std::string text = std::to_string(low_bits(dtype, bits));
  if (dtype == TG_F32 || dtype == TG_F64) {
    text =
        "bitcast (i" + std::to_string(bit_size(dtype)) + " " + text + " to " + type_of(dtype) + ")";
  }
  return {type_of(dtype, lanes), lanes == 1 ? text : "splat (" + type_of(dtype) + " " + text + ")"};
}

LlvmValue LlvmEmitter::emit(const std::string& type,
                            std::initializer_list<std::string_view> words) {
  LlvmValue result{type, type == "void" ? "" : "%" + new_name()};
  if (!result.name.empty()) code_.append(result.name).append(" =");
  for (const std::string_view word : words) code_.append(" ").append(word);
  code_ += '\n';
  return result;
}

LlvmValue LlvmEmitter::call(const std::string& type, std::string_view function,
                            const std::vector<LlvmValue>& arguments) {
  return emit(type, {"call", type, function, "(", list_of(arguments), ")"});
}

LlvmValue LlvmEmitter::convert(std::string_view operation, const LlvmValue& value,
                               const std::string& type) {
  return value.type == type ? value : emit(type, {operation, value.typed(), "to", type});
}

LlvmValue LlvmEmitter::extract(const LlvmValue& vector, const std::string& type, int lane) {
  return emit(type, {"extractelement", vector.typed(), ", i32", std::to_string(lane)});
}

LlvmValue LlvmEmitter::insert(const LlvmValue& vector, const LlvmValue& value, int lane) {
  return emit(vector.type,
              {"insertelement", vector.typed(), ",", value.typed(), ", i32", std::to_string(lane)});
}

LlvmValue LlvmEmitter::shuffle(int dtype, const LlvmValue& first, const LlvmValue& second,
                               const std::vector<std::uint32_t>& picks) {
  const auto as_vector = [&](const LlvmValue& value) {
    return value.type.starts_with('<') ? value
                                       : convert("bitcast", value, "<1 x " + value.type + ">");
  };
  std::vector<LlvmValue> lanes;
  lanes.reserve(picks.size());
  for (const std::uint32_t pick : picks) lanes.push_back(constant(TG_U32, 1, pick));
  const std::string count = "<" + std::to_string(picks.size()) + " x ";
  const std::string sources = list_of({as_vector(first), as_vector(second)});
  const LlvmValue picked = emit(count + type_of(dtype) + ">", {"shufflevector", sources, ",", count,
                                                               "i32> <", list_of(lanes), ">"});
  return convert("bitcast", picked, type_of(dtype, static_cast<int>(picks.size())));
}

LlvmValue LlvmEmitter::allocate(const std::string& type, int alignment) {
  const std::string space = "addrspace(" + std::to_string(stack_space_) + ")";
  LlvmValue memory{stack_space_ == 0 ? "ptr" : "ptr " + space, "%" + new_name()};
  allocations_ += memory.name + " = alloca " + type + ", align " + std::to_string(alignment) +
                  ", " + space + "\n";
  return memory;
}

std::string LlvmEmitter::body() {
  for (std::uint32_t position = 0; position < kernel_.inst_count; ++position) {
    const tg_inst& inst = kernel_.insts[position];
    Operands operands;
    for (const std::uint32_t operand : inst.args) {
      if (operand != TG_NO_VALUE) operands.push_back(values_.at(operand));
    }
    LlvmValue result;
    if (is_arithmetic(inst.op)) {
      result = arithmetic(inst, std::move(operands));
    } else if (!emit_own(inst, operands, result)) {
      result = translate(position, operands);
    }
    values_.push_back(std::move(result));
  }
  return "entry:\n" + allocations_ + code_ + " ret void\n";
}

LlvmValue LlvmEmitter::translate(std::uint32_t position, const Operands& operands) {
  const tg_inst& inst = kernel_.insts[position];
  const std::string type = inst.dtype == TG_VOID ? "void" : type_of(inst.dtype, inst.lanes);
  switch (inst.op) {
    case TG_OP_CONST: return constant(inst.dtype, 1, inst.imm);
    case TG_OP_LOAD: return load(inst, operands);
    case TG_OP_STAGE:
    case TG_OP_STORE: store(inst, operands); return {};
    case TG_OP_PREFETCH:
      // For reading, into every level, as data.
      return call(type, "@llvm.prefetch",
                  {address(inst, operands), {"i32", "0"}, {"i32", "3"}, {"i32", "1"}});
    case TG_OP_VAR: {
      LlvmValue variable = allocate(operands[0].type, inst.lanes * byte_size(inst.dtype));
      emit("void", {"store", list_of({operands[0], variable})});
      return variable;
    }
    case TG_OP_GET: {
      const std::string& held = values_[source(inst, 0).args[0]].type;
      return emit(held, {"load", held, ",", operands[0].typed()});
    }
    case TG_OP_SET: return emit(type, {"store", list_of({operands[1], operands[0]})});
    case TG_OP_LOOP: return open_loop(position, operands);
    case TG_OP_IF:
      branch(operands[0], label("then", position), label("end", position));
      begin_block(label("then", position));
      return {};
    case TG_OP_END: close_block(inst.args[0]); return {};
    case TG_OP_SPLAT: return splat(inst, operands[0]);
    case TG_OP_IOTA: return iota(inst);
    case TG_OP_SHUFFLE:
      return shuffle(inst.dtype, operands[0], operands[1],
                     {kernel_.table + inst.imm, kernel_.table + inst.imm + inst.lanes});
    case TG_OP_EXTRACT:
      if (source(inst, 0).lanes == 1) return operands[0];
      return extract(operands[0], type, static_cast<int>(inst.imm));
    default:
      throw Failure(TG_INVALID_ARGUMENT, "cannot compile `" + to_text(kernel_, position) + "`");
  }
}

LlvmValue LlvmEmitter::splat(const tg_inst& inst, const LlvmValue& value) {
  if (inst.lanes == 1) return value;
  if (source(inst, 0).op == TG_OP_CONST)
    return constant(inst.dtype, inst.lanes, source(inst, 0).imm);
  const std::string type = type_of(inst.dtype, inst.lanes);
  const LlvmValue first = insert({type, "poison"}, value, 0);
  return emit(type, {"shufflevector", first.typed(), ",", type, "poison,",
                     type_of(TG_I32, inst.lanes), "zeroinitializer"});
}

LlvmValue LlvmEmitter::iota(const tg_inst& inst) {
  std::vector<LlvmValue> lanes(inst.lanes);
  for (int lane = 0; lane < inst.lanes; ++lane) {
    lanes[lane] =
        constant(inst.dtype, 1, is_float(inst.dtype) ? float_to_bits(inst.dtype, lane) : lane);
  }
  if (inst.lanes == 1) return lanes[0];
  return {type_of(inst.dtype, inst.lanes), "<" + list_of(lanes) + ">"};
}

void LlvmEmitter::begin_block(const std::string& label) {
  block_ = label;
  code_ += label + ":\n";
}

void LlvmEmitter::branch(const LlvmValue& condition, const std::string& yes,
                         const std::string& no) {
  emit("void", {"br", condition.typed(), ", label", "%" + yes, ", label", "%" + no});
}

/// A loop is tested before it starts and at its foot: the form out of which LLVM hoists.
LlvmValue LlvmEmitter::open_loop(std::uint32_t position, const Operands& bounds) {
  const std::string before = block_;
  branch(compare("icmp slt", bounds[0], bounds[1], 1), label("loop", position),
         label("end", position));
  begin_block(label("loop", position));
  return emit(bounds[0].type,
              {"phi", bounds[0].type, "[", bounds[0].name, ",", "%" + before, "], [",
               label("%next", position), ",", label("%foot", position), "]"});
}

void LlvmEmitter::close_block(std::uint32_t opener) {
  const tg_inst& inst = kernel_.insts[opener];
  if (inst.op == TG_OP_IF) {
    emit("void", {"br label", label("%end", opener)});
  } else {
    emit("void", {"br label", label("%foot", opener)});
    begin_block(label("foot", opener));
    const LlvmValue next{values_[opener].type, label("%next", opener)};
    emit("void", {next.name, "= add nsw", values_[opener].typed(), ",", std::to_string(inst.imm)});
    branch(compare("icmp slt", next, values_[inst.args[1]], 1), label("loop", opener),
           label("end", opener));
  }
  begin_block(label("end", opener));
}

/// It is not `inbounds`, since a masked lane may lie anywhere.
LlvmValue LlvmEmitter::address(const tg_inst& access, const Operands& operands) {
  return emit(vector_of(operands[0].type, source(access, 1).lanes),
              {"getelementptr", type_of(stored_dtype(source(access, 0).dtype)), ",",
               list_of({operands[0], operands[1]})});
}

std::string LlvmEmitter::alignment_of(const tg_inst& access) const {
  std::uint64_t bytes = byte_size(source(access, 0).dtype);
  if (!multiples_.empty() && source(access, 1).lanes == 1) {
    bytes = std::max(bytes, std::min<std::uint64_t>(bytes * multiples_[access.args[1]],
                                                    target_.binding_alignment));
  }
  return "align " + std::to_string(bytes);
}

/// A processor has masked vector accesses, but a GPU moves each lane by itself.
LlvmValue LlvmEmitter::whole_mask(const tg_inst& access, int slot) const {
  const tg_inst& mask = source(access, slot);
  if (mask.lanes == 1) return values_[access.args[slot]];
  return !multiples_.empty() && mask.op == TG_OP_SPLAT ? values_[mask.args[0]] : LlvmValue{};
}

LlvmValue LlvmEmitter::load_if(const LlvmValue& condition, const LlvmValue& zero,
                               const LlvmValue& from, const std::string& alignment) {
  const std::string& type = zero.type;
  const auto read = [&] { return emit(type, {"load", type, ",", from.typed(), ",", alignment}); };
  if (condition.name.empty()) return read();
  const std::string before = block_;
  const std::string taken = new_name();
  const std::string after = new_name();
  branch(condition, taken, after);
  begin_block(taken);
  const LlvmValue value = read();
  emit("void", {"br label", "%" + after});
  begin_block(after);
  return emit(type, {"phi", type, "[", zero.name, ",", "%" + before, "], [", value.name, ",",
                     "%" + taken, "]"});
}

void LlvmEmitter::store_if(const LlvmValue& condition, const LlvmValue& value, const LlvmValue& to,
                           const std::string& alignment) {
  const bool masked = !condition.name.empty();
  const std::string taken = new_name();
  const std::string after = new_name();
  if (masked) {
    branch(condition, taken, after);
    begin_block(taken);
  }
  emit("void", {"store", list_of({value, to}), ",", alignment});
  if (masked) {
    emit("void", {"br label", "%" + after});
    begin_block(after);
  }
}

LlvmValue LlvmEmitter::lane_address(const tg_inst& access, const Operands& operands, int lane) {
  const tg_inst& index = source(access, 1);
  const std::string type = type_of(index.dtype);
  const LlvmValue own = index.lanes > 1
                            ? extract(operands[1], type, lane)
                            : binary("add", operands[1], constant(index.dtype, 1, lane));
  return emit(operands[0].type, {"getelementptr", type_of(stored_dtype(source(access, 0).dtype)),
                                 ",", list_of({operands[0], own})});
}

LlvmValue LlvmEmitter::load(const tg_inst& inst, const Operands& operands) {
  const LlvmValue zero = constant(stored_dtype(inst.dtype), inst.lanes, 0);
  const bool masked = operands.size() > 2;
  const bool gathers = source(inst, 1).lanes > 1;
  const LlvmValue condition = masked ? whole_mask(inst, 2) : LlvmValue{};
  LlvmValue value = zero;
  if (!gathers && moves_whole(inst.lanes) && (!masked || !condition.name.empty())) {
    value = load_if(condition, zero, address(inst, operands), alignment_of(inst));
  } else if (multiples_.empty()) {
    const LlvmValue from = address(inst, operands);
    value = call(zero.type, gathers ? "@llvm.masked.gather" : "@llvm.masked.load",
                 {{from.type + " " + alignment_of(inst), from.name},
                  masked ? operands[2] : constant(TG_BOOL, inst.lanes, 1),
                  zero});
  } else {
    for (int lane = 0; lane < inst.lanes; ++lane) {
      const LlvmValue wanted = masked ? extract(operands[2], "i1", lane) : LlvmValue{};
      value = insert(value,
                     load_if(wanted, constant(stored_dtype(inst.dtype), 1, 0),
                             lane_address(inst, operands, lane), element_alignment(inst.dtype)),
                     lane);
    }
  }
  return inst.dtype == TG_BOOL ? compare("icmp ne", value, zero, inst.lanes) : value;
}

void LlvmEmitter::store(const tg_inst& inst, const Operands& operands) {
  const tg_inst& stored = source(inst, 2);
  const int dtype = stored_dtype(stored.dtype);
  const LlvmValue value = convert("zext", operands[2], type_of(dtype, stored.lanes));
  const bool masked = operands.size() > 3;
  const bool scatters = source(inst, 1).lanes > 1;
  const LlvmValue condition = masked ? whole_mask(inst, 3) : LlvmValue{};
  if (!scatters && moves_whole(stored.lanes) && (!masked || !condition.name.empty())) {
    store_if(condition, value, address(inst, operands), alignment_of(inst));
  } else if (multiples_.empty()) {
    const LlvmValue to = address(inst, operands);
    call("void", scatters ? "@llvm.masked.scatter" : "@llvm.masked.store",
         {value,
          {to.type + " " + alignment_of(inst), to.name},
          masked ? operands[3] : constant(TG_BOOL, stored.lanes, 1)});
  } else {
    for (int lane = 0; lane < stored.lanes; ++lane) {
      const LlvmValue wanted = masked ? extract(operands[3], "i1", lane) : LlvmValue{};
      const LlvmValue element = extract(value, type_of(dtype), lane);
      store_if(wanted, element, lane_address(inst, operands, lane), element_alignment(dtype));
    }
  }
}

}  // namespace tg::sdk

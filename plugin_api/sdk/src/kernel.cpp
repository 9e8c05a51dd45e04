#include "tg/sdk/kernel.hpp"

#include <charconv>

#include "tg/sdk/dtype.hpp"

namespace tg::sdk {
namespace {

constexpr std::array<OpInfo, 128> op_table = [] {
  std::array<OpInfo, 128> ops{};
  ops[TG_OP_CONST] = {"const", 0, 0, true};
  ops[TG_OP_SCALAR] = {"scalar", 0, 0, true};
  ops[TG_OP_GROUP_ID] = {"group_id", 0, 0, true};
  ops[TG_OP_LOCAL_ID] = {"local_id", 0, 0, true};
  ops[TG_OP_SCALAR_HIGH] = {"scalar_high", 0, 0, true};
  ops[TG_OP_BUFFER] = {"buffer", 0, 0, true};
  ops[TG_OP_PRIVATE] = {"private", 0, 0, true};
  ops[TG_OP_SHARED] = {"shared", 0, 0, true};
  ops[TG_OP_LOAD] = {"load", 2, 1};
  ops[TG_OP_STORE] = {"store", 3, 1};
  ops[TG_OP_PREFETCH] = {"prefetch", 2};
  ops[TG_OP_STORE_BITS] = {"store_bits", 4};
  ops[TG_OP_STAGE] = {"stage", 3};
  ops[TG_OP_VAR] = {"var", 1};
  ops[TG_OP_GET] = {"get", 1};
  ops[TG_OP_SET] = {"set", 2};
  ops[TG_OP_LOOP] = {"loop", 2, 0, true};
  ops[TG_OP_IF] = {"if", 1};
  ops[TG_OP_END] = {"end", 1};
  ops[TG_OP_BARRIER] = {"barrier"};
  ops[TG_OP_SPLAT] = {"splat", 1};
  ops[TG_OP_IOTA] = {"iota"};
  ops[TG_OP_SHUFFLE] = {"shuffle", 2, 0, true};
  ops[TG_OP_EXTRACT] = {"extract", 1, 0, true};
  int op = TG_OP_NEG;
  for (const char* name :
       {"neg", "abs", "not", "sqrt", "floor", "ceil", "trunc", "rint", "cast", "bitcast"}) {
    ops[op++] = {name, 1};
  }
  op = TG_OP_ADD;
  for (const char* name : {"add", "sub", "mul", "div", "rem", "max", "min", "and", "or", "xor",
                           "shl", "shr", "eq", "ne", "lt", "le"}) {
    ops[op++] = {name, 2};
  }
  ops[TG_OP_SELECT] = {"select", 3};
  ops[TG_OP_MULADD] = {"muladd", 3};
  op = TG_OP_EXP;
  for (const char* name : {"exp", "log", "sin", "cos", "tanh", "erf"}) ops[op++] = {name, 1};
  ops[TG_OP_POW] = {"pow", 2};
  ops[TG_OP_SCALE] = {"scale", 2};
  ops[TG_OP_SUBGROUP_XOR] = {"subgroup_xor", 1, 0, true};
  ops[TG_OP_FRAGMENT_FILL] = {"fragment_fill", 1, 0, true};
  ops[TG_OP_FRAGMENT_LEFT] = {"fragment_left", 3, 0, true};
  ops[TG_OP_FRAGMENT_RIGHT] = {"fragment_right", 3, 0, true};
  ops[TG_OP_FRAGMENT_MMA] = {"fragment_mma", 3, 0, true};
  ops[TG_OP_FRAGMENT_STORE] = {"fragment_store", 4, 0, true};
  ops[TG_OP_AXIS] = {"axis", 0, 1, true};
  ops[TG_OP_REDUCE] = {"reduce", 2, 0, true};
  ops[TG_OP_CONTRACT] = {"contract", 2, 0, true};
  return ops;
}();

/// The shortest text that reads back as the same number, in any locale.
template <typename Float>
std::string shortest(Float value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string imm_text(const tg_kernel& kernel, const tg_inst& inst) {
  if (inst.op == TG_OP_CONST) return constant_text(inst.dtype, inst.imm);
  if (inst.op == TG_OP_LOOP) return "step " + std::to_string(inst.imm);
  if (inst.op == TG_OP_REDUCE && inst.imm < op_table.size())
    return std::string(op_table[inst.imm].name);
  if (inst.op == TG_OP_CONTRACT && inst.imm < kernel.table_count) {
    std::string axes = "over";
    for (auto at = inst.imm + 1; at < kernel.table_count && at - inst.imm <= kernel.table[inst.imm];
         ++at) {
      axes += " %" + std::to_string(kernel.table[at]);
    }
    return axes;
  }
  if (inst.op != TG_OP_SHUFFLE) return std::to_string(inst.imm);
  std::string picks;
  for (auto at = inst.imm; at < kernel.table_count && at - inst.imm < inst.lanes; ++at) {
    picks += (picks.empty() ? "" : " ") + std::to_string(kernel.table[at]);
  }
  return "[" + picks + "]";
}

std::string heading(const tg_kernel& kernel) {
  std::string text = kernel.form == TG_KERNEL_STRUCTURED ? "structured kernel " : "kernel ";
  text.append(kernel.name).append("(");
  for (std::uint32_t binding = 0; binding < kernel.binding_count; ++binding) {
    if (binding > 0) text += ", ";
    if ((kernel.binding_access[binding] & TG_READ) != 0) text += "r";
    if ((kernel.binding_access[binding] & TG_WRITE) != 0) text += "w";
  }
  text += ") scalars " + std::to_string(kernel.scalar_count) + " group";
  for (const std::uint32_t size : kernel.group_size) text += " " + std::to_string(size);
  return text + "\n";
}

}  // namespace

const OpInfo& op_info(int op) {
  static constexpr OpInfo unknown;
  return op >= 0 && op < std::ssize(op_table) ? op_table[op] : unknown;
}

std::string constant_text(int dtype, std::uint64_t bits) {
  if (is_signed(dtype)) return std::to_string(integer_from_bits(dtype, bits));
  if (!is_float(dtype)) return std::to_string(bits);
  const double value = float_from_bits(dtype, bits);
  return dtype == TG_F64 ? shortest(value) : shortest(static_cast<float>(value));
}

std::string to_text(const tg_kernel& kernel, std::uint32_t position) {
  const tg_inst& inst = kernel.insts[position];
  const OpInfo& info = op_info(inst.op);
  std::string text;
  if (inst.dtype != TG_VOID || inst.op == TG_OP_IF) text += "%" + std::to_string(position) + " = ";
  text += info.name.empty() ? "opcode " + std::to_string(inst.op) : std::string(info.name);
  if (inst.dtype != TG_VOID) text.append(" ").append(dtype_name(inst.dtype));
  if (inst.lanes != 1) text += "x" + std::to_string(inst.lanes);
  for (const std::uint32_t operand : inst.args) {
    if (operand != TG_NO_VALUE) text += " %" + std::to_string(operand);
  }
  if (info.has_imm) text += " " + imm_text(kernel, inst);
  return text;
}

std::string to_text(const tg_kernel& kernel) {
  std::string text = heading(kernel);
  std::size_t depth = 1;
  for (std::uint32_t position = 0; position < kernel.inst_count; ++position) {
    const int op = kernel.insts[position].op;
    if (op == TG_OP_END && depth > 1) --depth;
    text.append(2 * depth, ' ').append(to_text(kernel, position)).append("\n");
    if (opens_block(op)) ++depth;
  }
  return text;
}

tg_kernel Kernel::view() const {
  return {.size = sizeof(tg_kernel),
          .form = form,
          .name = name.c_str(),
          .insts = insts.data(),
          .table = table.data(),
          .binding_access = binding_access.data(),
          .inst_count = static_cast<std::uint32_t>(insts.size()),
          .table_count = static_cast<std::uint32_t>(table.size()),
          .binding_count = static_cast<std::uint32_t>(binding_access.size()),
          .scalar_count = scalar_count,
          .group_size = {group_size[0], group_size[1], group_size[2]}};
}

}  // namespace tg::sdk

#include "lower/ir/builder.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "graph/check.hpp"
#include "lower/ir/fold.hpp"
#include "lower/ir/tidy.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ir {
namespace {

constexpr auto no_dtype = static_cast<DType>(TG_VOID);

int abi(DType dtype) { return static_cast<int>(dtype); }

tg_inst make(int opcode, DType dtype, int lanes, std::array<Value, 4> operands = {},
             std::uint64_t imm = 0) {
  return {.op = static_cast<std::uint16_t>(opcode),
          .dtype = static_cast<std::uint8_t>(dtype),
          .lanes = static_cast<std::uint8_t>(lanes),
          .args = {operands[0].id, operands[1].id, operands[2].id, operands[3].id},
          .imm = imm};
}

bool can_be_shared(int opcode) {
  return opcode <= TG_OP_BUFFER || (opcode >= TG_OP_SPLAT && opcode <= TG_OP_SCALE);
}

/// Hashes and compares instructions, which have no padding.
struct ByBytes {
  static std::string_view bytes(const tg_inst& inst) {
    return {reinterpret_cast<const char*>(&inst), sizeof inst};
  }
  std::size_t operator()(const tg_inst& inst) const {
    return std::hash<std::string_view>{}(bytes(inst));
  }
  bool operator()(const tg_inst& a, const tg_inst& b) const { return bytes(a) == bytes(b); }
};

bool commutes(int opcode) {
  return opcode == TG_OP_ADD || opcode == TG_OP_MUL || opcode == TG_OP_AND || opcode == TG_OP_OR ||
         opcode == TG_OP_XOR;
}

/// The result of an integer or Bool operation whose right operand is a constant, where it is one
/// of the operands.
Value identity(int opcode, Value a, Value b, std::int64_t constant) {
  const bool zero = constant == 0;
  const bool ones = constant == sdk::integer_from_bits(abi(b.dtype), ~std::uint64_t{0});
  switch (opcode) {
    case TG_OP_ADD:
    case TG_OP_SUB:
    case TG_OP_XOR:
    case TG_OP_SHL:
    case TG_OP_SHR: return zero ? a : Value{};
    case TG_OP_MUL:
    case TG_OP_DIV: return constant == 1 ? a : zero ? b : Value{};
    case TG_OP_AND: return ones ? a : zero ? b : Value{};
    case TG_OP_OR: return zero ? a : ones ? b : Value{};
    default: return {};
  }
}

Value fold(Builder& builder, int opcode, DType result, Value a, Value b, Value c) {
  const auto left = builder.known(a);
  if (opcode == TG_OP_SELECT) return left ? (*left != 0 ? b : c) : b == c ? b : Value{};
  const auto right = builder.known(b);
  if (left && (right || !b)) {
    return builder.constant_bits(result,
                                 fold_integers(opcode, abi(a.dtype), *left, right.value_or(0)));
  }
  if (right) return identity(opcode, a, b, *right);
  if (left && commutes(opcode)) return identity(opcode, b, a, *left);
  return {};
}

}  // namespace

struct Builder::State {
  struct Block {
    Value opener;
    /// What leaves `shared` when the block closes.
    std::vector<tg_inst> local;
  };

  Kernel kernel;
  std::vector<Block> blocks;
  std::unordered_map<tg_inst, std::uint32_t, ByBytes, ByBytes> shared;
};

Builder::Builder() : state_(std::make_unique<State>()) {}
Builder::~Builder() = default;

Value Builder::append(const tg_inst& inst) {
  auto& [kernel, blocks, shared] = *state_;
  Value value{static_cast<std::uint32_t>(kernel.insts.size()), static_cast<DType>(inst.dtype),
              inst.lanes};
  if (can_be_shared(inst.op)) {
    const auto [entry, is_new] = shared.emplace(inst, value.id);
    value.id = entry->second;
    if (!is_new) return value;
    if (!blocks.empty() && !is_declaration(inst.op)) blocks.back().local.push_back(inst);
  }
  kernel.insts.push_back(inst);
  if (sdk::opens_block(inst.op)) blocks.push_back({value, {}});
  if (inst.op == TG_OP_END) {
    for (const tg_inst& local : blocks.back().local) shared.erase(local);
    blocks.pop_back();
  }
  return value;
}

Value Builder::constant_bits(DType dtype, std::uint64_t bits) {
  return append(make(TG_OP_CONST, dtype, 1, {}, sdk::low_bits(abi(dtype), bits)));
}

Value Builder::integer(DType dtype, std::int64_t value) {
  if (dtype == DType::Float64) return real(dtype, static_cast<double>(value));
  if (is_floating_point(dtype)) return real(dtype, static_cast<float>(value));
  return constant_bits(dtype, dtype == DType::Bool ? value != 0 : value);
}

Value Builder::real(DType dtype, double value) {
  ensure(is_floating_point(dtype), "a real constant has a floating dtype");
  return constant_bits(dtype, sdk::float_to_bits(abi(dtype), value));
}

std::optional<std::int64_t> Builder::known(Value value) const {
  if (!value || is_floating_point(value.dtype)) return std::nullopt;
  const tg_inst* inst = &state_->kernel.insts[value.id];
  if (inst->op == TG_OP_SPLAT) inst = &state_->kernel.insts[inst->args[0]];
  if (inst->op != TG_OP_CONST) return std::nullopt;
  return sdk::integer_from_bits(inst->dtype, inst->imm);
}

Value Builder::scalar(DType dtype, int word) {
  return append(make(TG_OP_SCALAR, dtype, 1, {}, word));
}

Value Builder::group_id(DType dtype, int axis) {
  return append(make(TG_OP_GROUP_ID, dtype, 1, {}, axis));
}

Value Builder::local_id(DType dtype, int axis) {
  return append(make(TG_OP_LOCAL_ID, dtype, 1, {}, axis));
}

Value Builder::buffer(DType dtype, int binding) {
  return append(make(TG_OP_BUFFER, dtype, 1, {}, binding));
}

Value Builder::private_memory(DType dtype, std::int64_t elements) {
  return append(make(TG_OP_PRIVATE, dtype, 1, {}, elements));
}

Value Builder::shared_memory(DType dtype, std::int64_t elements) {
  return append(make(TG_OP_SHARED, dtype, 1, {}, elements));
}

Value Builder::load(Value memory, Value index, int lanes, Value mask) {
  lanes = std::max({lanes, index.lanes, mask.lanes});
  if (known(mask) == 0) return splat(constant_bits(memory.dtype, 0), lanes);
  if (known(mask)) mask = {};
  return append(make(TG_OP_LOAD, memory.dtype, lanes, {memory, index, splat(mask, lanes)}));
}

void Builder::store(Value memory, Value index, Value value, Value mask) {
  const int lanes = std::max({value.lanes, index.lanes, mask.lanes});
  if (known(mask) == 0) return;
  if (known(mask)) mask = {};
  append(make(TG_OP_STORE, no_dtype, 1, {memory, index, splat(value, lanes), splat(mask, lanes)}));
}

bool Builder::can_stage(Value value) const {
  const std::vector<tg_inst>& insts = state_->kernel.insts;
  const tg_inst& inst = insts[value.id];
  return inst.op == TG_OP_LOAD && insts[inst.args[0]].op == TG_OP_BUFFER &&
         insts[inst.args[1]].lanes == 1;
}

void Builder::stage(Value memory, Value index, Value value) {
  append(make(TG_OP_STAGE, no_dtype, 1, {memory, index, value}));
}

void Builder::prefetch(Value memory, Value index) {
  append(make(TG_OP_PREFETCH, no_dtype, 1, {memory, index}));
}

Value Builder::variable(Value initial) {
  return append(make(TG_OP_VAR, initial.dtype, initial.lanes, {initial}));
}

Value Builder::get(Value variable) {
  return append(make(TG_OP_GET, variable.dtype, variable.lanes, {variable}));
}

void Builder::set(Value variable, Value value) {
  append(make(TG_OP_SET, no_dtype, 1, {variable, splat(value, variable.lanes)}));
}

Value Builder::begin_loop(Value begin, Value end, std::int64_t step) {
  return append(make(TG_OP_LOOP, begin.dtype, 1, {begin, end}, step));
}

void Builder::begin_if(Value condition) { append(make(TG_OP_IF, no_dtype, 1, {condition})); }

void Builder::end() {
  ensure(!state_->blocks.empty(), "a block is open");
  append(make(TG_OP_END, no_dtype, 1, {state_->blocks.back().opener}));
}

void Builder::barrier() { append(make(TG_OP_BARRIER, no_dtype, 1)); }

Value Builder::subgroup_xor(Value value, int distance) {
  return append(make(TG_OP_SUBGROUP_XOR, value.dtype, value.lanes, {value}, distance));
}

Value Builder::splat(Value value, int lanes) {
  if (!value || value.lanes == lanes) return value;
  ensure(value.lanes == 1, "a value has one lane or as many as the values beside it");
  return append(make(TG_OP_SPLAT, value.dtype, lanes, {value}));
}

Value Builder::iota(DType dtype, int lanes) {
  return lanes == 1 ? integer(dtype, 0) : append(make(TG_OP_IOTA, dtype, lanes));
}

Value Builder::shuffle(Value first, Value second, std::span<const std::uint32_t> picks) {
  if (!second) second = first;
  if (picks.size() == 1) {
    const int lane = static_cast<int>(picks[0]);
    return extract(lane < first.lanes ? first : second, lane % first.lanes);
  }
  std::vector<std::uint32_t>& table = state_->kernel.table;
  const auto position = std::ranges::search(table, picks).begin() - table.begin();
  if (position == std::ssize(table)) table.insert(table.end(), picks.begin(), picks.end());
  return append(
      make(TG_OP_SHUFFLE, first.dtype, static_cast<int>(picks.size()), {first, second}, position));
}

Value Builder::extract(Value value, int lane) {
  if (value.lanes == 1) return value;
  const tg_inst& source = state_->kernel.insts[value.id];
  if (source.op == TG_OP_SPLAT) return {source.args[0], value.dtype, 1};
  if (source.op == TG_OP_IOTA) return integer(value.dtype, lane);
  return append(make(TG_OP_EXTRACT, value.dtype, 1, {value}, lane));
}

Value Builder::apply(int opcode, Value a, Value b, Value c) {
  const DType dtype = opcode == TG_OP_SELECT ? b.dtype : a.dtype;
  for (const Value& operand : {b, c}) {
    if (!operand || operand.dtype == dtype) continue;
    fail("internal error in tg, please report it: {} of {} and {}", sdk::op_info(opcode).name,
         to_string(dtype), to_string(operand.dtype));
  }
  const DType result = sdk::is_comparison(opcode) ? DType::Bool : dtype;
  const int lanes = std::max({a.lanes, b.lanes, c.lanes});
  if (const Value folded = fold(*this, opcode, result, a, b, c)) return splat(folded, lanes);
  return append(make(opcode, result, lanes, {splat(a, lanes), splat(b, lanes), splat(c, lanes)}));
}

Value Builder::cast(Value value, DType dtype) {
  if (value.dtype == dtype) return value;
  const auto constant = known(value);
  if (constant && (*constant >= 0 || value.dtype != DType::UInt64)) {
    return splat(integer(dtype, *constant), value.lanes);
  }
  return append(make(TG_OP_CAST, dtype, value.lanes, {value}));
}

Value Builder::bitcast(Value value, DType dtype) {
  if (value.dtype == dtype) return value;
  return append(make(TG_OP_BITCAST, dtype, value.lanes, {value}));
}

Kernel Builder::finish(std::string name) {
  ensure(state_->blocks.empty(), "every block of a kernel is closed");
  Kernel kernel = std::move(state_->kernel);
  *state_ = {};
  kernel.name = std::move(name);
  tidy(kernel);
  return kernel;
}

}  // namespace tg::ir

#include "interpreter.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <stdexcept>

#include "tg/sdk/dtype.hpp"

namespace tg::ref {
namespace {

static_assert(std::endian::native == std::endian::little, "an element is a Word's first bytes");

bool overlap(std::span<std::byte> a, std::span<std::byte> b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

}  // namespace

void poison(std::span<std::byte> bytes) {
  if (!bytes.empty()) std::memset(bytes.data(), 0xFF, bytes.size());
}

Interpreter::Interpreter(sdk::Kernel kernel, bool fused)
    : kernel_(std::move(kernel)), fused_(fused), cells_(kernel_.insts.size()) {
  for (std::uint32_t position = 0; position < cells_.size(); ++position) {
    const tg_inst& inst = kernel_.insts[position];
    cells_[position].lanes.resize(inst.lanes);
    if (inst.op == TG_OP_END) cells_.at(inst.args[0]).end = position;
  }
}

void Interpreter::run(const tg_command& dispatch) {
  check_bindings(dispatch);
  dispatch_ = &dispatch;
  const auto [width, height, depth] = dispatch.grid;
  try {
    // The last group goes first, which shows up a kernel that relies on their order.
    for (group_[2] = depth; group_[2]-- > 0;) {
      for (group_[1] = height; group_[1]-- > 0;) {
        for (group_[0] = width; group_[0]-- > 0;) run_group();
      }
    }
  } catch (const std::logic_error& fault) {
    throw std::runtime_error("kernel " + kernel_.name + " failed at `" +
                             sdk::to_text(kernel_.view(), position_) + "`: " + fault.what());
  }
}

void Interpreter::check_bindings(const tg_command& dispatch) const {
  const std::size_t count = kernel_.binding_access.size();
  sdk::require_arguments(dispatch, count, kernel_.scalar_count);
  for (std::size_t binding = 0; binding < count; ++binding) {
    if ((kernel_.binding_access[binding] & TG_WRITE) == 0) continue;
    const auto refuse = [&](const std::string& reason) {
      throw std::runtime_error("kernel " + kernel_.name + " writes binding " +
                               std::to_string(binding) + ", which " + reason);
    };
    if ((dispatch.bindings[binding].access & TG_WRITE) == 0) refuse("is read-only");
    const auto written = sdk::bytes_of(dispatch.bindings[binding]);
    for (std::size_t other = 0; other < count; ++other) {
      if (other != binding && overlap(written, sdk::bytes_of(dispatch.bindings[other]))) {
        refuse("overlaps binding " + std::to_string(other));
      }
    }
  }
}

void Interpreter::run_group() {
  for (position_ = 0; position_ < cells_.size(); ++position_) {
    execute(kernel_.insts[position_], cells_[position_]);
  }
  private_memory_.clear();
}

void Interpreter::execute(const tg_inst& inst, Cell& cell) {
  Word* const result = cell.lanes.data();
  if (sdk::is_arithmetic(inst.op)) {
    return compute({inst.op, inst.lanes, operand(inst, 0).dtype, inst.dtype, fused_, lanes(inst, 0),
                    lanes(inst, 1), lanes(inst, 2), result});
  }
  switch (inst.op) {
    case TG_OP_CONST: *result = inst.imm; break;
    case TG_OP_SCALAR: *result = sdk::low_bits(inst.dtype, dispatch_->scalars[inst.imm]); break;
    case TG_OP_GROUP_ID: *result = group_.at(inst.imm); break;
    case TG_OP_LOCAL_ID: *result = 0; break;
    case TG_OP_BUFFER: cell.memory = sdk::bytes_of(dispatch_->bindings[inst.imm]); break;
    case TG_OP_PRIVATE: {
      const auto& memory = private_memory_.emplace_back(inst.imm * sdk::byte_size(inst.dtype));
      cell.memory = {memory.data(), memory.size()};
      poison(cell.memory);
      break;
    }
    case TG_OP_LOAD: load(inst, result); break;
    case TG_OP_STORE: store(inst); break;
    case TG_OP_PREFETCH: break;
    case TG_OP_VAR:
    case TG_OP_GET: std::copy_n(lanes(inst, 0), inst.lanes, result); break;
    case TG_OP_SET: std::copy_n(lanes(inst, 1), operand(inst, 1).lanes, lanes(inst, 0)); break;
    case TG_OP_LOOP:
    case TG_OP_IF:
    case TG_OP_END: jump(inst, cell); break;
    case TG_OP_SPLAT: std::fill_n(result, inst.lanes, *lanes(inst, 0)); break;
    case TG_OP_IOTA:
      for (int lane = 0; lane < inst.lanes; ++lane) {
        result[lane] = convert(lane, TG_I32, inst.dtype);
      }
      break;
    case TG_OP_SHUFFLE: shuffle(inst, result); break;
    case TG_OP_EXTRACT: *result = lanes(inst, 0)[inst.imm]; break;
    default: throw std::invalid_argument("this device has no groups, subgroups or fragments");
  }
}

/// Execution goes on after `position_`.
void Interpreter::jump(const tg_inst& inst, Cell& cell) {
  if (inst.op == TG_OP_IF) {
    if (*lanes(inst, 0) == 0) position_ = cell.end;
  } else if (inst.op == TG_OP_LOOP) {
    cell.lanes[0] = *lanes(inst, 0);
    if (!counter_is_below_bound(position_)) position_ = cell.end;
  } else if (const tg_inst& opener = operand(inst, 0); opener.op == TG_OP_LOOP) {
    Word& counter = *lanes(inst, 0);
    counter = sdk::low_bits(opener.dtype, counter + opener.imm);
    if (counter_is_below_bound(inst.args[0])) position_ = inst.args[0];
  }
}

bool Interpreter::counter_is_below_bound(std::uint32_t loop) const {
  const tg_inst& inst = kernel_.insts[loop];
  return sdk::integer_from_bits(inst.dtype, cells_[loop].lanes[0]) <
         sdk::integer_from_bits(inst.dtype, cells_[inst.args[1]].lanes[0]);
}

void Interpreter::load(const tg_inst& inst, Word* result) {
  const int size = sdk::byte_size(inst.dtype);
  const Word* mask = lanes(inst, 2);
  for (int lane = 0; lane < inst.lanes; ++lane) {
    result[lane] = 0;
    if (mask != nullptr && mask[lane] == 0) continue;
    std::memcpy(&result[lane], address(inst, lane, size), size);
    if (inst.dtype == TG_BOOL) result[lane] = result[lane] != 0;
  }
}

void Interpreter::store(const tg_inst& inst) {
  const int size = sdk::byte_size(operand(inst, 2).dtype);
  const Word* value = lanes(inst, 2);
  const Word* mask = lanes(inst, 3);
  for (int lane = 0; lane < operand(inst, 2).lanes; ++lane) {
    if (mask != nullptr && mask[lane] == 0) continue;
    std::memcpy(address(inst, lane, size), &value[lane], size);
  }
}

std::byte* Interpreter::address(const tg_inst& access, int lane, int size) {
  const std::span<std::byte> memory = cells_[access.args[0]].memory;
  const tg_inst& index = operand(access, 1);
  const bool consecutive = index.lanes == 1;
  Word element = sdk::integer_from_bits(index.dtype, lanes(access, 1)[consecutive ? 0 : lane]);
  if (consecutive) element += lane;
  if (element >= memory.size() || (element + 1) * size > memory.size()) {
    throw std::out_of_range("index " + std::to_string(static_cast<std::int64_t>(element)) +
                            " is outside " + std::to_string(memory.size() / size) + " elements");
  }
  return memory.data() + element * size;
}

void Interpreter::shuffle(const tg_inst& inst, Word* result) {
  const std::uint32_t width = operand(inst, 0).lanes;
  for (int lane = 0; lane < inst.lanes; ++lane) {
    const std::uint32_t pick = kernel_.table[inst.imm + lane];
    result[lane] = pick < width ? lanes(inst, 0)[pick] : lanes(inst, 1)[pick - width];
  }
}

}  // namespace tg::ref

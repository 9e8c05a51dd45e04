#include "interpreter.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <functional>
#include <stdexcept>

#include "target.hpp"
#include "tg/sdk/alignment.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ref {
namespace {

bool overlap(std::span<std::byte> a, std::span<std::byte> b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

}  // namespace

void poison(std::span<std::byte> bytes) {
  if (!bytes.empty()) std::memset(bytes.data(), 0xFF, bytes.size());
}

Interpreter::Interpreter(sdk::Kernel kernel, const tg_target& target, std::uint64_t workspace_bytes)
    : kernel_(std::move(kernel)),
      target_(target),
      counting_(counting_of(target)),
      workspace_bytes_(workspace_bytes),
      multiples_(sdk::known_multiples(kernel_.view())) {
  std::vector<Cell> cells(kernel_.insts.size());
  std::uint32_t loop = TG_NO_VALUE;
  for (std::uint32_t position = 0; position < cells.size(); ++position) {
    const tg_inst& inst = kernel_.insts[position];
    cells[position].lanes.resize(inst.lanes);
    if (inst.op == TG_OP_END) cells.at(inst.args[0]).end = position;
    loop_of_.push_back(loop);
    if (inst.op == TG_OP_LOOP) loop = position;
    if (inst.op == TG_OP_END) loop = loop_of_[inst.args[0]];
  }
  const auto [width, height, depth] = kernel_.group_size;
  for (std::uint32_t i = 0; i < width * height * depth; ++i) {
    invocations_.push_back({{i % width, i / width % height, i / width / height}, cells});
  }
}

void Interpreter::run(const tg_command& dispatch) {
  check_bindings(dispatch);
  // Overwriting it shows up a workspace that is shared with data.
  if (workspace_bytes_ > 0) poison(sdk::bytes_of(dispatch.workspace));
  scratch_.clear();
  shared_.clear();
  dispatch_ = &dispatch;
  const auto [width, height, depth] = dispatch.grid;
  const std::uint64_t groups = std::uint64_t{width} * height * depth;
  const std::uint64_t chosen = counting_.sample != 0 ? std::min(counting_.sample, groups) : groups;
  start_watching(groups);
  try {
    // The last group goes first, which shows up a kernel that relies on their order.
    for (std::uint64_t i = chosen; i-- > 0;) {
      const std::uint64_t number = chosen == groups ? i : i * groups / chosen;
      group_ = {number % width, number / width % height, number / width / height};
      run_group();
    }
  } catch (const std::logic_error& fault) {
    throw std::runtime_error("kernel " + kernel_.name + " failed at `" +
                             sdk::to_text(kernel_.view(), current_->position) +
                             "`: " + fault.what());
  }
  histories_.clear();
  byte_histories_.clear();
  if (!traffic_) return;
  traffic_->counts.groups = groups;
  traffic_->counts.groups_run = chosen;
  traffic_->counts.projected_read_transactions =
      traffic_->counts.global_reads.transactions * groups / std::max<std::uint64_t>(chosen, 1);
  add_to_totals(traffic_->counts);
  if (counting_.prints) {
    std::fprintf(stderr, "%s: %s\n", kernel_.name.c_str(),
                 describe_counts(traffic_->counts).c_str());
  }
}

void Interpreter::start_watching(std::uint64_t groups) {
  visitor_ = {};
  if (counting_.counts) traffic_.emplace();
  histories_.clear();
  byte_histories_.clear();
  for (const tg_inst& inst : kernel_.insts) {
    auto& history = histories_.emplace_back();
    const bool is_written =
        inst.op == TG_OP_SHARED ||
        (inst.op == TG_OP_BUFFER && (kernel_.binding_access[inst.imm] & TG_WRITE) != 0);
    if (is_written && groups * invocations_.size() > 1) history.emplace(inst.op == TG_OP_SHARED);
  }
}

void Interpreter::check_bindings(const tg_command& dispatch) const {
  const std::size_t count = kernel_.binding_access.size();
  sdk::require_arguments(dispatch, count, kernel_.scalar_count);
  if (dispatch.workspace.bytes < workspace_bytes_) {
    throw std::runtime_error("kernel " + kernel_.name + " lacks the workspace that it claimed");
  }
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

void Interpreter::run_until_meeting() {
  visitor_.id = number_of(*current_);
  for (std::uint32_t& at = current_->position; at < kernel_.insts.size(); ++at) {
    const tg_inst& inst = kernel_.insts[at];
    if (inst.op == TG_OP_BARRIER || spans_subgroup(inst.op)) return;
    execute(inst, current_->cells[at]);
  }
}

std::span<std::byte> Interpreter::new_scratch(const tg_inst& declaration) {
  const auto& memory = scratch_.emplace_back(declaration.imm * sdk::byte_size(declaration.dtype));
  poison({memory.data(), memory.size()});
  return {memory.data(), memory.size()};
}

void Interpreter::execute(const tg_inst& inst, Cell& cell) {
  Word* const result = cell.lanes.data();
  if (sdk::is_arithmetic(inst.op)) {
    const bool fused = (target_.flags & TG_TARGET_FMA) != 0;
    return compute({inst.op, inst.lanes, operand(inst, 0).dtype, inst.dtype, fused, lanes(inst, 0),
                    lanes(inst, 1), lanes(inst, 2), result});
  }
  switch (inst.op) {
    case TG_OP_CONST: *result = inst.imm; break;
    case TG_OP_SCALAR: *result = sdk::low_bits(inst.dtype, dispatch_->scalars[inst.imm]); break;
    case TG_OP_SCALAR_HIGH: *result = dispatch_->scalars[inst.imm] >> 32; break;
    case TG_OP_GROUP_ID: *result = group_.at(inst.imm); break;
    case TG_OP_LOCAL_ID: *result = current_->id.at(inst.imm); break;
    case TG_OP_BUFFER: cell.memory = sdk::bytes_of(dispatch_->bindings[inst.imm]); break;
    case TG_OP_PRIVATE: cell.memory = new_scratch(inst); break;
    case TG_OP_SHARED: {
      const auto [memory, is_new] = shared_.try_emplace(current_->position);
      if (is_new) memory->second = new_scratch(inst);
      cell.memory = memory->second;
      break;
    }
    case TG_OP_LOAD: load(inst, result); break;
    case TG_OP_STAGE:
    case TG_OP_STORE: store(inst); break;
    case TG_OP_STORE_BITS: store_bits(inst); break;
    case TG_OP_PREFETCH: break;
    case TG_OP_VAR:
    case TG_OP_GET: cell.lanes = current_->cells[inst.args[0]].lanes; break;
    case TG_OP_SET:
      current_->cells[inst.args[0]].lanes = current_->cells[inst.args[1]].lanes;
      break;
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
    default: throw std::invalid_argument("no scheduled kernel has this opcode");
  }
}

/// Execution goes on after the position that it leaves.
void Interpreter::jump(const tg_inst& inst, Cell& cell) {
  if (inst.op == TG_OP_IF) {
    if (*lanes(inst, 0) == 0) current_->position = cell.end;
  } else if (inst.op == TG_OP_LOOP) {
    cell.lanes[0] = *lanes(inst, 0);
    if (!counter_is_below_bound(current_->position)) current_->position = cell.end;
  } else if (const tg_inst& opener = operand(inst, 0); opener.op == TG_OP_LOOP) {
    Word& counter = *lanes(inst, 0);
    counter = sdk::low_bits(opener.dtype, counter + opener.imm);
    if (counter_is_below_bound(inst.args[0])) current_->position = inst.args[0];
  }
}

bool Interpreter::counter_is_below_bound(std::uint32_t loop) const {
  const tg_inst& inst = kernel_.insts[loop];
  return sdk::integer_from_bits(inst.dtype, current_->cells[loop].lanes[0]) <
         sdk::integer_from_bits(inst.dtype, current_->cells[inst.args[1]].lanes[0]);
}

void Interpreter::shuffle(const tg_inst& inst, Word* result) {
  const std::uint32_t width = operand(inst, 0).lanes;
  for (int lane = 0; lane < inst.lanes; ++lane) {
    const std::uint32_t pick = kernel_.table[inst.imm + lane];
    result[lane] = pick < width ? lanes(inst, 0)[pick] : lanes(inst, 1)[pick - width];
  }
}

}  // namespace tg::ref

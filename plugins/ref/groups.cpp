// What the invocations of a group do together: barriers, subgroup exchanges and matrix fragments.
#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "interpreter.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ref {

/// Each invocation runs on its own until it has to meet others. The last goes first, which shows up
/// a kernel that lacks a barrier.
void Interpreter::run_group() {
  for (Invocation& invocation : invocations_) invocation.position = 0;
  do {
    for (std::size_t i = invocations_.size(); i-- > 0;) {
      current_ = &invocations_[i];
      run_until_meeting();
    }
  } while (exchange() || pass_barrier());
  scratch_.clear();
  shared_.clear();
}

int Interpreter::waits_at(const Invocation& invocation) const {
  return invocation.position < kernel_.insts.size() ? kernel_.insts[invocation.position].op : -1;
}

/// Lets each subgroup that waits at a SUBGROUP_XOR go on. False if there is none.
bool Interpreter::exchange() {
  const std::size_t width = std::max(target_.subgroup_size, 1U);
  bool any = false;
  for (std::size_t first = 0; first < invocations_.size(); first += width) {
    current_ = &invocations_[first];
    if (waits_at(*current_) != TG_OP_SUBGROUP_XOR) continue;
    if (first + width > invocations_.size()) throw std::invalid_argument("a subgroup is not whole");
    const std::span subgroup = std::span(invocations_).subspan(first, width);
    const std::uint32_t position = current_->position;
    const tg_inst& inst = kernel_.insts[position];
    for (std::size_t i = 0; i < width; ++i) {
      if (subgroup[i].position != position) {
        throw std::invalid_argument("not every invocation of the subgroup takes part");
      }
      subgroup[i].cells[position].lanes = subgroup[i ^ inst.imm].cells[inst.args[0]].lanes;
    }
    for (Invocation& invocation : subgroup) ++invocation.position;
    any = true;
  }
  return any;
}

/// False if every invocation has finished.
bool Interpreter::pass_barrier() {
  current_ = &*std::ranges::min_element(invocations_, {}, &Invocation::position);
  const std::uint32_t position = current_->position;
  if (position == kernel_.insts.size()) return false;
  for (const Invocation& invocation : invocations_) {
    if (invocation.position != position) {
      throw std::invalid_argument("not every invocation of the group gets here");
    }
  }
  for (Invocation& invocation : invocations_) ++invocation.position;
  return true;
}

/// Each invocation holds the whole of a fragment, row by row, so none needs another.
void Interpreter::use_fragment(const tg_inst& inst, std::vector<Word>& result) {
  const tg_fragment& shape = target_.fragments[inst.imm];
  const auto each_element = [&](int rows, int columns, int stride_slot, const auto& visit) {
    const auto index = [&](int slot) {
      return sdk::integer_from_bits(operand(inst, slot).dtype, *lanes(inst, slot));
    };
    const int size = sdk::byte_size(operand(inst, 0).dtype);
    for (int i = 0; i < rows * columns; ++i) {
      const Word element = index(1) + i / columns * index(stride_slot) + i % columns;
      visit(i, element_address(inst, element, size), size);
    }
  };
  const auto load_matrix = [&](int rows, int columns) {
    result.assign(rows * columns, 0);
    each_element(rows, columns, 2,
                 [&](int i, std::byte* at, int size) { std::memcpy(&result[i], at, size); });
  };
  switch (inst.op) {
    case TG_OP_FRAGMENT_FILL: return result.assign(shape.m * shape.n, *lanes(inst, 0));
    case TG_OP_FRAGMENT_LEFT: return load_matrix(shape.m, shape.k);
    case TG_OP_FRAGMENT_RIGHT: return load_matrix(shape.k, shape.n);
    case TG_OP_FRAGMENT_MMA: return multiply_fragments(inst, result);
    default:
      each_element(shape.m, shape.n, 3, [&](int i, std::byte* at, int size) {
        std::memcpy(at, &current_->cells[inst.args[2]].lanes.at(i), size);
      });
  }
}

void Interpreter::multiply_fragments(const tg_inst& inst, std::vector<Word>& result) {
  const auto [m, n, k, input, dtype] = target_.fragments[inst.imm];
  const auto& left = current_->cells[inst.args[0]].lanes;
  const auto& right = current_->cells[inst.args[1]].lanes;
  result = current_->cells[inst.args[2]].lanes;
  for (int i = 0; i < m * n; ++i) {
    for (int step = 0; step < k; ++step) {
      const Word a = convert(left.at(i / n * k + step), input, dtype);
      const Word b = convert(right.at(step * n + i % n), input, dtype);
      Word product = 0;
      compute({TG_OP_MUL, 1, dtype, dtype, false, &a, &b, nullptr, &product});
      compute({TG_OP_ADD, 1, dtype, dtype, false, &result.at(i), &product, nullptr, &result[i]});
    }
  }
}

}  // namespace tg::ref

// What the invocations of a group do together: barriers, subgroup exchanges and matrix fragments.
#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "interpreter.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ref {

/// Each invocation runs on its own until it has to meet others. The last goes first, which shows up
/// a kernel that lacks a barrier.
void Interpreter::run_group() {
  for (Invocation& invocation : invocations_) invocation.position = 0;
  visitor_.first_phase_of_group = ++visitor_.phase;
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

/// Lets each subgroup that waits at one of its own instructions go on. False if there is none.
bool Interpreter::exchange() {
  const std::size_t width = subgroup_width();
  bool any = false;
  for (std::size_t first = 0; first < invocations_.size(); first += width) {
    const std::span subgroup =
        std::span(invocations_).subspan(first, std::min(width, invocations_.size() - first));
    const auto waiting = std::ranges::find_if(
        subgroup, [&](const Invocation& member) { return spans_subgroup(waits_at(member)); });
    if (waiting == subgroup.end()) continue;
    current_ = &*waiting;
    if (subgroup.size() < width) throw std::invalid_argument("a subgroup is not whole");
    const std::uint32_t position = current_->position;
    if (std::ranges::count(subgroup, position, &Invocation::position) < std::ssize(subgroup))
      throw std::invalid_argument("not every invocation of the subgroup takes part");
    const tg_inst& inst = kernel_.insts[position];
    if (inst.op == TG_OP_SUBGROUP_XOR) {
      for (std::size_t i = 0; i < width; ++i)
        subgroup[i].cells[position].lanes = subgroup[i ^ inst.imm].cells[inst.args[0]].lanes;
    } else {
      use_fragment(inst, subgroup);
    }
    for (Invocation& invocation : subgroup) ++invocation.position;
    any = true;
  }
  return any;
}

/// False if every invocation has finished.
bool Interpreter::pass_barrier() {
  if (traffic_) traffic_->settle();
  ++visitor_.phase;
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

/// The subgroup's first invocation, which is the current one, holds all of a fragment, row by row.
void Interpreter::use_fragment(const tg_inst& inst, std::span<const Invocation> subgroup) {
  const bool stores = inst.op == TG_OP_FRAGMENT_STORE;
  for (int slot = 0; slot < 4 && inst.op != TG_OP_FRAGMENT_MMA; ++slot) {
    if (inst.args[slot] == TG_NO_VALUE || (stores && slot == 2)) continue;
    for (const Invocation& member : subgroup) {
      if (member.cells[inst.args[slot]].lanes[0] != *lanes(inst, slot))
        throw std::invalid_argument("an operand differs within the subgroup");
    }
  }
  // Nobody knows which invocation moves an element, so it counts as none of them.
  visitor_.id = static_cast<std::uint32_t>(invocations_.size()) + number_of(*current_);
  const tg_fragment& shape = target_.fragments[inst.imm];
  std::vector<Word>& held = current_->cells[stores ? inst.args[2] : current_->position].lanes;
  switch (inst.op) {
    case TG_OP_FRAGMENT_FILL: return held.assign(shape.m * shape.n, *lanes(inst, 0));
    case TG_OP_FRAGMENT_LEFT: return move_fragment(inst, shape.m, shape.k, held);
    case TG_OP_FRAGMENT_RIGHT: return move_fragment(inst, shape.k, shape.n, held);
    case TG_OP_FRAGMENT_MMA: return multiply_fragments(inst, held);
    default: return move_fragment(inst, shape.m, shape.n, held);
  }
}

void Interpreter::move_fragment(const tg_inst& inst, int rows, int columns,
                                std::vector<Word>& elements) {
  const bool stores = inst.op == TG_OP_FRAGMENT_STORE;
  const int stride_slot = stores ? 3 : 2;
  const Word stride =
      sdk::integer_from_bits(operand(inst, stride_slot).dtype, *lanes(inst, stride_slot));
  const auto element = [&](int i) {
    return element_of(inst, 0) + i / columns * stride + i % columns;
  };
  const int size = sdk::byte_size(operand(inst, 0).dtype);
  if (stride * size % 16 != 0 || element(0) * size % std::gcd(16, columns * size) != 0)
    throw std::invalid_argument("the fragment's rows are not aligned");
  if (!stores) elements.resize(rows * columns);
  for (int i = 0; i < rows * columns; ++i) {
    stores ? write(inst, element(i), elements.at(i)) : void(elements[i] = read(inst, element(i)));
  }
  // A matrix unit moves a strip at a time: 16 bytes of each row.
  const int strip = std::min(16 / size, columns);
  for (int i = 0; traffic_ && i < rows * columns; i += strip) {
    traffic_->add(request_of(inst, i % columns),
                  {static_cast<std::uint32_t>(i / columns), element(i) * size,
                   static_cast<std::uint32_t>(strip * size)});
  }
}

void Interpreter::multiply_fragments(const tg_inst& inst, std::vector<Word>& result) {
  const tg_fragment& shape = target_.fragments[inst.imm];
  const int dtype = shape.accumulator_dtype;
  const auto widened = [&](int slot, std::size_t count) {
    std::vector<Word> elements = current_->cells[inst.args[slot]].lanes;
    if (elements.size() != count) throw std::invalid_argument("an operand is not such a fragment");
    for (Word& element : elements) element = convert(element, operand(inst, slot).dtype, dtype);
    return elements;
  };
  const std::vector<Word> left = widened(0, shape.m * shape.k);
  const std::vector<Word> right = widened(1, shape.k * shape.n);
  result = widened(2, shape.m * shape.n);
  std::vector<Word> products(shape.n);
  for (int i = 0; i < shape.m * shape.k; ++i) {
    Word* const sums = &result[i / shape.k * shape.n];
    std::ranges::fill(products, left[i]);
    compute({TG_OP_MUL, shape.n, dtype, dtype, false, products.data(),
             &right[i % shape.k * shape.n], nullptr, products.data()});
    compute({TG_OP_ADD, shape.n, dtype, dtype, false, sums, products.data(), nullptr, sums});
  }
  if (traffic_) ++traffic_->counts.fragment_products;
}

}  // namespace tg::ref
